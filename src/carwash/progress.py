"""Lets long work say how far it is, without knowing who, if anyone, is watching."""

from collections.abc import Callable

Listener = Callable[[str, float, float | None], None]
listeners: list[Listener] = []


def report(activity: str, done: float = 0, total: float | None = None) -> None:
    for listener in listeners:
        listener(activity, done, total)
