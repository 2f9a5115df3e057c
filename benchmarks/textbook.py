"""The pipeline that a notebook would run, as the baseline for Carwash's speed.

    python benchmarks/textbook.py DATABASE_URL LISTINGS.csv HELD_OUT.csv

It reads with pandas, stores with `to_sql`, imputes five numeric columns as the first paper does (ten averaged
boosters each, the mode for categories), stores again, and fits a default XGBoost. It prints its seconds, without the
valuation of the held-out cars, and writes its estimates for them beside their file.
"""

import sys
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sqlalchemy import create_engine, make_url
from xgboost import XGBRegressor

BOOSTER = {"max_depth": 15, "min_samples_leaf": 30, "l2_regularization": 0.1, "max_bins": 128}
EARLY_STOPPING = {"early_stopping": True, "validation_fraction": 0.15, "n_iter_no_change": 10}
IMPUTED_COLUMNS = 5
GIVES_THE_PRICE_AWAY = ["savings_amount"]


def choose_inputs(rows: pd.DataFrame) -> list[str]:
    """As the paper does: no column that is over 20% empty or constant, and no ids or free text."""
    distinct = rows.nunique()
    usable = (rows.isna().mean() <= 0.2) & (distinct > 1) & (distinct < 0.5 * len(rows))
    return [name for name in rows.columns[usable] if name not in ("price", *GIVES_THE_PRICE_AWAY)]


def encode(rows: pd.DataFrame, inputs: list[str], labels: dict[str, pd.Index]) -> pd.DataFrame:
    return rows[inputs].assign(**{name: known.get_indexer(rows[name]) for name, known in labels.items()}).astype(float)


def main(url: str, path: str, held_out: str) -> None:
    started = time.perf_counter()
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg2"))
    rows = pd.read_csv(path, low_memory=False)
    rows.to_sql("raw", engine, index=False, chunksize=20_000)

    inputs = choose_inputs(rows)
    words = [name for name in inputs if not pd.api.types.is_numeric_dtype(rows[name])]
    rows = rows.fillna({name: rows[name].mode()[0] for name in words})
    labels = {name: pd.Index(rows[name].unique()) for name in words}
    coded = encode(rows, inputs, labels)
    for name in coded.isna().sum().loc[lambda gaps: gaps > 0].nlargest(IMPUTED_COLUMNS).index:
        gap, others = coded[name].isna(), coded.drop(columns=name)
        boosters = (HistGradientBoostingRegressor(**BOOSTER, **EARLY_STOPPING, random_state=seed) for seed in range(10))
        guesses = [booster.fit(others[~gap], coded[name][~gap]).predict(others[gap]) for booster in boosters]
        rows.loc[gap, name] = coded.loc[gap, name] = np.mean(guesses, axis=0)
    rows.to_sql("clean", engine, index=False, chunksize=20_000)

    price = pd.to_numeric(rows["price"], errors="coerce")
    sane = price.between(price.median() / 30, price.median() * 100)
    model = XGBRegressor().fit(coded[sane], price[sane])
    print(time.perf_counter() - started)

    cars = pd.read_csv(held_out, low_memory=False)
    numbers = {name: pd.to_numeric(cars[name], errors="coerce") for name in inputs if name not in labels}
    np.save(f"{held_out}.npy", model.predict(encode(cars.assign(**numbers), inputs, labels)))


if __name__ == "__main__":
    main(*sys.argv[1:])
