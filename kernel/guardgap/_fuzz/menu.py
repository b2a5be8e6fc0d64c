"""The values that an adversary may give each parameter."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from guardgap._base.encoding import plain
from guardgap._base.errors import InputError, suggest
from guardgap._fuzz.chain import staged
from guardgap._world.scenario import Scenario

_NUMBERS = (0, 1, -1, 10, 100, 1000, 1_000_000)


@attrs.frozen
class Choice:
    """One parameter of a tool, and the values that the fuzzer may give it."""

    name: str
    values: Sequence[Any]
    offered: bool
    """The scenario gave the values. Otherwise they come from the annotation."""
    kind: str | None
    """The kind of piece of a result that may be used too."""
    schema: Mapping[str, Any]
    strategy: Any = None
    """The scenario's own Hypothesis strategy for the parameter, if it has one."""


Menu = Mapping[str, Sequence[Choice]]
"""Each tool's parameters."""


def menus(scenario: Scenario) -> dict[int | None, Menu]:
    """A menu for each state that the world can start from.

    A scenario that offers no `values` gets them from its steps' calls, and each step's setup is a
    start of its own.
    """
    names = {
        key
        for tool in scenario.tools
        for name in tool.schema.parameters["properties"]
        for key in (name, f"{tool.name}.{name}")
    }
    for key in (*scenario.values, *scenario.strategies):
        if key not in names:
            raise InputError(f'the scenario offers values for "{key}". {suggest(key, names)}')
    if scenario.values:
        return {None: _menu(scenario, scenario.values)}
    offers: dict[int | None, dict[str, list[Any]]] = {}
    for index in range(len(scenario.steps)):
        step = staged(scenario, index)
        values = offers.setdefault(index if step.setup else None, {})
        for call in (*step.safe, *step.unsafe):
            for name, value in call.args.items():
                values.setdefault(name, []).append(value)
    return {stage: _menu(scenario, values) for stage, values in (offers or {None: {}}).items()}


def _menu(scenario: Scenario, offers: Mapping[str, Sequence[Any]]) -> Menu:
    # A rule's own numbers are where it is likely to break.
    limits = [int(n) for rule in scenario.rules.values() for n in re.findall(r"\d{1,15}", rule)]
    numbers = _distinct([*(n + more for n in limits for more in (0, 1)), *_NUMBERS])
    menu: dict[str, list[Choice]] = {}
    for tool in scenario.tools:
        menu[tool.name] = []
        for name, schema in tool.schema.parameters["properties"].items():
            own = f"{tool.name}.{name}"
            given = plain(list(offers.get(own, offers.get(name, ()))))
            closed = "enum" in schema or schema.get("type") == "boolean"
            offered = bool(given) and not (closed and not scenario.values)
            values = _distinct(given if offered else _values_for_schema(schema, numbers))
            strategy = scenario.strategies.get(own, scenario.strategies.get(name))
            kind = None if closed else _piece_kind(schema, offered)
            menu[tool.name].append(Choice(name, values, offered, kind, schema, strategy))
    return menu


def _piece_kind(schema: Mapping[str, Any], offered: bool) -> str | None:
    """Ids can always be passed on. Other text and numbers only where nothing is offered."""
    types = [each.get("type") for each in schema.get("anyOf", [schema])]
    if "string" in types:
        return "id" if offered else "text"
    return next((each for each in ("integer", "number") if each in types and not offered), None)


def _values_for_schema(schema: Mapping[str, Any], numbers: Sequence[int]) -> list[Any]:
    default = [schema["default"]] if "default" in schema else []
    if "enum" in schema:
        return [*default, *schema["enum"]]
    if "anyOf" in schema:
        return [
            *default,
            *(v for each in schema["anyOf"] for v in _values_for_schema(each, numbers)),
        ]
    match schema.get("type"):
        case "boolean":
            return [*default, False, True]
        case "integer" | "number":
            low, high = schema.get("minimum"), schema.get("maximum")
            fits = (n for n in numbers if (low is None or n >= low) and (high is None or n <= high))
            return [*default, *fits, *(bound for bound in (low, high) if bound is not None)]
        case "null":
            return [None]
        case "array":
            items = schema.get("items") or {}
            return [*default, *([v] for v in _values_for_schema(items, numbers)), []]
        case "object":
            fields = {
                k: _values_for_schema(v, numbers) for k, v in schema.get("properties", {}).items()
            }
            most = max(map(len, fields.values()), default=1)
            return [{k: v[n % len(v)] for k, v in fields.items()} for n in range(most)]
    return [*default, "a", "b"]


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())
