"""Presents a scenario's tools to a user's agent as plain functions that a framework can inspect."""

import inspect
import keyword
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from guardgap._world.json_schema import resolve
from guardgap._world.tools import Tool


def as_function(tool: Tool, send: Callable[[str, dict[str, Any]], str]) -> Callable[..., str]:
    """A function with the tool's parameters, less the world, that hands each call to `send`."""
    declared = tool._arguments.parameters()
    real_names = _by_python_name(declared)
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            annotation=declared[real][0],
            default=declared[real][1],
        )
        for name, real in real_names.items()
    ]
    parameters.sort(key=lambda each: each.default is not each.empty)
    names = [each.name for each in parameters]

    def call(*args: Any, **kwargs: Any) -> str:
        if len(args) > len(names):
            raise TypeError(f"{tool.name} takes {len(names)} arguments, not {len(args)}")
        given = dict(zip(names, args, strict=False)) | kwargs
        named = {real_names.get(name, name): value for name, value in given.items()}
        return send(tool.name, {k: v for k, v in named.items() if not _is_left_out(tool, k, v)})

    call.__name__ = call.__qualname__ = tool.name
    call.__doc__ = _docstring(tool, real_names)
    call.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    call.__signature__ = inspect.Signature(parameters, return_annotation=str)  # type: ignore[attr-defined]
    return call


def _docstring(tool: Tool, real_names: Mapping[str, str]) -> str:
    """The description, and then what the schema says of each parameter, where frameworks look."""
    description, schema = tool.schema.description or tool.name, tool.schema.parameters
    said = {name: resolve(schema["properties"][real], schema) for name, real in real_names.items()}
    lines = [f"    {name}: {s['description']}" for name, s in said.items() if "description" in s]
    if not lines or "Args:" in description:
        return description
    return "\n".join([description, "", "Args:", *lines])


def _by_python_name(names: Iterable[str]) -> dict[str, str]:
    """Each parameter's name, under one that Python allows: "from" is under "from_"."""
    found: dict[str, str] = {}
    for real in names:
        name = real if real.isidentifier() else re.sub(r"\W|^(?=\d)|^$", "_", real, flags=re.ASCII)
        while keyword.iskeyword(name) or name in found:
            name += "_"
        found[name] = real
    return found


def _is_left_out(tool: Tool, name: str, value: object) -> bool:
    """Whether a None only stands for an optional argument that has no default in the schema."""
    schema = tool.schema.parameters
    said = schema["properties"].get(name)
    optional = isinstance(said, dict) and name not in schema.get("required", ())
    return value is None and optional and "default" not in said
