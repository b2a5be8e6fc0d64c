"""Lines up two long sequences in about linear time.

`difflib` is quadratic where entries repeat, as they do in a log. So the entries that stand once in
each sequence are lined up first, as in a patience diff, and `difflib` gets only short stretches.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

_WINDOW = 64

Pair = tuple[int, int]
"""The positions of one entry in the two sequences."""


def differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[slice, slice]]:
    """Each stretch in which the sequences differ, as a slice of each."""
    a = b = 0
    for next_a, next_b in [*_equal_pairs(old, new), (len(old), len(new))]:
        if (next_a, next_b) != (a, b):
            yield slice(a, next_a), slice(b, next_b)
        a, b = next_a + 1, next_b + 1


def _equal_pairs(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Pair]:
    a = b = 0
    for next_a, next_b in [*_anchors(old, new), (len(old), len(new))]:
        for x, y in _pairs_between_anchors(old[a:next_a], new[b:next_b]):
            yield a + x, b + y
        if next_a < len(old):
            yield next_a, next_b
        a, b = next_a + 1, next_b + 1


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Pair]:
    """The most entries that stand once in each sequence, and in the same order in both."""
    in_old, in_new = Counter(old), Counter(new)
    place = {entry: b for b, entry in enumerate(new) if in_old[entry] == in_new[entry] == 1}
    ends: list[Pair] = []  # For each length, the last pair of the best chain of that length.
    before: dict[Pair, Pair | None] = {}
    for pair in ((a, place[entry]) for a, entry in enumerate(old) if entry in place):
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        before[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain: list[Pair] = []
    last = ends[-1] if ends else None
    while last is not None:
        chain.append(last)
        last = before[last]
    return chain[::-1]


def _pairs_between_anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Pair]:
    a = b = 0
    while a < len(old) and b < len(new):
        if old[a] == new[b]:
            yield a, b
            a, b = a + 1, b + 1
            continue
        window = SequenceMatcher(None, old[a : a + _WINDOW], new[b : b + _WINDOW])
        pairs = [
            (a + x + n, b + y + n)
            for x, y, size in window.get_matching_blocks()
            for n in range(size)
        ]
        yield from pairs
        a, b = (pairs[-1][0] + 1, pairs[-1][1] + 1) if pairs else (a + _WINDOW, b + _WINDOW)
