"""What a market's earlier files say about a file that has too few rows to speak for itself."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from carwash.columns import CORE
from carwash.parsing.layout import Layout, Reading
from carwash.parsing.recognition import Recognised
from carwash.parsing.sample import Sample
from carwash.parsing.vocabulary import squeeze


def follow(precedents: Sequence[Layout], samples: Sequence[Sample], taken: Iterable[str]) -> Recognised:
    """The core fields as the newest earlier file with all of these headers had them."""
    by_header = {squeeze(sample.header): sample for sample in samples}
    found, names = Recognised(), set(CORE) - set(taken)
    for layout in (layout for layout in reversed(precedents) if set(by_header) <= set(map(squeeze, layout.header))):
        for reading in layout.readings:
            if reading.name in names and (sample := by_header.get(squeeze(layout.header[reading.position]))):
                if reading.part == "whole":
                    found.fields[reading.name] = sample
                else:
                    found.derived[reading.name] = (sample, reading.part)
        break
    return found


def earlier_reading(precedents: Sequence[Layout], name: str, sample: Sample) -> Reading | None:
    """How earlier files read this header, without what they disagree on."""
    readings = [
        reading
        for layout in precedents
        if (reading := layout.reading(name)) and squeeze(layout.header[reading.position]) == squeeze(sample.header)
    ]
    if not readings:
        return None
    units, orders = {r.unit for r in readings} - {None}, {r.date_order for r in readings} - {None}
    return replace(
        readings[-1],
        unit=units.pop() if len(units) == 1 else None,
        date_order=orders.pop() if len(orders) == 1 else None,
    )
