import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import chi2_contingency, ks_2samp

from carwash.errors import UsageError
from carwash.simulation import feed, simulate


def night(rows=20_000, **options):
    return pa.concat_tables(simulate(rows, **options)).to_pandas().replace("", None)


def numbers(column):
    return pd.to_numeric(column, errors="coerce").dropna()


@pytest.fixture(scope="module")
def first():
    return night()


@pytest.mark.parametrize("rows", [0, 1, 250])
def test_streams_exactly_the_rows_asked_for_as_text(monkeypatch, rows):
    monkeypatch.setattr(feed, "_TABLE_ROWS", 100)
    tables = list(simulate(rows))
    assert (sum(map(len, tables)), max(map(len, tables))) == (rows, min(rows, 100))
    assert tables[0].schema.types == [pa.string()] * 66
    assert not any(column.null_count for table in tables for column in table.columns)


def test_a_seed_fixes_the_feed():
    assert night(100, seed=1).equals(night(100, seed=1))
    assert not night(100, seed=1)["price"].equals(night(100)["price"])


@pytest.mark.parametrize("options", [{"rows": -1}, {"rows": 1, "seed": -1}, {"rows": 1, "night": -1}])
def test_negative_arguments_are_wrong_calls(options):
    with pytest.raises(UsageError):
        simulate(**options)


def test_gaps_have_their_shares_and_come_in_groups(first):
    shares = {
        "vin": 0,
        "price": 0,
        "length": 0.053,
        "torque": 0.173,
        "fleet": 0.475,
        "bed_length": 0.857,
        "is_certified": 1,
    }
    assert first[list(shares)].isna().mean().to_dict() == pytest.approx(shares, abs=0.015)
    assert first["length"].isna().equals(first["wheelbase"].isna())
    assert first.loc[first["trimId"].isna(), "horsepower"].isna().all()


def test_specifications_follow_the_trim_and_the_vin_tells_it(first):
    specifications = ["model_name", "trim_name", "length", "power", "fuel_type", "transmission"]
    assert first.groupby("trimId")[specifications].nunique().max().max() == 1
    assert first.groupby(first["vin"].str[:8] + first["vin"].str[9])["trimId"].nunique().max() == 1
    assert first["length"].dropna().str.fullmatch(r"\d{3}(\.\d)? in").all()


def test_vins_have_right_check_digits(first):
    values = dict(zip("0123456789ABCDEFGHJKLMNPRSTUVWXYZ", map(int, "012345678912345678123457923456789"), strict=True))
    weights = [8, 7, 6, 5, 4, 3, 2, 10, 0, 9, 8, 7, 6, 5, 4, 3, 2]
    for vin in ["1M8GDM9AXKP042788", *first["vin"][:200]]:  # the first is the standard's usual example
        assert vin[8] == "0123456789X"[sum(values[c] * w for c, w in zip(vin, weights, strict=True)) % 11]


def test_a_little_dirt_and_a_few_repeats(first):
    assert 10 < first.duplicated().sum() == first["listing_id"].duplicated().sum() < 100
    assert 5 < first["price"].isin(["0", "1", "Call for price"]).sum() < 60


def test_a_small_night_is_mostly_of_models_that_recur():
    models = night(2_000)["model_name"]
    assert (models.map(models.value_counts()) >= 5).mean() > 0.75


def test_nights_are_new_listings_from_the_same_market(first):
    later = night(night=7)
    assert not set(first["listing_id"]) & set(later["listing_id"])
    assert not set(first["vin"]) & set(later["vin"])
    assert (first["listed_date"].max(), later["listed_date"].max()) == ("2020-09-10", "2020-09-17")
    for name in ("price", "mileage", "year", "horsepower"):
        assert ks_2samp(numbers(first[name]), numbers(later[name])).pvalue > 0.001
    assert (
        chi2_contingency([each["listing_color"].value_counts()[:7].sort_index() for each in (first, later)])[1] > 0.001
    )


def test_a_shift_moves_the_market(first):
    shifted = night(shift=True)
    assert numbers(shifted["year"]).median() < numbers(first["year"]).median()
    assert numbers(shifted["mileage"]).median() > 2 * numbers(first["mileage"]).median()
    before, after = (
        numbers(each.query("is_new == 'True'")["price"]).groupby(each["trimId"]).median() for each in (first, shifted)
    )
    assert np.nanmedian(after / before) == pytest.approx(1.08, abs=0.01)
