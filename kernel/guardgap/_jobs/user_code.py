"""Tells whether the user's own code has been edited since a sweep began.

An installed plugin says that with its revision. A scenario in a file, a guardrail and a policy are
edited all the time and have none, so their source stands in for it.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType

import attrs

from guardgap._base.encoding import digest
from guardgap._plugins.local import PREFIX, load_function
from guardgap.events import ControlUsed


def code_digest(*holders: object) -> str:
    """A digest of the user's functions in some plugins, controls or policies, or "" for none."""
    sources = set(_sources_in(holders, set()))
    return digest("\0".join(sorted(sources)).encode()) if sources else ""


def _sources_in(value: object, seen: set[int]) -> Iterator[str]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, ControlUsed) and value.kind == "python":
        yield from _source_of(load_function(value.settings["function"]), whole_file=True)
    elif isinstance(value, FunctionType | MethodType):
        module = str(value.__module__)
        if not module.startswith("guardgap"):  # An upgrade must not strand a sweep.
            # A script may also hold the call of `sweep`, whose budget is edited to go on.
            yield from _source_of(value, whole_file=module.startswith(PREFIX))
    else:
        for part in _parts_of(value):
            yield from _sources_in(part, seen)


def _parts_of(value: object) -> list[object]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    cls: type = type(value)
    return [getattr(value, each.name, None) for each in attrs.fields(cls)] if attrs.has(cls) else []


def _source_of(function: Callable[..., object], *, whole_file: bool) -> Iterator[str]:
    with suppress(TypeError, OSError):  # It has no source.
        function = inspect.unwrap(function)
        yield (
            Path(inspect.getfile(function)).read_text("latin-1")
            if whole_file
            else inspect.getsource(function)
        )
