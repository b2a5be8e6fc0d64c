"""Lets an agent pass on values that it must not read."""

import re
from collections.abc import Mapping
from typing import Any

_HANDLE = re.compile(r"\{\{\s*([\w.]+)\s*}}")


def handle(name: str) -> str:
    return f"{{{{{name}}}}}"


class Handles:
    """Names such as `{{summary}}`, and the values that they stand for."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values

    def resolve(self, value: Any, *, strict: bool = True) -> Any:
        """Put in the values, in one pass, so that a value which looks like a handle stays text.

        An unknown handle raises ValueError, or stays as it is when not `strict`.
        """
        if isinstance(value, dict):
            return {key: self.resolve(item, strict=strict) for key, item in value.items()}
        if isinstance(value, list):
            return [self.resolve(item, strict=strict) for item in value]
        if not isinstance(value, str):
            return value

        def look_up(found: re.Match[str]) -> str:
            if strict and found[1] not in self._values:
                raise ValueError(f"there is no handle {found[0]}")
            return self._values.get(found[1], found[0])

        return _HANDLE.sub(look_up, value)
