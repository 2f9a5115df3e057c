"""The smooth part of `auto`: a booster on all views, for what no twin can tell.

It carries per-car numbers such as the odometer alone, and elsewhere gives the chooser a second opinion. Labels and
words reach it as the mean target of the other rows that share them. The rows are dealt into folds, each with a booster
that has not seen it, so every training row gets an honest guess; a new row gets the mean of all.
"""

import os
from dataclasses import dataclass
from typing import cast

import numpy as np

from carwash.imputing.boosting import Booster
from carwash.imputing.task import Task
from carwash.imputing.views import MISSING, Array, Coder, Rows

P = lambda n, d: type(d)(os.environ.get(n, d))
BOOSTED_ROWS = 16_000
MOST_CLASSES = 6  # rarer categories share one output
ENCODING_FOLDS = 8


@dataclass(frozen=True, eq=False)
class Trend:
    coders: list[Coder]
    effects: list[Array]  # for each coder, by code and output; empty for a number
    boosters: list[Booster]
    scale: Array  # for each class: its place on the booster's scale (a number), or its output (a category)

    def predict(self, rows: Rows) -> Array:
        """A place on the scale, or a margin for each output; always rows by outputs."""
        features = []
        for coder, effects in zip(self.coders, self.effects, strict=True):
            features.append(_features(coder, rows, effects[rows.codes(coder)] if len(effects) else None))
        table = np.hstack(features, dtype=np.float32)
        total = sum(booster.margins(table).reshape(len(rows), -1) for booster in self.boosters)
        return cast(Array, total / np.float32(len(self.boosters)))


def fit_trend(task: Task, coders: list[Coder], effort: float, alone: bool) -> tuple[Trend, Array]:
    """The model, and its out-of-fold predictions for the task's first rows."""
    target, count = task.target, min(len(task.rows), int(BOOSTED_ROWS * effort))
    if target.is_number:
        # Half rank and half value: the mean on this scale is close to the median, which mean absolute error wants.
        ranks = target.shares.cumsum() - target.shares / 2
        clipped = target.values.clip(*np.interp([0.002, 0.998], ranks, target.values))
        scale = sum(_standard(part, target.shares) for part in (ranks, clipped)) / 2
        outputs = labels = scale[task.classes, None]
        settings = {
            "objective": "reg:pseudohubererror",
            "huber_slope": P("HS", 0.5),
            "base_score": 0.0,
            "min_child_weight": 4,
        }
        rounds, settings = P("NR", 60), settings | {"eta": P("NE", 0.12), "max_delta_step": 1.5}
    else:
        scale = np.argsort(np.argsort(-target.counts, kind="stable")).clip(max=MOST_CLASSES)
        labels = (scale[task.classes, None] == np.arange(min(len(scale), MOST_CLASSES) if len(scale) > 2 else 1)) * 1.0
        outputs = labels[:, :3]
        rounds, settings = P("CR", 20), {"objective": "binary:logistic", "eta": 0.3, "base_score": 0.5}
    rows, effects, features = task.rows[:count], [], []
    for coder in coders:
        effect, honest = (np.empty(0), None) if coder.view.is_numeric else _effects(coder, task, outputs, count)
        effects.append(effect)
        features.append(_features(coder, rows, honest))
    table, labels = np.hstack(features, dtype=np.float32), labels[:count]
    settings |= {"max_depth": P("TD", 6), "colsample_bynode": 0.5, "lambda": 3, "seed": task.seed}
    folds = np.arange(count) % P("TF", 2)
    boosters, predictions = [], np.empty(labels.shape, np.float32)
    for fold in np.unique(folds):
        inside = folds == fold
        boosters.append(Booster.fit(table[~inside], labels[~inside], rounds, **settings))
        predictions[inside] = boosters[-1].margins(table[inside]).reshape(inside.sum(), -1)
    return Trend(coders, effects, boosters, scale), predictions


def _standard(values: Array, shares: Array) -> Array:
    centred = values - values @ shares
    centred = centred / (np.abs(centred).max() or 1)
    return cast(Array, centred / (np.sqrt(centred**2 @ shares) or 1))


def _effects(coder: Coder, task: Task, outputs: Array, count: int) -> tuple[Array, Array]:
    """The shrunk mean of each output by code; and for the first rows, the same without their own fold."""
    codes = task.rows.revealed().codes(coder).reshape(len(outputs), -1)
    folds = np.arange(len(outputs))[:, None] // 2 % ENCODING_FOLDS
    cells, size = (folds * coder.size + codes).ravel(), ENCODING_FOLDS * coder.size
    centred = np.repeat(outputs - outputs.mean(axis=0), codes.shape[1], axis=0)
    counts = np.bincount(cells, minlength=size).reshape(ENCODING_FOLDS, -1, 1)
    sums = np.stack([np.bincount(cells, output, size) for output in centred.T], axis=1)
    sums = sums.reshape(ENCODING_FOLDS, coder.size, -1)

    def shrunk(sums: Array, counts: Array) -> Array:
        means = np.where(counts > 0, sums / (counts + 2), np.nan).astype(np.float32)
        means[..., MISSING, :] = np.nan
        return means

    without = shrunk(sums.sum(axis=0) - sums, counts.sum(axis=0) - counts)
    shown = task.rows[:count].codes(coder)
    return shrunk(sums.sum(axis=0), counts.sum(axis=0)), without[
        folds[:count].reshape(-1, *[1] * (shown.ndim - 1)), shown
    ]


def _features(coder: Coder, rows: Rows, effects: Array | None) -> Array:
    if effects is None:
        codes = rows.codes(coder)
        return np.where(codes == MISSING, np.nan, codes)[:, None]
    if effects.ndim == 2:
        return effects
    total = np.zeros_like(effects[:, 0])
    for word in np.nan_to_num(effects).swapaxes(0, 1):  # one by one, so that padding cannot change the rounding
        total += word
    return np.hstack([np.fmax.reduce(effects, axis=1), np.fmin.reduce(effects, axis=1), total])
