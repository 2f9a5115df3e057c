"""Turns a method's belief into the probability that a fill is right, by a logistic fit on held-out cells."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from carwash.imputing.task import Guesses, Target
from carwash.imputing.views import Array


def logit(chance: Array) -> Array:
    chance = chance.clip(0.001, 0.999)
    return cast(Array, np.log(chance / (1 - chance)))


def expit(margin: Array) -> Array:
    return cast(Array, 1 / (1 + np.exp(-margin.clip(-30, 30))))


@dataclass(frozen=True, eq=False)
class Calibration:
    weights: Array

    @classmethod
    def fit(cls, target: Target, guesses: Guesses, truth: Array) -> "Calibration":
        signs = _signs(target, guesses)
        right = target.errors(guesses.answers, truth) <= target.tolerance
        # With few cells the weights stay near these, which trust the method's belief, or else the answer's frequency.
        start = np.zeros(len(signs))
        start[1 if np.ptp(guesses.belief) else 2] = 1
        weights = start
        for _ in range(25):
            chance = expit(weights @ signs)
            slope = signs @ (right - chance) - 2 * (weights - start)
            step = np.linalg.solve((signs * chance * (1 - chance)) @ signs.T + 2 * np.eye(len(signs)), slope)
            weights = weights + step / max(1, np.abs(step @ signs).max() / 2)
        return cls(weights)

    def confidence(self, target: Target, guesses: Guesses) -> Array:
        margin = sum(weight * sign for weight, sign in zip(self.weights, _signs(target, guesses), strict=True))
        return expit(cast(Array, margin)).round(3)


def _signs(target: Target, guesses: Guesses) -> Array:
    belief = logit(guesses.belief)
    common = logit(target.share_near(guesses.answers))
    return np.array([np.ones(len(belief)), belief, common, np.maximum(belief - 1, 0), guesses.matched])
