"""The controls that are drilled when the user gives none."""

from functools import cache
from pathlib import Path

from guardgap import kit
from guardgap.events import ControlUsed

REFERENCE = Path(__file__).with_name("reference.toml")
"""The path of the built-in controls file, which `guardgap reference-controls` prints."""


@cache
def reference_controls() -> list[ControlUsed]:
    return kit.load_controls(REFERENCE)
