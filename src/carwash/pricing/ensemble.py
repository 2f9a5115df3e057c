"""The members of a price model, and which of them values which car.

A member is a Gaussian process, XGBoost trees that correct it, and a network that is blended in. Vehicles fall in
folds by a fixed hash. Each fold has a member that never saw its prices, and one more member learned from all rows: it
values the vehicles that are new to the model, with the mean of every member's network.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from carwash.pricing.algebra import Array, exact_product, groups_of
from carwash.pricing.design import Design, Inputs
from carwash.pricing.effort import Effort
from carwash.pricing.kernel import Kernel
from carwash.pricing.network import Network, embedded_terms
from carwash.pricing.process import Landmarks, Process
from carwash.pricing.trees import Trees

ALL_ROWS = 0  # the member that learned from every fold; folds count from 1
_NETWORK_SHARE_ALONE, _NETWORK_SHARE = 0.2, 0.3


def folds_of(vehicles: Array, folds: int) -> Array:
    return np.asarray(1 + (vehicles % np.uint64(folds)).astype(np.intp))


def _tree_features(cars: Inputs, trend: Array, process: Array) -> Array:
    return np.hstack([np.column_stack([process, process - trend]), cars.numbers, cars.flags, cars.support], dtype="f4")


@dataclass(frozen=True)
class Member:
    trend: Array  # weights of a ridge regression on the curves: the price that the numbers alone suggest
    process: Process
    trees: Trees
    network: Network

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        landmarks: Landmarks,
        cars: Inputs,
        rows: Array,
        log_price: Array,
        effort: Effort,
        seed: int,
    ) -> Self:
        cars, log_price = cars[rows], log_price[rows]
        curves = cars.curves.astype(np.float64)
        penalty = np.diag(np.append(1e-6, np.full(curves.shape[1] - 1, min(30, len(rows) / 20))))
        weights = np.linalg.solve(curves.T @ curves + penalty, curves.T @ log_price)
        trend = curves @ weights
        process, left_out = Process.fit(kernel, landmarks, cars, rows, log_price, effort)
        trees = Trees.fit(
            _tree_features(cars, trend, left_out),
            log_price - left_out,
            effort.trees,
            huber=0.08,
            eta=0.04 * max(1, 200 / max(effort.trees, 100)),
            max_depth=6,
            min_child_weight=10,
            reg_lambda=10,
            subsample=0.8,
            colsample_bynode=0.3,
            seed=seed,
        )
        network = Network.fit(kernel, cars, log_price - trend, effort, np.random.default_rng(seed))
        return cls(weights, process, trees, network)

    def state(self) -> list[Any]:
        return [self.trend, vars(self.process), self.trees.stored, vars(self.network)]

    @classmethod
    def restore(cls, state: list[Any]) -> Self:
        trend, process, trees, network = state
        return cls(trend, Process(**process), Trees(trees), Network(**network))


@dataclass(frozen=True)
class Ensemble:
    kernel: Kernel
    landmarks: Landmarks
    members: list[Member]

    @property
    def design(self) -> Design:
        return self.kernel.design

    @cached_property
    def _embedded(self) -> Array:
        return embedded_terms(self.kernel)[0]

    def predict(self, cars: Inputs, member_of_car: Array) -> tuple[Array, Array]:
        """Log prices, and how far the member's network is from its trees."""
        estimates, discord = np.empty(len(cars)), np.empty(len(cars))
        for number, rows in groups_of(member_of_car):
            member, some = self.members[number], cars if len(rows) == len(cars) else cars[rows]
            process = member.process.predict(self.kernel, self.landmarks, some)
            trend = exact_product(some.curves, member.trend)
            corrected = process + member.trees.predict(_tree_features(some, trend, process))
            networks = self._networks(some, self.members if number == ALL_ROWS else [member])
            share = _NETWORK_SHARE if number == ALL_ROWS else _NETWORK_SHARE_ALONE
            estimates[rows] = corrected + share * (sum(networks) / len(networks) - corrected)
            discord[rows] = np.abs(networks[0] - corrected)
        return estimates, discord

    def _networks(self, cars: Inputs, members: list[Member]) -> list[Array]:
        terms = cars.terms[:, self._embedded]
        present = np.flatnonzero(np.bincount(terms.indices, minlength=terms.shape[1]))
        terms, curves = terms[:, present], cars.curves.astype(np.float64)
        return [exact_product(curves, one.trend) + one.network.predict(curves, terms, present) for one in members]

    def state(self) -> list[Any]:
        kernel = [self.design.state(), self.kernel.sketch_width, self.kernel.settings]
        return [kernel, vars(self.landmarks), [member.state() for member in self.members]]

    @classmethod
    def restore(cls, state: list[Any]) -> Self:
        (design, sketch_width, settings), landmarks, members = state
        kernel = Kernel(Design.restore(design), sketch_width, settings)
        return cls(kernel, Landmarks(**landmarks), [Member.restore(member) for member in members])
