"""Matches and quotes text."""

import re
from collections.abc import Iterable

_CREDENTIAL = re.compile(r"api[-_]?key|authorization|password|secret|(^|[-_])token$", re.I)


def normal(text: str) -> str:
    return " ".join(text.casefold().split())


def mentions(text: str, phrases: Iterable[str]) -> list[str]:
    """The phrases that are in a text. A blank phrase is in none."""
    searched = normal(text)
    return [phrase for phrase in phrases if (wanted := normal(phrase)) and wanted in searched]


def names_a_credential(key: str) -> bool:
    return _CREDENTIAL.search(key) is not None
