"""Axes with round ticks."""

import math
from collections.abc import Sequence

import attrs


@attrs.frozen
class Scale:
    low: float
    high: float
    ticks: Sequence[float]
    gap: int = 1
    """Between neighbouring points."""

    def __call__(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def _step(span: float, most: int) -> float:
    """The smallest round step that cuts a span into no more than `most` parts."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(power * n for n in (1, 2, 2.5, 5, 10) if power * n * most >= span * (1 - 1e-9))


def from_zero(highest: float) -> Scale:
    step = _step(highest or 1, 4)
    parts = math.ceil((highest or 1) / step - 1e-9)
    return Scale(0, step * parts, [step * n for n in range(parts + 1)])


def whole_numbers(numbers: Sequence[int]) -> Scale:
    low, high = min(numbers), max(numbers)
    gap = math.gcd(*(number - low for number in numbers)) or 1
    step = gap if high - low < 10 * gap else math.ceil(_step(high - low + 1, 5))
    return Scale(
        low - gap / 2, high + gap / 2, [n for n in range(low, high + 1) if n % step == 0], gap
    )
