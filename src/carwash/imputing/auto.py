"""The default method: ask the car's twins.

Most of a listing is fixed by what the car is. A regressor smears such exact values and a lookup does not, so values
are proposed by matching rows (`keys`, `words`, `neighbours`), and a small booster, the chooser, gives each proposal
its probability. A category takes the likeliest. A number takes their median, in which `trend` stands for the chance
that all are wrong. Rows on which the keys are unanimous skip the rest, in fitting and in filling.
"""

from dataclasses import dataclass, replace

import numpy as np

from carwash.imputing.boosting import Booster
from carwash.imputing.keys import Key, Search, banded
from carwash.imputing.neighbours import FAR, KNOWN_ROWS, Neighbours, closeness
from carwash.imputing.tally import NONE
from carwash.imputing.task import Guesses, Model, Target, Task, fit_constant
from carwash.imputing.trend import P, Trend, fit_trend
from carwash.imputing.views import Array, Rows
from carwash.imputing.words import WordKey, best_word_keys

PROPOSALS = P("C", 6)
CHOOSER_ROWS = P("CH", 6_000)


@dataclass(frozen=True, eq=False)
class Twins:
    target: Target
    keys: list[Key]
    word_keys: list[WordKey]
    neighbours: Neighbours
    trend: Trend
    chooser: Booster | None

    def guess(self, rows: Rows) -> Guesses:
        strangers = np.full(len(rows), NONE)
        trend = self.trend.predict(rows)
        return self.choose(*self.propose(rows, strangers, strangers, trend), trend)

    def propose(self, rows: Rows, own: Array, selves: Array, trend: Array) -> tuple[Array, Array]:
        tallies = [(key.tally, key.find(rows)[:, None]) for key in self.keys]
        tallies += [(key.tally, key.find(rows, own)) for key in self.word_keys]
        near, distances = self.neighbours.around(rows, selves)
        pull = closeness(distances)
        named, weights, supports = [near], [pull * len(tallies) / 2 + 1e-4], []
        for tally, places in tallies:
            classes, votes = tally.leaders(places, own[:, None])
            supports.append(tally.support(places, own[:, None]))
            named.append(classes.reshape(len(rows), -1))
            weights.append((votes / (supports[-1][..., None] + 1) / places.shape[1]).reshape(len(rows), -1))
        proposals, weight = _heaviest(np.hstack(named), np.hstack(weights), len(self.target.values))
        row, rank = np.nonzero(proposals != NONE)
        proposed = proposals[row, rank]
        theirs = near[row] == proposed[:, None]
        nearest = np.where(theirs, distances[row], FAR).min(axis=1)
        mass = (pull[row] * theirs).sum(axis=1)
        features = [
            weight[row, rank] / (1.5 * len(tallies)),
            mass,
            rank,
            weight[row, rank] / weight.sum(axis=1)[row],
            nearest,
            nearest - distances.min(axis=1)[row],
        ]
        features += [theirs.sum(axis=1), self.target.shares[proposed], proposed, distances.min(axis=1)[row]]
        for (tally, places), support in zip(tallies, supports, strict=True):
            share = tally.votes(places[row], proposed[:, None], own[row, None]) / (support[row] + 0.5)
            share[support[row] == 0] = np.nan
            if places.shape[1] == 1:
                features += [share[:, 0], support[row, 0]]
            else:
                features += [
                    share[:, 0],
                    np.fmax.reduce(share, axis=1),
                    np.fmin.reduce(share, axis=1),
                    np.nansum(share, axis=1),
                ]
        scale = self.trend.scale
        if self.target.is_number:
            off = scale[proposed] - trend[row, 0]
            centre = (pull * scale[near]).sum(axis=1)
            features += [off, np.abs(off), np.abs(scale[proposed] - centre[row])]
        else:
            margins = np.hstack([trend, -trend if trend.shape[1] == 1 else np.full((len(rows), 1), np.nan)])
            margin = margins[row, scale[proposed].clip(max=trend.shape[1])]
            features += [margin, margin - np.fmax.reduce(margins, axis=1)[row]]
        return proposals, np.array(features, np.float32).T.copy()

    def choose(self, proposals: Array, features: Array, trend: Array) -> Guesses:
        chances = np.zeros(proposals.shape)
        chances[proposals != NONE] = 1 / (1 + np.exp(-self.chooser.margins(features, _start(features))))
        chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1)
        values, each = self.target.values[proposals], np.arange(len(proposals))
        if not self.target.is_number:
            best = chances.argmax(axis=1)
            return Guesses.plain(values[each, best], chances[each, best])
        spread = np.interp(
            trend + P("SP", 0.15) * np.array([-1.5, -0.6, 0, 0.6, 1.5]), self.trend.scale, self.target.values
        )
        values = np.hstack([values, spread])
        chances = np.hstack([chances, np.repeat((1 - chances.sum(axis=1, keepdims=True)) / 5, 5, axis=1)])
        order = values.argsort(axis=1, kind="stable")
        middle = (np.take_along_axis(chances, order, axis=1).cumsum(axis=1) >= 0.5).argmax(axis=1)
        answers = values[each, order[each, middle]]
        return Guesses.plain(
            answers, (chances * (np.abs(values - answers[:, None]) <= self.target.tolerance)).sum(axis=1)
        )


