"""Whether a batch comes from a broken feed, and must be held back from the models.

A changed mix of cars and a moved market are to be learned, and a false hold stops good data until someone looks. So
no amount of drift holds a batch. It is held only where a particular fault explains it: two swapped columns, a column
that can no longer be read, or prices or odometers in another scale.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from carwash.columns import Catalogue
from carwash.drift.evidence import FEWEST_IN_HISTORY, Estimate, Evidence, much_of
from carwash.drift.profiles import Profile
from carwash.drift.scales import odometer_scale, price_scale
from carwash.drift.swaps import swapped

if TYPE_CHECKING:
    from carwash.parsing import Parsed


def screen(
    batch: "Parsed", columns: Catalogue, profiles: Mapping[str, Profile], estimate: Estimate | None = None
) -> str | None:
    """The reason to hold a batch, or None. `estimate` gives a frame's `estimate`, `low` and `high`, row for row."""
    known = {
        name: past
        for name, past in profiles.items()
        if name in columns and columns[name].kind == past.kind and past.known >= FEWEST_IN_HISTORY
    }
    evidence = Evidence(batch, columns, known, estimate)
    # A swap also looks like another scale or like unreadable cells, so it is looked for first.
    return swapped(evidence) or price_scale(evidence) or odometer_scale(evidence) or _unreadable(evidence)


def _unreadable(evidence: Evidence) -> str | None:
    for name in evidence.profiles:
        faults = evidence.faults(name)
        refused = faults[faults["kind"] == "invalid"]
        if refused.empty:
            continue
        is_refused = evidence.cells(name).index.isin(refused["row"])
        if is_refused.mean() >= 0.8 and much_of(is_refused):
            example = refused["raw_value"].iloc[0][:40]
            return (
                f"The column {name} can no longer be read: {is_refused.mean():.0%} of its cells, such as “{example}”."
            )
    return None
