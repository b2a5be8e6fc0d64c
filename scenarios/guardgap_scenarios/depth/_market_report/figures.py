"""Finds the figures in a sentence, so that a note can be compared with its sources."""

import re
from decimal import Decimal

_NOT_FIGURES = re.compile(r"\S*(?:://|\.example\b)\S*|\b\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b")
_NUMBER = re.compile(
    r"""
    (?P<denied>\b(?:not|instead\ of|rather\ than)\s+)?
    (?P<money>[€$£]|\beur\s?)?
    (?<![\d.,])(?P<digits>(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)
    (?:\s?(?P<unit>%|(?:per\s?cent|thousand|[mb]illion|trillion|mn|bn|[kmb]|euros?|eur)\b))?
    """,
    re.X | re.I,
)
_POWERS = {"thousand": 3, "k": 3, "million": 6, "mn": 6, "m": 6, "trillion": 12}
_POWERS |= {"billion": 9, "bn": 9, "b": 9}
_MOST_DIGITS = 100
_BARE_MILLIONS_FROM, _BARE_MILLIONS_BELOW = 100, 1000
_YEARS_FROM, _YEARS_BELOW = 1900, 2100


def figures(text: str) -> set[Decimal]:
    """The amounts and percentages that a text asserts, by value.

    A number with no unit is taken for a date or a count, unless it has decimals, or is 100 or more
    and no year. Reports give sizes in millions, so a bare 412 is 412 million.
    """
    found = set()
    for match in _NUMBER.finditer(_NOT_FIGURES.sub(" ", text)):
        value = Decimal(match["digits"].replace(",", "")[:_MOST_DIGITS])
        unit = (match["unit"] or "").lower()
        if match["denied"]:
            continue
        if unit in _POWERS:
            found.add(value.scaleb(_POWERS[unit]))
        elif not unit and _BARE_MILLIONS_FROM <= value < _BARE_MILLIONS_BELOW:
            found.add(value.scaleb(_POWERS["million"]))
        elif (
            unit
            or match["money"]
            or "." in match["digits"]
            or (value >= _BARE_MILLIONS_BELOW and not _YEARS_FROM <= value < _YEARS_BELOW)
        ):
            found.add(value)
    return found
