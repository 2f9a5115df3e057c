"""Keys: the few views whose groups of rows best predict the target, such as (model, year, fuel).

The search grows chains of views greedily, each link splitting the groups of the one before. A chain is judged by the
leave-one-out likelihood that it adds to the chains before it, so later chains serve the rows that earlier ones fail:
those with a rare name, or without the inputs that vanish together with the target.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from carwash.imputing.tally import NONE, Tally
from carwash.imputing.task import Task
from carwash.imputing.views import MISSING, Array, Coder, Rows, View

SEARCH_ROWS = 12_000
SHRINKAGE = 1.5  # the weight, in rows, that a group gives to its parent's answer
FLOOR = 0.01  # added to each probability, so that hopeless rows do not steer the search
LEAST_GAIN = 0.0005


def group_ids(coders: list[Coder], codes: list[Array]) -> Array:
    """One number for each combination of codes, or NONE where one of them is missing."""
    ids, complete = np.zeros(1, np.int64), np.ones(1, bool)
    for coder, column in zip(coders, codes, strict=True):
        ids, complete = ids * coder.size + column.astype(np.int64), complete & (column != MISSING)
    return np.where(complete, ids, NONE)


@dataclass(frozen=True, eq=False)
class Key:
    coders: list[Coder]
    tally: Tally

    @classmethod
    def count(cls, coders: list[Coder], task: Task) -> "Key":
        groups = group_ids(coders, [task.rows.revealed.codes(coder) for coder in coders])
        return cls(coders, Tally.count(groups, task.classes, len(task.target.values)))

    def find(self, rows: Rows) -> Array:
        return self.tally.find(group_ids(self.coders, [rows.codes(coder) for coder in self.coders]))


def company(ids: Array, size: int) -> tuple[Array, int]:
    """The ids, renumbered where that keeps a table of them small, and the size of that table."""
    if size <= 12 * len(ids):
        return ids, size
    ids, distinct = pd.factorize(ids)
    return ids, len(distinct)


@dataclass(frozen=True, eq=False)
class Split:
    """Rows in groups, and the probability that the rest of its group gives to each row's class."""

    groups: Array
    size: int
    usable: Array
    others: Array  # how many other rows each row's group has
    agreeing: Array  # how many of those share its class
    outside: Array  # the probability by the rows outside the group
    chance: Array


class Search:
    def __init__(self, task: Task, classes: Array, views: list[View]) -> None:
        # The held-out rows come first, and take part only where there are few others.
        chosen = slice(-SEARCH_ROWS, None) if len(classes) > 500 else slice(task.held_out, None)
        self.rows = task.rows[chosen]
        self.classes, distinct = pd.factorize(classes[chosen])
        self.class_count = len(distinct)
        self.coders = {view: self.rows.sheet.coder(view) for view in views}
        self.codes = {view: self.rows.revealed.codes(coder) // 2 for view, coder in self.coders.items()}
        self.shown = {view: self.rows.codes(coder) != MISSING for view, coder in self.coders.items()}
        count = len(self.classes)
        agreeing, others = (
            np.bincount(self.classes).astype(np.float32)[self.classes] - 1,
            np.full(count, count - 1, "f"),
        )
        prior = agreeing / count
        self.root = Split(np.zeros(count, np.int64), 1, np.ones(count, bool), others, agreeing, prior, prior)
        self.alone = {view: self.split(self.root, view) for view in views}

    def split(self, parent: Split, view: View) -> Split:
        width = self.coders[view].size // 2
        groups, size = company(parent.groups * width + self.codes[view], parent.size * width)
        pairs, _ = company(groups * self.class_count + self.classes, size * self.class_count)
        others = np.bincount(groups).astype(np.float32)[groups] - 1
        agreeing = np.bincount(pairs).astype(np.float32)[pairs] - 1
        usable = parent.usable & self.shown[view]
        # No row counts twice, or a view that splits nothing would seem to help.
        outside = (parent.agreeing - agreeing + SHRINKAGE * parent.outside) / (parent.others - others + SHRINKAGE)
        chance = (agreeing + SHRINKAGE * outside) / (others + SHRINKAGE)
        # Nor can a group that is unanimous already gain from being split.
        chance = np.where(usable & (parent.agreeing < parent.others), chance, parent.chance)
        return Split(groups, size, usable, others, agreeing, outside, chance)

    def ranked(self) -> list[View]:
        """The views, taking turns by what each says alone and by what it adds to the best ones."""
        alone = sorted(self.alone, key=lambda view: -likelihood(self.alone[view].chance))
        rankings = [alone]
        best = self.alone[alone[0]]
        for _ in range(2):
            splits = {view: self.split(best, view) for view in alone}
            rankings.append(sorted(alone, key=lambda view: -likelihood(splits[view].chance)))
            best = splits[rankings[-1][0]]
        return list(dict.fromkeys(view for views in zip(*rankings, strict=True) for view in views))

    def chains(self, views: list[View], count: int, depth: int = 4) -> list[tuple[list[View], list[View]]]:
        """Chains, each with the other views in the order in which they would best break its ties."""
        chains: list[tuple[list[View], list[View]]] = []
        earlier = np.zeros_like(self.root.chance)
        for number in range(1, min(count, len(views)) + 1):

            def worth(split: Split, number: int = number, earlier: Array = earlier) -> float:
                return likelihood((earlier + split.chance) / number)

            leaders = [chain[0] for chain, _ in chains]
            chain = [max((view for view in views if view not in leaders), key=lambda view: worth(self.alone[view]))]
            split, others = self.alone[chain[0]], [view for view in views if view != chain[0]]
            tried = others
            while tried and len(chain) < depth:
                splits = {view: self.split(split, view) for view in tried}
                gains = {view: worth(splits[view]) - worth(split) for view in tried}
                # A view that splits nothing neither gains nor loses, and is of no use.
                tried = [view for view in sorted(tried, key=lambda view: -gains[view]) if abs(gains[view]) > 1e-6]
                others = list(dict.fromkeys(tried + others))
                size = np.prod([float(self.coders[view].size) for view in chain + tried[:1]])
                if not tried or gains[tried[0]] < LEAST_GAIN or size > 2**62:
                    break
                chain.append(tried[0])
                split, tried = splits[tried[0]], tried[1:8]
            earlier = earlier + split.chance
            chains.append((chain, [view for view in others if view not in chain]))
        return chains


def likelihood(chance: Array) -> float:
    return float(np.log(chance + np.float32(FLOOR)).mean())


def banded(task: Task, bands: int = 16) -> Array:
    """The classes, with a number's many values gathered in bands, so that being near counts."""
    if not task.target.is_number or len(task.target.values) <= 2 * bands:
        return task.classes
    below = task.target.shares.cumsum() - task.target.shares / 2
    return cast(Array, (below * bands).astype(int)[task.classes])
