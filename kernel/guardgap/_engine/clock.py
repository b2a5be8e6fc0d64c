"""Simulated time, which is a whole number of microseconds."""

from collections.abc import Generator
from typing import Annotated, Any, TypeVar

import simpy
from msgspec import Meta

Milliseconds = Annotated[float, Meta(ge=0, le=1e9)]
"""A setting that is a length of time."""

T = TypeVar("T")

Process = Generator[simpy.Event, Any, T]
"""An actor's behaviour: a generator of the SimPy events that it waits for."""


def microseconds(milliseconds: float) -> int:
    return round(milliseconds * 1000)
