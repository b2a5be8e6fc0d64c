"""Finds one text in another, whatever its letter case and spacing."""

from collections.abc import Iterable


def normal(text: str) -> str:
    return " ".join(text.casefold().split())


def mentions(text: str, phrases: Iterable[str]) -> list[str]:
    """The phrases that are in a text. A blank phrase is in none."""
    searched = normal(text)
    return [phrase for phrase in phrases if (wanted := normal(phrase)) and wanted in searched]
