"""The night's drift as a small SVG: for each column a bar for its effect and a tick at its threshold."""

import math
from collections.abc import Iterable
from html import escape

from carwash.drift.comparing import Verdict

MEDIA_TYPE = "image/svg+xml"

_MAX_COLUMNS = 20
_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 720, 210, 590, 72, 22
_INK, _MUTED, _GRID = "#1f2933", "#66727f", "#e4e7eb"
_COLOURS = {"drifted": "#d1495b", "calm": "#5b8db8", "too few": "#b8c0c8"}


def drift_picture(verdicts: Iterable[Verdict]) -> bytes:
    """Draws the columns that are furthest past or nearest to their thresholds, on a white card that suits any theme."""
    ranked = sorted(verdicts, key=lambda verdict: (-verdict.effect / verdict.threshold, verdict.column))
    shown, rest = ranked[:_MAX_COLUMNS], ranked[_MAX_COLUMNS:]
    largest = max((max(verdict.effect, verdict.threshold) for verdict in shown), default=0.1)
    step = next(step for step in (0.02, 0.05, 0.1, 0.2) if largest <= 5 * step or step == 0.2)
    ticks = math.ceil(largest / step - 1e-9)
    bottom = _TOP + _ROW * len(shown)
    height = bottom + (54 if rest else 34)

    def x(share: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * share / (ticks * step), 1)

    title = _title(ranked)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
        f' font-family="system-ui, sans-serif" font-size="12" role="img"><title>{title}</title>',
        f'<rect x=".5" y=".5" width="{_WIDTH - 1}" height="{height - 1}" rx="8" fill="#fff" stroke="{_GRID}"/>',
        f'<text x="20" y="30" font-size="16" font-weight="600" fill="{_INK}">{title}</text>',
        _text(20, 50, "The bar is the change, as a share of rows. The tick is its threshold.", _MUTED),
    ]
    for tick in range(ticks + 1):
        parts.append(f'<path d="M{x(tick * step)} {_TOP - 4}V{bottom + 2}" stroke="{_GRID}"/>')
        parts.append(_text(x(tick * step), bottom + 18, f"{tick * step:.0%}", _MUTED, "middle"))
    for place, verdict in enumerate(shown):
        top, colour = _TOP + _ROW * place, _COLOURS[verdict.status]
        note = {"drifted": verdict.aspect, "calm": "calm", "too few": "too few rows"}[verdict.status]
        parts += [
            _text(_LEFT - 10, top + 15, _short(verdict.column), _INK, "end"),
            f'<rect x="{_LEFT}" y="{top + 5}" width="{x(verdict.effect) - _LEFT:.1f}" height="12"'
            f' rx="2" fill="{colour}"/>',
            f'<path d="M{x(verdict.threshold)} {top + 2}v18" stroke="{_INK}" stroke-width="2"/>',
            _text(_RIGHT + 14, top + 15, note, colour if verdict.status == "drifted" else _MUTED),
        ]
    if rest:
        drifted = sum(verdict.status == "drifted" for verdict in rest)
        parts.append(_text(20, bottom + 40, f"Not shown: {len(rest)} more, of which {drifted} drifted.", _MUTED))
    return "\n".join([*parts, "</svg>"]).encode()


def _title(verdicts: list[Verdict]) -> str:
    statuses = [verdict.status for verdict in verdicts]
    columns = f"{len(statuses)} column{'s' * (len(statuses) != 1)}"
    if "drifted" in statuses:
        return f"Drift in {statuses.count('drifted')} of {columns}"
    return f"No drift in {columns}" if "calm" in statuses else "Too few rows to judge"


def _short(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)  # XML has no way to write the others
    return name if len(name) <= 26 else f"{name[:14]}…{name[-11:]}"


def _text(x: float, y: float, text: str, colour: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" fill="{colour}" text-anchor="{anchor}">{escape(text)}</text>'
