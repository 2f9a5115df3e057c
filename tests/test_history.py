import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carwash.history import merge
from carwash.observations import Observations, observe
from carwash.parsing import ParseOptions, identify, settle_columns, survey

NO_FAULTS = pd.DataFrame({"row": np.array([], int), "column": [], "raw_value": [], "kind": [], "reason": []})


def merged(*rows, has_id=True):
    """Rows in the order of arrival: file, day, id, cells."""
    values = pd.DataFrame([cells for *_, cells in rows], columns=["vin", "make", "model", "year", "odometer", "price"])
    values = values.astype(
        dict.fromkeys(["vin", "make", "model"], "str") | dict.fromkeys(["year", "odometer", "price"], float)
    )
    files, days, ids, _ = zip(*rows, strict=True)
    numbers = np.arange(len(rows))
    sightings = pd.DataFrame(
        {"given_id": ids, "batch_id": files, "position": files, "observed_at": pd.to_datetime(days, unit="D")}
    ).assign(source="a", key=0, has_id=has_id, line=numbers, row=numbers, row_hash=numbers, pending=True)
    return merge(sightings, Observations(values, NO_FAULTS, []))


def prices(history):
    return dict(zip(history.listings["listing_id"], history.values["price"], strict=True))


def test_the_newest_known_cell_wins_whatever_the_order_of_arrival():
    history = merged((1, 9, "7", {"price": 900}), (2, 2, "7", {"price": 1000, "odometer": 5}), (3, 10, "7", {}))
    assert history.values[["price", "odometer"]].to_numpy().tolist() == [[900, 5]]
    assert history.prices["price"].tolist() == [1000, 900]
    assert history.outcomes["outcome"].tolist() == ["listings_new", "listings_updated", "duplicates"]


def test_an_id_that_is_used_for_another_car_is_another_listing():
    golf = {"make": "Volkswagen", "model": "Golf", "year": 2015, "odometer": 90_000, "price": 9}
    history = merged(
        (1, 1, "7", golf),
        (2, 2, "7", {"make": "Fiat", "price": 4}),
        (3, 3, "7", golf | {"year": 2016, "price": 8}),
        (4, 4, "7", golf | {"model": "Polo", "year": 2020, "price": 12}),
        (5, 5, "7", golf | {"model": "Touareg", "year": 2016, "odometer": 92_000, "price": 45}),
    )
    assert prices(history) == {"7": 8, "7~2": 4, "7~3": 12, "7~4": 45}


def test_without_an_id_only_a_one_to_one_match_continues_a_listing():
    def after(*files):
        return prices(merged(*((n, n, "h", {"price": p}) for n, file in enumerate(files) for p in file), has_id=False))

    assert after([10, 12, 10]) == {"h": 10, "h~2": 12}
    assert after([10], [9]) == {"h": 9}
    assert after([10, 12], [11, 10]) == {"h": 10, "h~2": 11}
    assert after([10, 12], [11]) == {"h": 10, "h~2": 12, "h~3": 11}


def nights(*files):
    """Files without ids, each a dict of further columns of Golfs, read and merged."""
    groups, surveys, sightings = [], [], []
    for night, columns in enumerate(files):
        rows = len(next(iter(columns.values())))
        table = {
            "make": ["VW"] * rows,
            "model": ["Golf"] * rows,
            "year": [2015] * rows,
            "km": [84_512] * rows,
        } | columns
        cells = [pa.array(map(str, column)) for column in table.values()]
        surveys.append(survey(list(table), cells, ParseOptions()))
        groups.append((surveys[-1].layout, cells))
        seen = identify(cells, surveys[-1].layout).assign(batch_id=night, position=night, line=range(rows))
        sightings.append(seen.assign(observed_at=pd.to_datetime(night, unit="D")))
    seen = pd.concat(sightings, ignore_index=True).assign(source="a", key=0, pending=True)
    return merge(seen.assign(row=seen.index), observe(groups, settle_columns(surveys, ParseOptions())))


def test_a_listing_without_an_id_outlasts_a_change_of_columns():
    first = {"colour": ["red", "blue"], "fuel": ["Diesel"] * 2, "price": [9000, 9500]}
    history = nights(first, {"colour": ["blue", "red"], "doors": [5, 3], "price": [9400, 8900]})
    assert set(history.listings["listing_id"]) == set(nights(first).listings["listing_id"])
    cars = history.values[["colour", "fuel", "doors", "price"]].to_numpy().tolist()
    assert sorted(cars) == [["blue", "Diesel", 5, 9400], ["red", "Diesel", 3, 8900]]


@pytest.mark.parametrize(
    ("files", "listings"),
    [
        (({"colour": ["red"]}, {"colour": [""]}, {"colour": ["RED"], "doors": [3]}), 1),
        (({"colour": ["red"]}, {"colour": ["blue"]}), 2),
        (({"colour": ["red"]}, {"doors": [3]}, {"colour": ["blue"], "doors": [3]}), 2),
        (({"colour": ["red", ""]},), 2),
        (({"colour": ["red", "blue"]}, {"doors": [3]}), 3),
        (({"colour": ["red"]}, {"doors": [3, 5]}), 3),
        (({"km": [150_000], "colour": ["red"]}, {"km": [150_000], "doors": [3]}), 2),
    ],
)
def test_only_an_exact_odometer_and_a_single_fit_continue_a_listing(files, listings):
    assert nights(*files).listings["listing_id"].nunique() == listings


def test_a_listings_id_is_its_given_id_and_digits():
    listings = nights({"colour": ["red", "red", "blue"], "price": [9000, 9500, 9000]}).listings
    assert listings["listing_id"].nunique() == 3
    assert listings["listing_id"].str.replace(r"~\d+$", "", regex=True).tolist() == listings["given_id"].tolist()


CELLS = st.fixed_dictionaries({}, optional={"price": st.integers(1, 3), "odometer": st.integers(100, 102)})


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ab"), CELLS), min_size=1, max_size=8))
def test_merging_equals_a_plain_replay(rows):
    def state(listing, arrived):
        in_time = sorted((row for row in arrived if row[1] == listing), key=lambda row: row[0])
        return {name: value for *_, cells in in_time for name, value in cells.items()} if in_time else None

    expected = []
    for count, (_, listing, _) in enumerate(rows):
        before, after = state(listing, rows[:count]), state(listing, rows[: count + 1])
        expected.append("listings_new" if before is None else "duplicates" if before == after else "listings_updated")
    history = merged(*((number, *row) for number, row in enumerate(rows)))
    assert history.outcomes.sort_values("batch_id")["outcome"].tolist() == expected
    for listing, (_, cells) in zip(history.listings["listing_id"], history.values.iterrows(), strict=True):
        assert cells.dropna().to_dict() == state(listing, rows)
