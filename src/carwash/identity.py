"""Tells apart the listings that share a given id.

Most ids name one listing. Two kinds do not: an id that a source used for two cars, and the hash of rows without
an id that differ only in price. The sightings of such an id are replayed in the order of arrival, so the outcome
depends on the accepted batches alone, and withdrawing one undoes it.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rapidfuzz import fuzz

MARKS = ("vin", "make", "model", "year")
SAME_NAME_SCORE = 75
SAME_ODOMETER_SHARE = 0.1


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
