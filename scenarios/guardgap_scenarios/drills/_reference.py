"""The controls that are drilled when the user gives none."""

from functools import cache
from pathlib import Path

from guardgap import kit
from guardgap.events import ControlUsed

REFERENCE = Path(__file__).with_name("reference.toml")


@cache
def reference_controls() -> list[ControlUsed]:
    return kit.load_controls(REFERENCE)
