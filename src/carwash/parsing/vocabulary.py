"""The word lists beside this file, and the folding that makes spellings of one word equal."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Any

_WITHOUT_DECOMPOSITION = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "º": "o"})
_LATIN_ACCENTS = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")


@cache
def load(name: str) -> dict[str, Any]:
    """One of the TOML files."""
    return tomllib.loads(files("carwash.parsing").joinpath(f"{name}.toml").read_text(encoding="utf-8"))


def entries(listed: str) -> list[str]:
    """The items of a comma-separated list."""
    return [entry.strip() for entry in listed.split(",") if entry.strip()]


def fold(text: str) -> str:
    """Lower case, without the accents of Latin letters."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text).casefold().translate(_WITHOUT_DECOMPOSITION)
    return unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", decomposed))


def squeeze(text: str) -> str:
    """Folded letters and digits only, so that `Mercedes-Benz` and `mercedes_benz` are equal."""
    return re.sub(r"[\W_]+", "", fold(text))


def folded(listed: str) -> frozenset[str]:
    return frozenset(map(fold, entries(listed)))


def factors(table: str) -> dict[str, float]:
    """The words in a table of values.toml, each with the number that it stands for."""
    return {word: float(size) for size, words in load("values")[table].items() for word in folded(words)}
