"""From a sample of a file to its layout, and from the surveys of a market's files to its catalogue."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import pyarrow as pa

from carwash.columns import ADDED, CORE, Column, Role
from carwash.errors import Ambiguous
from carwash.parsing import conventions, headers, keys
from carwash.parsing.conventions import Conventions
from carwash.parsing.evidence import Evidence, gather
from carwash.parsing.headers import TOPICS
from carwash.parsing.layout import Layout, ParseOptions, Part, Reading
from carwash.parsing.recognition import Recognised, recognise
from carwash.parsing.sample import Sample
from carwash.parsing.units import MONEY, UNITS, currency_meant, dimension_of, unit_spelled
from carwash.parsing.vocabulary import squeeze

_Setting = TypeVar("_Setting")
_POSTGRES_NAMES = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
RESERVED = frozenset((*CORE, *ADDED, *_POSTGRES_NAMES, "observed_at"))
_FEW_ROWS = 100  # below this, precedents know better than the file
_TOPICS_WITH_TWINS = ("odometer", "fuel", "transmission", "engine_size", "power")


@dataclass(frozen=True)
class Survey:
    layout: Layout
    is_listings: bool
    evidence: tuple[Evidence, ...]  # for each of the layout's readings

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Survey":
        evidence = tuple(Evidence(**counts) for counts in stored["evidence"])
        return cls(Layout.from_json(stored["layout"]), stored["is_listings"], evidence)


def survey(
    header: Sequence[str], cells: Sequence[pa.Array], options: ParseOptions, precedents: Sequence[Layout] = ()
) -> Survey:
    """Decide how to read a file from a sample of its rows. `precedents` settle what a few rows cannot."""
    samples = [Sample(position, text, cells[position]) for position, text in enumerate(header)]
    given = _given_names(samples, options)
    if not samples or samples[0].rows >= _FEW_ROWS:
        followed = Recognised()
    else:
        followed = _follow(precedents, [sample for sample in samples if sample.position not in given], given.values())
    given |= {sample.position: name for name, sample in followed.fields.items()}
    found = recognise(samples, given, options.currency_code, followed.derived, trusted=bool(precedents))
    layout = _keys(samples, found)

    style = Conventions(samples, options, found.is_listings)
    readings, evidence = [], []
    for name, sample, part in _columns(samples, found, layout):
        earlier = _earlier(precedents, name, sample)
        reading, counts = _read(name, sample, part, found, style, options, earlier)
        readings.append(reading)
        evidence.append(counts)
    _add_details(readings, evidence, samples)
    if crawled := found.fields.get("observed_at"):
        # `carwash price` has no use for the crawl date, so that it need not be settled.
        order = None if precedents else style.date_order(crawled, None)
        layout = replace(layout, observed_at=Reading("observed_at", crawled.position, date_order=order))
    return Survey(replace(layout, readings=_with_twins(readings, header)), found.is_listings, tuple(evidence))


def _setting(settings: Mapping[str, _Setting], *labels: str) -> _Setting | None:
    """The setting under one of these labels, however either is spelled."""
    loose = {squeeze(key): value for key, value in settings.items() if squeeze(key)}
    exact = (settings[label] for label in labels if label in settings)
    return next(exact, None) or next((loose[key] for key in map(squeeze, labels) if key in loose), None)


def _given_names(samples: Sequence[Sample], options: ParseOptions) -> dict[int, str]:
    given: dict[int, str] = {}
    for sample in sorted(samples, key=lambda each: each.header not in options.fields):
        name = headers.snake_case(_setting(options.fields, sample.header) or "")
        rival = next((samples[position].header for position, taken in given.items() if taken == name), None)
        if name and rival is None:
            given[sample.position] = name
        elif name and rival != sample.header and sample.header in options.fields:
            raise Ambiguous(
                f"Both {rival!r} and {sample.header!r} are set to {name!r}. Keep one under [fields] in carwash.toml."
            )
    return given


def _follow(precedents: Sequence[Layout], samples: Sequence[Sample], taken: Iterable[str]) -> Recognised:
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


def _earlier(precedents: Sequence[Layout], name: str, sample: Sample) -> Reading | None:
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


def _keys(samples: Sequence[Sample], found: Recognised) -> Layout:
    """A layout with the ids and counters. A column that is only called "date" is added to `found`."""
    fields = found.fields
    free = [sample for sample in samples if sample not in fields.values()]
    counters = [sample for sample in free if keys.is_counter(sample, found.is_listings)]
    free = [sample for sample in free if sample not in counters]
    kind = [sample for name in ("make", "model", "year") if (sample := found.source(name))]
    individual = [fields[name] for name in ("odometer", "vin") if name in fields]
    cars = keys.Cars(kind, individual, samples[0].rows if samples else 0)
    has_dates = any("observed_at" in headers.fields_named(sample.header) for sample in samples)
    vin = fields.get("vin")
    vin_identifies = vin is not None and cars.can_identify_by_vin(vin)
    if "listing_id" in fields:
        ids = [fields["listing_id"]]
    elif found.is_listings:
        ids = keys.choose_ids(free, cars, has_dates, has_vins=vin is not None and vin_identifies and vin.vins > 0.5)
    else:
        ids = [each for each in free if keys.is_named_as_id(each, headers.SURE) and len(each.texts) > 0.9 * each.rows][
            :1
        ]
    if found.is_listings and (dated := keys.plain_date(free, fields, ids)):
        fields[dated[0]] = dated[1]
    return Layout(
        header=tuple(sample.header for sample in samples),
        readings=(),
        of_cars=found.is_listings,
        id_positions=tuple(sample.position for sample in ids),
        vin_identifies=vin_identifies,
        placeholders=tuple(
            sorted(
                {text for key in (*ids, *([vin] if vin and vin_identifies else [])) for text in cars.placeholders(key)}
            )
        ),
        counters=tuple(sample.position for sample in counters),
    )


def _columns(samples: Sequence[Sample], found: Recognised, layout: Layout) -> list[tuple[str, Sample, Part]]:
    """Every column of `clean` that the file sends, in the file's order."""
    named = {
        sample.position: name
        for name, sample in found.fields.items()
        if name in CORE or (name in found.given and name not in RESERVED)
    }
    spent = {*layout.id_positions[:1], *layout.counters, *named}
    spent |= {found.fields["observed_at"].position} if "observed_at" in found else set()
    # A column called "model" that was cut into model and trim has no name left, and loses nothing.
    spent |= {
        sample.position for name, (sample, _) in found.derived.items() if name in headers.fields_named(sample.header)
    }
    others = [sample for sample in samples if sample.position not in spent and (sample.filled or sample.header.strip())]
    wishes = {
        sample.position: headers.snake_case(sample.header) or f"column_{sample.position + 1}" for sample in others
    }
    taken = {*RESERVED, *named.values()}
    for sample in sorted(others, key=lambda each: each.header):
        named[sample.position] = unused_name(wishes[sample.position], taken, wishes.values())
        taken.add(named[sample.position])
    columns: list[tuple[str, Sample, Part]] = [(name, samples[position], "whole") for position, name in named.items()]
    columns += [(name, sample, part) for name, (sample, part) in found.derived.items()]
    return sorted(columns, key=lambda column: column[1].position)


