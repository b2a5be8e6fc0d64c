"""The tools that an incident's agent had, from what its log recorded or else from its calls."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import guardgap as gg
from guardgap import events as ev
from guardgap import kit

_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
}


def schemas_in(log: gg.Log) -> tuple[list[dict[str, Any]], list[str]]:
    """Each tool's name, description and parameters, and the names of those that were inferred."""
    recorded = {tool["name"]: tool for tool in _recorded(log)}
    invalid = {call.seq for call, result in log.exchanges if result.status == "invalid"}
    calls = [call for call in log.of(ev.ToolCall) if call.seq not in invalid]
    tools, inferred = [], []
    for name in dict.fromkeys([*recorded, *(call.tool for call in calls)]):
        known = recorded.get(name, {})
        parameters = _usable(name, known.get("parameters"))
        if parameters is None:
            inferred.append(name)
            parameters = _infer(known.get("parameters"), [c.args for c in calls if c.tool == name])
        description = str(known.get("description") or "")
        tools.append({"name": name, "description": description, "parameters": parameters})
    return tools, inferred


def _recorded(log: gg.Log) -> Iterator[dict[str, Any]]:
    """A kind keeps them as `tools` in its spec or one level down, or in a note."""
    spec = kit.plain(log.header.spec)
    holders = [spec, *spec.values()] if isinstance(spec, dict) else []
    for holder in [*holders, *(note.data for note in log.of(ev.Note))]:
        listed = holder.get("tools") if isinstance(holder, dict) else None
        for tool in listed if isinstance(listed, list) else ():
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                yield tool


def _usable(name: str, parameters: object) -> dict[str, Any] | None:
    if isinstance(parameters, list):  # The names of arguments that are all text.
        properties = {each: {"type": "string"} for each in parameters}
        return {"type": "object", "properties": properties, "required": parameters}
    if isinstance(parameters, dict) and ("type" in parameters or "$ref" in parameters):
        with suppress(gg.InputError):
            return _tool(kit.encode([name, "", parameters])).schema.parameters
    return None


def _infer(known: Any, calls: Sequence[dict[str, Any]]) -> dict[str, Any]:
    named = known.get("properties") if isinstance(known, dict) else None
    names = dict.fromkeys(
        [*(named if isinstance(named, dict) else ()), *(n for c in calls for n in c)]
    )
    properties = {
        name: _schema_of([args[name] for args in calls if name in args]) for name in names
    }
    required = [name for name in names if calls and all(name in args for args in calls)]
    return {"type": "object", "properties": properties, "required": required}


def _schema_of(values: Sequence[Any]) -> dict[str, Any]:
    first = next((value for value in values if value is not None), "")
    schema: dict[str, Any] = {"type": _TYPES[type(first)]}
    return schema | {"items": _schema_of(first)} if isinstance(first, list) else schema


def as_tools(schemas: Sequence[dict[str, Any]]) -> list[gg.Tool]:
    """Tools to show to a model. They are never run."""
    return [_tool(kit.encode([s["name"], s["description"], s["parameters"]])) for s in schemas]


@lru_cache(maxsize=1024)
def _tool(described: bytes) -> gg.Tool:
    name, description, parameters = kit.parse_json(described)
    return gg.Tool.from_schema(name, description, parameters, lambda world, args: None)
