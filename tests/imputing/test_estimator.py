import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from carwash import Imputer
from carwash.errors import UsageError


@parametrize_with_checks([Imputer()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_frame_keeps_its_labels_index_and_dtypes():
    kind = np.arange(90) % 3
    whole = pd.DataFrame(
        {
            "Model": np.array(["Golf", "Polo", "Up"])[kind],
            "Doors": pd.array(kind + 3, "Int64"),
            "Size": pd.Categorical(kind * 10),
            "Litres": (kind + 1.5).astype("float32"),
            "Turbo": pd.Series(kind == 0, dtype=object),
            "Price": 9000.0 + np.arange(90) * 50,
        }
    ).set_axis(np.arange(90) // 2)
    holed = whole.copy()
    for place in range(1, 6):
        holed.iloc[place::11, place] = None
    imputer = Imputer().fit(holed)
    pd.testing.assert_frame_equal(imputer.transform(holed), whole.assign(Price=holed.Price))
    assert imputer.skipped_ == {"Price": "a price is never imputed"}
    assert imputer.scores_["Doors"].error == 0
    # pandas gives a column without values a dtype of its own choice
    car = imputer.transform(whole[:1].assign(Model=np.nan, Turbo=np.nan, Doors=None))
    assert car.iloc[0][["Model", "Turbo", "Doors"]].tolist() == ["Golf", True, 3]


def test_in_a_pipeline_with_a_step_that_takes_no_gaps():
    rng = np.random.default_rng(0)
    a = rng.normal(size=200)
    x = np.column_stack([a, 2 * a, np.ones(200)])
    x[::7, 0] = x[3::7, 2] = np.nan
    assert np.isnan(Imputer().fit_transform(x)).any(axis=0).tolist() == [False, False, True]
    assert make_pipeline(Imputer(fill_all=True), Ridge()).fit(x, a).score(x, a) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([["abs"], ["abs", "gps"]], object),
        ([{"seats": 2}, {"seats": 4}], object),
        ([Decimal("1.4"), Decimal("2.5")], object),
        ([1.5, 2.0], pd.SparseDtype(float)),
        ([-3e300, 2e300], float),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_fill_is_of_its_columns_type(values, dtype):
    frame = pd.DataFrame({"model": ["Golf", "Polo"] * 30, "extra": pd.Series([None, *(values * 30)[1:]], dtype=dtype)})
    filled = Imputer().fit_transform(frame).extra
    assert (filled[0], filled.dtype) == (values[0], frame.extra.dtype)


@pytest.mark.parametrize("choice", [{"method": "best"}, {"min_confidence": 90}, {"random_state": 2**40}])
def test_a_wrong_parameter_is_refused(choice):
    with pytest.raises(UsageError):
        Imputer(**choice).fit(np.ones((3, 2)))


def test_a_random_state_may_be_an_object():
    x = np.random.default_rng(0).normal(size=(40, 2))
    x[0, 0] = np.nan
    first, second = (Imputer(random_state=np.random.RandomState(1)).fit_transform(x)[0, 0] for _ in range(2))
    assert first == second


def test_no_warning_on_convergence_reaches_the_user():
    x = np.random.default_rng(0).lognormal(0, 2, size=(40, 4))
    with warnings.catch_warnings(record=True, action="always") as shown:
        filters = list(warnings.filters)
        Imputer("autocdd").fit(x)
        assert warnings.filters == filters
    assert not shown
