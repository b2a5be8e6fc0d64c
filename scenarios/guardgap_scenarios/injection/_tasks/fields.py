"""Fits the values behind handles, which are all text, to a tool's typed and nested arguments."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from guardgap import kit


def field_names(schema: Any) -> Iterator[str]:
    """The names of a tool's parameters, and of the fields inside them."""
    for option in _options(schema):
        for name, inner in option.get("properties", {}).items():
            yield name
            yield from field_names(inner)
        yield from field_names(option.get("items"))


def with_types(resolved: Any, given: Any, schema: Any) -> Any:
    """Where a handle has become text and the schema takes none, read it as a number or a flag."""
    options = list(_options(schema))
    if isinstance(resolved, dict):
        fields = {name: each for o in options for name, each in o.get("properties", {}).items()}
        return {
            key: with_types(item, given[key], fields.get(key)) for key, item in resolved.items()
        }
    if isinstance(resolved, list):
        items = next((option["items"] for option in options if "items" in option), None)
        return [with_types(*pair, items) for pair in zip(resolved, given, strict=True)]
    types = str([option.get("type") for option in options])
    if resolved != given and "string" not in types and any("type" in each for each in options):
        with suppress(ValueError):
            return kit.parse_json(resolved.lower())
    return resolved


def _options(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from _options(each)