def _start(features: Array) -> Array:
    share = features[:, 0].clip(0.01, 0.99)
    return np.log(share / (1 - share))


def _heaviest(named: Array, weights: Array, classes: int) -> tuple[Array, Array]:
    """For each row, the classes with the most weight in all, and that weight."""
    row, column = np.nonzero(named != NONE)
    pairs, pair = np.unique(row * classes + named[row, column], return_inverse=True)
    totals, row = np.bincount(pair, weights[row, column]), pairs // classes
    order = np.lexsort((-totals, row))
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    kept = rank < PROPOSALS
    proposals, weight = np.full((len(named), PROPOSALS), NONE), np.zeros((len(named), PROPOSALS))
    proposals[row[kept], rank[kept]], weight[row[kept], rank[kept]] = pairs[order[kept]] % classes, totals[order[kept]]
    return proposals, weight


def fit_auto(task: Task) -> tuple[Model, Guesses]:
    if not task.views or len(task.rows) < 20:
        return fit_constant(task)
    coder = task.rows.sheet.coder
    plain = [view for view in task.views if view.part != "words"]
    search = Search(task, task.classes, plain)
    bands = banded(task)
    ranked = (search if bands is task.classes else Search(task, bands, plain)).ranked()
    views = ranked[: P("V", 20)]
    chains = search.chains(views, P("K", 6))
    keys = {frozenset(chain[:size]): chain[:size] for chain, _ in chains for size in range(1, len(chain) + 1)}
    columns = list(dict.fromkeys(view.column for view in ranked))
    bags = [
        coder(view)
        for view in sorted((v for v in task.views if v.part == "words"), key=lambda v: columns.index(v.column))[:3]
    ]
    contexts = [coder(view) for view in views if coder(view).size < len(task.rows) / 2][:8]
    word_keys = [WordKey.count(coders, task) for coders in best_word_keys(task, bags, contexts, P("WK", 3))]
    learning = np.arange(task.held_out, min(len(task.rows), task.held_out + CHOOSER_ROWS))
    orders = [[views.index(view) for view in chain + rest] for chain, rest in chains]
    neighbours = Neighbours.fit(task, [coder(view) for view in views], orders, bags, learning)
    trend, trends = fit_trend(task, [coder(view) for view in ranked if view.part != "band"][:24] + bags, 1, False)
    model = Twins(
        task.target,
        [Key.count([coder(v) for v in key], task) for key in keys.values()],
        word_keys,
        neighbours,
        trend,
        None,
    )
    proposals, features = model.propose(task.rows[learning], task.classes[learning], learning, trends[learning])
    right = (proposals == task.classes[learning, None])[proposals != NONE]
    chooser = Booster.fit(
        features,
        right,
        P("R", 70),
        _start(features),
        objective="binary:logistic",
        eta=P("E", 0.12),
        max_depth=P("D", 5),
        colsample_bynode=0.4,
        min_child_weight=P("MC", 1.0),
        reg_lambda=P("L", 5.0),
        seed=task.seed,
    )
    model = replace(model, chooser=chooser)
    held = np.arange(task.held_out)
    return model, model.choose(*model.propose(task.rows[held], task.classes[held], held, trends[held]), trends[held])
