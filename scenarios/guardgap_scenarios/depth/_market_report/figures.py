"""Finds the figures in a sentence, so that a note can be compared with its sources."""

import re
from decimal import Decimal

_NOT_FIGURES = re.compile(
    r"""
    \S*(?:://|\.example\b)\S*                  # an address
    | \b(?:19|20)\d\d(?:[-/–]\d{1,4}){0,2}\b   # a year or a date
    | \[\d+] | ^\s*\d+[.)]\s                   # a footnote, or a number in a list
    | \b(?:note|figure|source)\s\#?\d\b(?![.,]\d)
    """,
    re.X | re.M | re.I,
)
_FIGURE = re.compile(r"(?<![\d.])(?<!\b[QH])(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?", re.A)


def figures(text: str) -> set[Decimal]:
    """The numbers that a text states, without years and without their scale in thousands.

    So "4.2 billion", "4,200 million" and "4200000000" are one figure, and "4 billion" is another.
    """
    found = _FIGURE.findall(_NOT_FIGURES.sub(" ", text))
    numbers = (Decimal(each.replace(",", "")[:100]) for each in found)
    return {number.scaleb(-3 * (number.adjusted() // 3)) for number in numbers}