def unused_name(wish: str, taken: set[str], wished_by_others: Iterable[str] = ()) -> str:
    if wish not in taken:
        return wish
    avoided = taken.union(wished_by_others)
    numbered = (headers.fit_name(f"{wish}_{number}") for number in range(2, len(avoided) + 3))
    return next(name for name in numbered if name not in avoided)


def subject(name: str, sample: Sample, found: Recognised) -> tuple[str | None, Role]:
    """A column's topic and role."""
    if name in CORE:
        return name if found.is_listings and name in TOPICS else None, CORE[name].role
    if not found.is_listings or sample is found.fields.get("title"):
        return None, "attribute"
    label = name if name in found.given else sample.header
    topic = headers.topic_of(label) or headers.topic_of(_without_number(label))
    role = headers.role_of(label)
    if topic is None and sample.share_in("economy") > 0.5:
        return "consumption", "attribute"
    if topic is None and role == "attribute" and not headers.mentions(label, "attribute"):
        if sample.links > 0.5 or sample.dates > 0.5:
            return None, "advert"
        if sample.share_in(MONEY) > 0.5:
            return None, "money"
    return topic, "advert" if topic == "sale_date" else role


def _read(
    name: str,
    sample: Sample,
    part: Part,
    found: Recognised,
    style: Conventions,
    options: ParseOptions,
    earlier: Reading | None,
) -> tuple[Reading, Evidence]:
    topic, role = subject(name, sample, found)
    given_kind = CORE[name].kind if name in CORE else _setting(options.kinds, name, sample.header)
    evidence = gather(sample, Evidence(name, role, topic, given_kind=given_kind))
    kind = evidence.kind
    reading = Reading(
        name,
        sample.position,
        part,
        topic,
        real_marks=conventions.real_marks(sample, name, topic, role),
        letter_case=conventions.letter_case(sample) if name == "make" else None,
        identifies=role not in ("price", "money")
        and (topic == "registration" or kind != "date")
        and not (role == "advert" and (kind == "id" or headers.mentions(name, "changing") or kind == "number")),
    )
    if kind == "date" or (name == "year" and sample.dates > 0):
        # A year is the same in either order.
        return replace(reading, date_order="dmy" if name == "year" else style.date_order(sample, earlier)), evidence
    if given_kind not in (None, "number") or not (kind == "number" or evidence.amounts):
        return reading, evidence

    unit = style.unit(sample, topic, role, _setting(options.units, sample.header, name))
    unit = unit or (earlier.unit if earlier else None)
    units_column = found.fields.get("odometer_unit" if name == "odometer" else "currency" if name == "price" else "")
    usual = units_column and unit_spelled(units_column.commonest, TOPICS[topic].dimensions)
    reading = replace(
        reading,
        unit=unit or (usual.name if usual else None),
        unit_position=units_column.position if units_column else None,
        decimal_mark=style.decimal_mark(sample, topic, role, unit, earlier, matters=kind == "number"),
    )
    return reading, replace(evidence, unit=usual.name if usual else unit)


