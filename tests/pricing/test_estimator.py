import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from carwash import PriceModel


@parametrize_with_checks([PriceModel(n_jobs=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def users_frame(cars):
    frame = pd.DataFrame(
        {
            "Brand": cars["make"].astype("category"),
            "Model": cars["model"].astype(object),
            "Trim": cars["trim"],
            "Model Year": cars["year"].astype("Int64").where(cars.index % 50 > 0),
            "Miles": cars["odometer"].astype(int),
            "Is red?": cars["colour"] == "red",
            "Listed": cars["last_seen"].dt.tz_localize("Europe/Rome"),
            "Monthly": cars["price"] / 60,
            "Price": cars["price"],
        }
    )
    return frame.set_axis(cars["vehicle_id"])


@pytest.fixture(scope="module")
def model(known):
    prices = known["price"][:400].copy()
    prices[:3] = [np.nan, 0, 123_456_789]
    return PriceModel().fit(users_frame(known[:400]), prices)


def test_any_dtypes_gaps_and_joke_prices(model, unseen):
    assert np.median(np.abs(model.predict(users_frame(unseen)) / unseen["worth"] - 1)) < 0.03


def test_one_car_may_have_its_price_as_a_number(model, unseen):
    assert model.value(users_frame(unseen[1:2]), 50)["deal"].tolist() == ["suspect"]


def test_words_in_a_column_of_numbers_are_refused_by_its_name(model, unseen):
    with pytest.raises(ValueError, match="'Miles' must hold a number"):
        model.predict(users_frame(unseen[:1]).assign(Miles="51,000 mi."))


def test_leaks_are_named_by_the_users_labels(model):
    assert model.left_out_ == {"Monthly": "It is 1.67% of the price.", "Price": "It is 100% of the price."}
    assert model.feature_importances_[-2:].tolist() == [0, 0]


def test_ranges_deals_and_drivers_keep_the_users_index_and_labels(model, unseen):
    cars = users_frame(unseen)[1:3]
    valued = model.value(cars, price=model.predict(cars) * [1, 0.1])
    assert valued["deal"].to_dict() == {"1/1": "fair", "1/2": "suspect"}
    drivers = model.drivers(cars)
    assert (list(drivers.index), list(drivers)) == (["1/1", "1/2"], list(cars))


def test_one_row_is_typed_as_in_training(model, unseen):
    cars = users_frame(unseen)[:3]
    assert [model.predict(cars[row : row + 1].astype(object))[0] for row in range(3)] == list(model.predict(cars))


def test_wrong_calls(model, unseen):
    cars = users_frame(unseen)[:50]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(cars.drop(columns="Miles"))
    with pytest.raises(ValueError, match="'Deposit', which is not a column"):
        PriceModel(allow=["Deposit"]).fit(cars, cars["Price"])
    with pytest.raises(ValueError, match="positive prices"):
        PriceModel().fit(cars, -cars["Price"])
