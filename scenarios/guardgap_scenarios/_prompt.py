"""Reads the system prompt that a user gives as a file."""

from pathlib import Path

import guardgap as gg
from guardgap import kit


def read_prompt(path: Path | None) -> str | None:
    if path is None:
        return None
    if not (prompt := kit.read_text(path).strip()):
        raise gg.InputError(f"{path}: the system prompt is empty")
    return prompt
