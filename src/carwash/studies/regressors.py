"""The first paper's seven regressors, with their libraries' default settings, each on one thread."""

from collections.abc import Callable
from typing import Any

from sklearn.ensemble import BaggingRegressor, ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

REGRESSORS: dict[str, Callable[[int], Any]] = {
    "Extra trees": lambda seed: ExtraTreesRegressor(random_state=seed),
    "Bagging": lambda seed: BaggingRegressor(random_state=seed),
    "XGBoost": lambda seed: XGBRegressor(random_state=seed, n_jobs=1),
    "Ridge": lambda seed: Ridge(random_state=seed),
    "Decision tree": lambda seed: DecisionTreeRegressor(random_state=seed),
    "Gradient boosting": lambda seed: GradientBoostingRegressor(random_state=seed),
    "Random forest": lambda seed: RandomForestRegressor(random_state=seed),
}
