from collections.abc import Callable

import numpy as np
import pandas as pd
import pytest

from carwash.columns import CORE, DTYPES, Column
from carwash.imputing import ColumnImputer, TrainingTable

MODELS = pd.DataFrame(
    [
        ("Ford", "F-150", "pickup", 2),
        ("Ram", "1500", "pickup", 4),
        ("Ford", "Focus", "sedan", 4),
        ("BMW", "3 Series", "sedan", 4),
        ("BMW", "Z4", "coupe", 2),
        ("Audi", "A4", "sedan", 4),
        ("Audi", "Q5", "suv", 5),
        ("Kia", "Sportage", "suv", 5),
        ("Tesla", "Model 3", "sedan", 4),
    ],
    columns=["make", "model", "body", "doors"],
)
COLUMNS = {
    **{name: CORE[name] for name in ("make", "model", "trim", "year", "odometer", "price")},
    **{name: Column(name, "category") for name in ("body", "fuel", "colour")},
    **{name: Column(name, "number") for name in ("doors", "power", "cylinders", "bed_length")},
    "automatic": Column("automatic", "boolean"),
}


def make_cars(rows: int, seed: int = 0) -> pd.DataFrame:
    """A market in which the specifications follow from model and trim, and the colour from nothing."""
    rng = np.random.default_rng(seed)
    model, engine = rng.integers(len(MODELS), size=rows), rng.integers(3, size=rows)
    cars = MODELS.iloc[model].reset_index(drop=True)
    electric = cars.make == "Tesla"
    cars["trim"] = np.where(electric, "Long Range", np.array(["1.6 TSI", "2.0 TDI", "3.0 TSI"])[engine])
    cars["fuel"] = np.where(electric, "electric", np.where(engine == 1, "diesel", "petrol"))
    cars["power"] = np.where(electric, 366, 90 + 37 * engine + 11 * model)
    cars["cylinders"] = np.where(electric, np.nan, np.where(engine == 2, 6, 4))
    cars["bed_length"] = np.where(cars.body == "pickup", 67.1 + 11.5 * model, np.nan)
    cars["automatic"] = rng.random(rows) < np.array([0.1, 0.65, 0.9])[engine]
    cars["colour"] = rng.choice(["red", "white", "black"], rows, p=[0.2, 0.5, 0.3])
    cars["year"] = rng.integers(2010, 2025, rows)
    cars["odometer"] = ((2024.1 - cars.year) * 12_000 * rng.lognormal(0, 0.3, rows)).round()
    cars["price"] = (cars.power * 200 - cars.odometer / 30).round()
    return cars[list(COLUMNS)].astype({name: DTYPES[column.kind] for name, column in COLUMNS.items()})


@pytest.fixture(scope="session")
def market() -> Callable[..., pd.DataFrame]:
    return make_cars


@pytest.fixture(scope="session")
def columns() -> dict[str, Column]:
    return COLUMNS


@pytest.fixture(scope="session")
def table() -> TrainingTable:
    return TrainingTable(make_cars(600), COLUMNS)


@pytest.fixture(scope="session")
def imputers(table: TrainingTable) -> dict[str, ColumnImputer]:
    return {name: table.fit(name) for name in COLUMNS if name != "price"}


@pytest.fixture(scope="session")
def holed() -> pd.DataFrame:
    """Other cars of the same market, with a tenth of their cells gone."""
    cars = make_cars(120, seed=1)
    return cars.mask(np.random.default_rng(2).random(cars.shape) < 0.1)
