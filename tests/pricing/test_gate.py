import json

import numpy as np
import pandas as pd
import pytest

from carwash.columns import Column
from carwash.pricing import gate
from carwash.pricing.gate import baseline, score


def test_scores():
    scores = score(np.array([100.0, 200, 300]), np.array([110.0, 200, 240]))
    assert scores == pytest.approx({"median_ape": 0.1, "mean_ape": 0.1, "rmse": 35.119, "r2": 0.815}, abs=1e-3)


def test_the_baseline_falls_back_from_year_to_model_to_make_to_all():
    known = pd.DataFrame(
        [("VW", "Golf", 2020, 10), ("VW", "Golf", 2021, 20), ("VW", "Up", 2020, 4), ("BMW", "X5", 2020, 90)],
        columns=["make", "model", "year", "price"],
    )
    cars = pd.DataFrame({"make": ["VW", "VW", "VW", "Kia"], "model": ["Golf", "Golf", "Polo", "Rio"]})
    assert baseline(known, cars.assign(year=[2021, 1999, 2020, 2020])).tolist() == [20, 15, 10, 15]


def test_the_first_model_goes_live_with_honest_scores(fitted):
    decision = gate(*fitted, None)
    scores = json.loads(json.dumps(decision.scores, allow_nan=False))
    assert decision.promote
    assert (scores["rows"], scores["live"]) == (1_300, None)
    assert 0.045 < scores["challenger"]["median_ape"] < 0.065  # the noise alone is 0.052
    assert scores["baseline"]["median_ape"] > 0.1
    assert 0.87 < scores["coverage"] < 0.93


@pytest.fixture(scope="module")
def grown(market, known):
    tonight = market.cars(900, seed=3, day="2024-03-02")
    return market.fit(pd.concat([known, tonight[tonight["make"] != "BMW"][:400]]))


def test_an_ordinary_refresh_goes_live_and_is_scored_on_the_newest_listings(grown, valuer):
    decision = gate(*grown, valuer)
    assert (decision.promote, decision.scores["rows"]) == (True, 400)
    assert decision.scores["live"]["mean_ape"] == pytest.approx(decision.scores["challenger"]["mean_ape"], rel=0.05)


def test_a_worse_challenger_is_refused(market, grown, valuer):
    decision = gate(grown[0], market.fit(market.cars(200).drop(columns="year"))[1], valuer)
    assert not decision.promote
    assert decision.reason.startswith("Worse than the live model on the newest listings")


def test_a_challenger_that_is_worse_only_for_cars_that_tonight_lacks_is_refused(market, grown, valuer):
    rows = grown[0].rows
    skewed = market.fit(rows.assign(price=rows["price"] * np.where(rows["make"] == "BMW", 1.15, 1)))[1]
    decision = gate(grown[0], skewed, valuer)
    assert not decision.promote
    assert "BMW" in decision.reason or "older listings" in decision.reason


def test_a_live_model_cannot_hold_its_place_with_a_leak(market):
    cars = market.cars(200)
    cars["deposit"] = cars["price"] / 10
    columns = market.columns | {"deposit": Column("deposit", "number", "money")}
    decision = gate(*market.fit(cars, columns), market.fit(cars, columns, allow=["deposit"])[1])
    assert decision.scores["live"]["mean_ape"] < decision.scores["challenger"]["mean_ape"]
    assert decision.promote
    assert "deposit" in decision.reason
