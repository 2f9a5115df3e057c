"""Tells apart the listings that share a given id.

Most ids name one listing. Three kinds do not: a fingerprint, an id that a source used for two cars, and the hash of
rows without an id that differ only in price. The sightings of such an id are replayed in the order of arrival, so the
outcome depends on the accepted batches alone, and withdrawing one undoes it.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rapidfuzz import fuzz

from carwash.observations import Observations
from carwash.parsing.identity import FINGERPRINTED, Hashes, describing_hashes

MARKS = ("vin", "make", "model", "year")
SAME_NAME_SCORE = 75
SAME_ODOMETER_SHARE = 0.1
MOST_PAIRS = 10_000  # a fingerprint that so many rows share is a placeholder


def settle_fingerprints(sightings: pd.DataFrame, observations: Observations) -> pd.Series:
    """The given ids, with each fingerprint followed by a hash of the cells that its listing was first seen with."""
    ids = sightings["given_id"].copy()
    where = (~sightings["has_id"] & ids.str.startswith(FINGERPRINTED)).to_numpy()
    if not where.any():
        return ids
    seen = sightings[where].reset_index(drop=True)
    used, row = np.unique(seen["row"], return_inverse=True)
    cells = _describing_cells(observations, used)
    hashes = cells.sum(axis=1)[row]
    seen = seen[["position"]].assign(family=seen.groupby(["given_id", "source"]).ngroup(), row=row, hash=hashes)
    contested = seen[(seen.groupby("family")[["position", "hash"]].transform("nunique") > 1).all(axis=1)]
    for _, rows in groupby(contested.sort_values(["family", "position"]).itertuples(), key=lambda row: row.family):
        for index, first_hash in _by_cells(rows, cells):
            hashes[index] = first_hash
    ids[where] += "~" + pd.Series(hashes % 10**12, ids.index[where]).astype("str").str.zfill(12)
    return ids


def with_variants(ids: pd.Series, has_id: NDArray[np.bool_], variants: NDArray[np.int64]) -> pd.Series:
    """`ID`, `ID~2`... A listing is found by its given id, so all that is added to that is one `~` and digits."""
    joint = pd.Series("~", ids.index).mask(~has_id & ids.str.startswith(FINGERPRINTED), "")
    return ids + (joint + pd.Series(variants + 1, ids.index).astype("str")).where(variants > 0, "")


def _describing_cells(observations: Observations, rows: NDArray[np.int64]) -> Hashes:
    """For these ascending rows, a hash for each column of the catalogue; 0 where it says nothing of the car."""
    names = observations.values.columns
    cells = np.zeros((len(rows), len(names)), np.uint64, order="F")
    first = 0
    for piece in observations.pieces:
        start, stop = np.searchsorted(rows, [first, first + len(piece.values)])
        for name, hashes in describing_hashes(piece, rows[start:stop] - first).items():
            cells[start:stop, names.get_loc(name)] = hashes
        first += len(piece.values)
    return cells


def _by_cells(rows: Iterable[Any], cells: Hashes) -> Iterator[tuple[int, int]]:
    """A file's rows stay apart. A new one continues a listing if neither fits another, and no known cell differs."""
    known: dict[int, Hashes] = {}  # each listing's cells, under its first hash
    listing_of: dict[int, int] = {}
    for _, group in groupby(rows, key=lambda row: row.position):
        file = list(group)
        new = {row.hash: cells[row.row] for row in file if row.hash not in listing_of}
        absent = list(known.keys() - {listing_of.get(row.hash) for row in file})
        if 0 < len(new) * len(absent) <= MOST_PAIRS:
            ours, theirs = np.array(list(new.values()))[:, None], np.array([known[each] for each in absent])
            fits = ((ours == theirs) | (ours == 0) | (theirs == 0)).all(axis=2)
            fits &= (fits.sum(axis=1, keepdims=True) == 1) & (fits.sum(axis=0) == 1)
            listing_of |= {list(new)[one]: absent[other] for one, other in np.argwhere(fits)}
        for row_hash, sent in new.items():
            listing = listing_of.setdefault(row_hash, row_hash)
            known[listing] = np.where(sent == 0, known.get(listing, sent), sent)
        yield from ((row.Index, listing_of[row.hash]) for row in file)


def number_variants(sightings: pd.DataFrame, values: pd.DataFrame, family: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each sighting, which of its id's listings it shows, counted from 0. `family` numbers the ids."""
    variants = np.zeros(len(sightings), np.int64)
    repeated = np.flatnonzero(np.bincount(family)[family] > 1)
    if not len(repeated):
        return variants
    seen = sightings.iloc[repeated][["has_id", "position", "line", "observed_at", "row"]]
    cars = values[[*MARKS, "odometer", "price"]].take(seen["row"]).set_axis(repeated)
    cars = cars.join(seen).assign(family=family[repeated], price=cars["price"].fillna(-1))
    differing = cars.groupby("family")[[*MARKS, "price"]].transform("nunique") > 1
    contested = cars[np.where(cars["has_id"], differing[list(MARKS)].any(axis=1), differing["price"])]
    in_order = contested.sort_values(["family", "position", "line"]).itertuples()
    for _, group in groupby(in_order, key=lambda row: row.family):
        rows = list(group)
        for index, variant in (_by_car if rows[0].has_id else _by_price)(rows):
            variants[index] = variant
    return variants


def _by_car(rows: Iterable[Any]) -> Iterator[tuple[int, int]]:
    cars: list[dict[str, Any]] = []
    for row in rows:
        car = {mark: getattr(row, mark) for mark in (*MARKS, "odometer") if pd.notna(getattr(row, mark))}
        variant = next((number for number, known in enumerate(cars) if _same_car(known, car)), len(cars))
        if variant == len(cars):
            cars.append({})
        cars[variant] |= car
        yield row.Index, variant


def _same_car(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """A seller may correct the year or the odometer, or the model while both of those stay exactly as they were."""
    shared = one.keys() & other.keys()
    if "vin" in shared:
        return bool(one["vin"] == other["vin"])
    differing = {mark for mark in shared if _differs(mark, one[mark], other[mark])}
    if differing == {"model"}:
        return "odometer" in shared and one["odometer"] == other["odometer"]
    return "make" not in differing and len(differing) < 2


def _differs(mark: str, one: Any, other: Any) -> bool:
    if mark == "odometer":
        return bool(abs(one - other) > SAME_ODOMETER_SHARE * max(one, other))
    if mark == "year":
        return bool(one != other)
    return fuzz.partial_ratio(one.casefold(), other.casefold()) < SAME_NAME_SCORE


def _by_price(rows: Iterable[Any]) -> Iterator[tuple[int, int]]:
    """A file's prices stay apart. Each continues the listing with that price, or else the only one left over."""
    newest: list[tuple[Any, float]] = []  # each listing's date and price; -1 is a blank price
    for _, group in groupby(rows, key=lambda row: row.position):
        file = list(group)
        listed = {price: variant for variant, (_, price) in enumerate(newest)}
        prices = dict.fromkeys(row.price for row in file)
        chosen = {price: listed[price] for price in prices if price in listed}
        unmatched = [price for price in prices if price not in chosen]
        if len(unmatched) == 1 and len(newest) - len(chosen) == 1:
            chosen[unmatched[0]] = (set(range(len(newest))) - set(chosen.values())).pop()
        for row in file:
            variant = chosen.setdefault(row.price, len(newest))
            if variant == len(newest):
                newest.append((row.observed_at, row.price))
            elif row.price >= 0 and row.observed_at >= newest[variant][0]:
                newest[variant] = (row.observed_at, row.price)
            yield row.Index, variant
