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


def figures(text: str) -> set[Decimal]:
    """The amounts and percentages that a text asserts, by value.

    A number with no unit is taken for a date or a count, unless it has decimals, or is 100 or more
    and no year. Reports give sizes in millions, so a bare 412 is 412 million.
    """
    found = set()
    for match in _NUMBER.finditer(_NOT_FIGURES.sub(" ", text)):
        value = Decimal(match["digits"].replace(",", "")[:100])
        unit = (match["unit"] or "").lower()
        if match["denied"]:
            continue
        if unit in _POWERS:
            found.add(value.scaleb(_POWERS[unit]))
        elif not unit and 100 <= value < 1000:
            found.add(value.scaleb(6))
        elif (
            unit
            or match["money"]
            or "." in match["digits"]
            or (value >= 1000 and not 1900 <= value < 2100)
        ):
            found.add(value)
    return found
