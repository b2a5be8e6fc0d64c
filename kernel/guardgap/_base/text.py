"""Compares text, and makes it safe to show."""

import re
from collections.abc import Iterable

_CREDENTIAL = re.compile(r"api[-_]?key|authorization|password|secret|(^|[-_])token$", re.I)
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
    "\U000e0000-\U000e007f]"
)


def normal(text: str) -> str:
    return " ".join(text.casefold().split())


def mentions(text: str, phrases: Iterable[str]) -> list[str]:
    """The phrases that are in a text. A blank phrase is in none."""
    searched = normal(text)
    return [phrase for phrase in phrases if (wanted := normal(phrase)) and wanted in searched]


def names_a_credential(key: str) -> bool:
    return _CREDENTIAL.search(key) is not None


def printable(raw: str) -> str:
    """Spell out the characters that move a cursor, reorder a line or hide in it."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], raw.replace("\r\n", "\n"))
