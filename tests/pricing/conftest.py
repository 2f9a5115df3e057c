"""A small made-up market whose true prices are known, and one model of it."""

import numpy as np
import pandas as pd
import pytest

from carwash.columns import CORE, Column
from carwash.pricing import Training

MODELS = pd.DataFrame(
    [
        ("Volkswagen", "Golf", 110.0, 28_000),
        ("Volkswagen", "Passat", 150.0, 38_000),
        ("Toyota", "Yaris", 90.0, 20_000),
        ("Toyota", "Land Cruiser", 200.0, 70_000),
        ("Fiat", "Panda", 70.0, 14_000),
        ("BMW", "X5", 260.0, 80_000),
    ],
    columns=["make", "model", "power", "when_new"],
)
TRIMS = {"Base": 1.0, "Comfort Line": 1.1, "Sport Line": 1.3}
COLUMNS = CORE | {"power": Column("power", "number", unit="hp"), "colour": Column("colour", "category")}


class Market:
    columns = COLUMNS

    @staticmethod
    def cars(rows, seed=0, day="2024-03-01"):
        """Prices scatter by 3% when new, and by 15% at twelve years."""
        random = np.random.default_rng(seed)
        cars = MODELS.iloc[random.integers(len(MODELS), size=rows)].reset_index(drop=True)
        age = random.integers(13, size=rows)
        cars["trim"] = random.choice(list(TRIMS), rows)
        cars["colour"] = random.choice(["red", "black", "white"], rows)
        cars["year"] = 2024.0 - age
        cars["odometer"] = np.round((age + 0.5) * random.uniform(4_000, 24_000, rows))
        cars["when_new"] *= cars["trim"].map(TRIMS)
        cars["worth"] = cars["when_new"] * np.exp(-0.09 * age - cars["odometer"] / 400_000)
        cars["price"] = np.round(cars["worth"] * np.exp(random.normal(0, 0.03 + 0.01 * age)))
        cars["vehicle_id"] = [f"{seed}/{row}" for row in range(rows)]
        return cars.assign(last_seen=pd.Timestamp(day).as_unit("us"))

    @staticmethod
    def fit(cars, columns=COLUMNS, **options):
        training = Training(cars, columns, **options)
        return training, training.assemble([training.fit_job(job) for job in range(training.jobs)])


@pytest.fixture(scope="session")
def market():
    return Market


@pytest.fixture(scope="session")
def known():
    return Market.cars(1_300)


@pytest.fixture(scope="session")
def unseen():
    return Market.cars(2_000, seed=1)


@pytest.fixture(scope="session")
def fitted(known):
    return Market.fit(known)


@pytest.fixture(scope="session")
def valuer(fitted):
    return fitted[1]