def _add_details(readings: list[Reading], evidence: list[Evidence], samples: Sequence[Sample]) -> None:
    """Give the words after a column's numbers a column of their own, so that "2.0 Turbo" loses nothing."""
    for reading, counts in list(zip(readings, evidence, strict=True)):
        if reading.name in CORE or counts.kind != "number" or counts.role == "money":
            continue
        sample = samples[reading.position]
        numbers = sample.numbers(TOPICS[reading.topic].dimensions)
        details = sample.count(numbers.with_detail)
        says_nothing = counts.commonest_remark > 0.9 * counts.filled  # "5 airbags", "6 airbags"
        name = headers.fit_name(f"{reading.name}_detail")
        if details > counts.filled / 100 and not says_nothing and all(other.name != name for other in readings):
            readings.append(replace(reading, name=name, part="detail", identifies=False))
            # Not an attribute, which would be imputed: a car without "Turbo" has none.
            evidence.append(Evidence(name, "advert", given_kind="category"))


def _without_number(header: str) -> str:
    return re.sub(r"(?<=[^\W\d_]{3})[ _.]?[12]$", "", header)


def _with_twins(readings: Sequence[Reading], header: Sequence[str]) -> tuple[Reading, ...]:
    """Pair `mileage` with `mileage2`. Scrapers that meet two kinds of page leave a value in either."""
    whole = [reading for reading in readings if reading.part == "whole"]
    numbered = {_without_number(text): r.name for r in whole if (text := header[r.position]) != _without_number(text)}
    return tuple(
        replace(reading, twin=numbered.get(header[reading.position]))
        if reading.part == "whole" and reading.topic in _TOPICS_WITH_TWINS
        else reading
        for reading in readings
    )


def settle_columns(surveys: Sequence[Survey], options: ParseOptions) -> dict[str, Column]:
    """A market's catalogue. Kinds follow the evidence of all files; a unit or currency stays the first one seen."""
    totals = {name: Evidence(name, column.role, given_kind=column.kind) for name, column in CORE.items()}
    for counts in (counts for each in surveys for counts in each.evidence):
        totals[counts.name] = totals[counts.name] + counts if counts.name in totals else counts
    catalogue = {}
    for name, total in totals.items():
        kind = CORE[name].kind if name in CORE else _setting(options.kinds, name) or total.kind
        unit = total.unit if kind == "number" else None
        if name == "price" and options.currency_code:
            unit = options.currency_code
        if unit in UNITS and dimension_of(unit) == MONEY:
            unit = currency_meant(unit, None if name == "price" else catalogue["price"].unit)
        catalogue[name] = Column(name, kind, total.role, unit)
    return catalogue
