"""Simulated time, which is a whole number of microseconds."""

from collections.abc import Generator
from typing import Any, TypeVar

import simpy

T = TypeVar("T")

Process = Generator[simpy.Event, Any, T]
"""An actor's behaviour: a generator of the SimPy events that it waits for."""


def microseconds(milliseconds: float) -> int:
    return round(milliseconds * 1000)
