"""Spares the garbage collector work that would find nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 50_000


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Collect garbage less often, in a `with` block or in a decorated function.

    Use this for work that keeps most of what it allocates, such as reading many logs. Each full
    collection walks over all of that, so the time would grow faster than the number of logs.
    """
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], _ALLOCATIONS_PER_COLLECTION), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
