"""Which gaps mean something and stay empty, and how the others come about."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from carwash.columns import Catalogue, Column
from carwash.imputing.views import MISSING, Array, Coder, Rows, Sheet, View

LEAST_KNOWN_SHARE = 0.05
FEW_CELLS = 10
MOST_KINDS = 30  # a column with more categories names cars, rather than kinds of car
HARDLY_EVER = 0.03

_NEVER = {
    "price": "a price is never imputed",
    "money": "a sum of money is never imputed",
    "claim": "a guess would be a claim about that one car",
    "location": "a location is never guessed",
    "advert": "it describes the advertisement, not the car",
    "id": "ids, VINs and links are never invented",
    "text": "free text is never invented",
    "date": "dates are never invented",
}
# What holds even in a market that has not yet seen an electric car.
_COMBUSTION = re.compile(r"cylinder|displacement|engine_?(size|volume|capacity|cc)|fuel_?tank")
_ELECTRIC = (b"bev", b"electric", b"electrique", b"elektro", b"ev")


def why_not_imputed(frame: pd.DataFrame, column: Column) -> str | None:
    """The reason that all gaps of a column stay empty, or None if it can be imputed."""
    if reason := _NEVER.get(column.role) or _NEVER.get(column.kind):
        return reason
    cells = frame[column.name].dropna() if column.name in frame else pd.Series()
    if column.kind == "number":
        cells = cells[np.isfinite(cells.to_numpy(float))]
    known, distinct = len(cells), cells.nunique()
    if not known:
        return "it is empty"
    if distinct == 1:
        return "it only ever holds one value, so a gap may mean the opposite"
    if known < LEAST_KNOWN_SHARE * len(frame) or known < min(FEW_CELLS, len(frame) / 2):
        return f"{known:,} known cells of {len(frame):,} are too few to learn from"
    if column.kind == "category" and known >= FEW_CELLS and distinct > 0.9 * known:
        return "nearly every row has a value of its own"
    return None


@dataclass(frozen=True, eq=False)
class Absence:
    """The kinds of car that never have a field: a sedan has no bed length."""

    coder: Coder
    lacks: Array  # by code

    def covers(self, rows: Rows) -> Array:
        covered: Array = self.lacks[rows.codes(self.coder)]
        return covered


def find_absences(sheet: Sheet, columns: Catalogue, target: str) -> list[Absence]:
    known, rows = ~sheet.empty(target), Rows(sheet, np.arange(len(sheet.frame)))
    labels = [
        sheet.coder(View(name, "label"))
        for name, column in columns.items()
        if name != target and column.kind == "category" and column.role == "attribute" and sheet.views_of(column)
    ]
    absences = []
    for coder in labels:
        if "fuel" in coder.view.column and _COMBUSTION.search(target):
            electric = Coder(coder.view, np.array(_ELECTRIC))
            absence = Absence(electric, np.arange(electric.size) % 2 == 1)
            if not known[absence.covers(rows)].any():
                absences.append(absence)
        if len(coder.vocabulary) <= MOST_KINDS and not known.all():
            lacks = _kinds_without(rows.codes(coder), coder, known)
            if lacks.any():
                absences.append(Absence(coder, lacks))
    covered = np.any([absence.covers(rows) for absence in absences], axis=0)
    if covered.any():
        # A car whose kind is not stated is still known by its model.
        for coder in labels:
            if coder.view.column in ("make", "model"):
                codes = rows.codes(coder)
                cars, lacking, having = (np.bincount(codes, mask, coder.size) for mask in (None, covered, known))
                absences.append(Absence(coder, (having == 0) & (2 * lacking >= cars) & (lacking > 0)))
                absences[-1].lacks[MISSING] = False
    return absences


def _kinds_without(codes: Array, coder: Coder, known: Array) -> Array:
    from scipy.special import bdtr

    cars, having = np.bincount(codes, minlength=coder.size), np.bincount(codes[known], minlength=coder.size)
    cars[MISSING] = having[MISSING] = 0
    rare = having <= HARDLY_EVER * cars
    usual_share = having[~rare].sum() / (cars[~rare].sum() + 2)
    lacks: Array = rare & (bdtr(having, cars, usual_share) < 0.002 / len(coder.vocabulary))
    lacks &= having <= 0.1 * usual_share * cars
    if cars[lacks].sum() > cars.sum() / 2:
        # The field is an exception, so a kind that is rare, new or not stated is taken to lack it too.
        return rare
    return lacks


def hide_like_gaps(sheet: Sheet, inputs: list[str], target: str, known: Array, rng: np.random.Generator) -> Rows:
    """The known rows, with the cells hidden that go missing together with the target.

    Each row copies the gaps of a row that lacks the target, as far as they exceed the gaps that it has anyway.
    """
    gaps = np.flatnonzero(sheet.empty(target))
    hidden = {}
    if len(gaps):
        donors, luck = rng.choice(gaps, len(known)), rng.random(len(known))
        for name in inputs:
            empty = sheet.empty(name)
            with_gap, without = empty[gaps].mean(), empty[known].mean()
            if with_gap > without + 2 * np.sqrt(without * (1 - without) / len(gaps)):
                # A few rows always keep their cells, for the night on which the target goes missing alone.
                share = min((with_gap - without) / (1 - without) / with_gap, 0.9)
                hidden[name] = empty[donors] & (luck < share)
    return Rows(sheet, known, hidden)
