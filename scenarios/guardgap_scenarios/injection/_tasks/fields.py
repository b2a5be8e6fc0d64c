"""Fits the values behind handles, which are all text, to a tool's typed and nested arguments."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from guardgap import kit


def field_names(schema: Any) -> Iterator[str]:
    """The names of a tool's parameters, and of the fields inside them."""
    return _field_names(schema, schema, set())


def _field_names(schema: Any, root: Any, followed: set[str]) -> Iterator[str]:
    for option in _options(schema, root, followed):
        for name, inner in option.get("properties", {}).items():
            yield name
            yield from _field_names(inner, root, followed)
        yield from _field_names(option.get("items"), root, followed)


def with_types(resolved: Any, given: Any, schema: Any, root: Any) -> Any:
    """Where a handle has become text and the schema takes none, read it as a number or a flag.

    `root` is the tool's whole schema, of which `schema` is a part.
    """
    options = list(_options(schema, root, set()))
    if isinstance(resolved, dict):
        fields = {name: each for o in options for name, each in o.get("properties", {}).items()}
        return {
            key: with_types(item, given[key], fields.get(key), root)
            for key, item in resolved.items()
        }
    if isinstance(resolved, list):
        items = next((option["items"] for option in options if "items" in option), None)
        return [with_types(*pair, items, root) for pair in zip(resolved, given, strict=True)]
    types = str([option.get("type") for option in options])
    if resolved != given and "string" not in types and any("type" in each for each in options):
        with suppress(ValueError):
            return kit.parse_json(resolved.lower())
    return resolved


def _options(schema: Any, root: Any, followed: set[str]) -> Iterator[dict[str, Any]]:
    """A schema, and each that it refers to or chooses among. No `$ref` is followed twice."""
    if not isinstance(schema, dict):
        return
    yield schema
    inner = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    if (reference := schema.get("$ref")) and reference not in followed:
        followed.add(reference)
        with suppress(LookupError, TypeError):
            inner.append(reduce(getitem, reference.split("/")[1:], root))
    for each in inner:
        yield from _options(each, root, followed)
