"""XGBoost on one thread, stored as its own bytes."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from carwash.errors import StaleModel
from carwash.pricing.algebra import Array

if TYPE_CHECKING:
    import xgboost


class Trees:
    def __init__(self, stored: bytes) -> None:
        self.stored = stored

    @classmethod
    def fit(cls, features: Array, target: Array, rounds: int, huber: float | None = None, **settings: Any) -> Self:
        """With `huber`, errors beyond it count by their size and not by their square, and the trees start from 0."""
        import xgboost

        def pseudo_huber(estimates: Array, _: Any) -> tuple[Array, Array]:
            # XGBoost's own uses the true second derivative, which vanishes at outliers and lets their leaves run away.
            errors = estimates - target
            weights = 1 / np.sqrt(1 + (errors / huber) ** 2)
            return errors * weights, weights

        settings = {"nthread": 1, "max_bin": 64, **({"base_score": 0} if huber else {}), **settings}
        table = xgboost.QuantileDMatrix(features, target, max_bin=settings["max_bin"], nthread=1)
        return cls(bytes(xgboost.train(settings, table, rounds, obj=pseudo_huber if huber else None).save_raw()))

    @cached_property
    def booster(self) -> "xgboost.Booster":
        import xgboost

        try:
            booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.stored))
        except xgboost.core.XGBoostError as error:
            raise StaleModel("This XGBoost cannot load a stored price model; `carwash run` fits it again.") from error
        booster.set_param({"nthread": 1})
        return booster

    def predict(self, features: Array) -> Array:
        return np.asarray(self.booster.inplace_predict(features))
