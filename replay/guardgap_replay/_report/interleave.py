"""An order in which to take some of many things, so that no group of them is missed."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, zip_longest
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def interleave(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each group, then the second of each, and so on, with no repeats."""
    taken = dict.fromkeys(chain.from_iterable(zip_longest(*groups)))
    return (each for each in taken if each is not None)
