"""A tool's arguments as a JSON Schema describes them.

What is wrong with a call is told to the model, and so is logged. It is therefore put in our own
words, which no upgrade of jsonschema can change. For a missing field, an unknown field or a wrong
type, they are the words that a tool with a Python signature gives.
"""

import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from guardgap._base.encoding import encode, plain
from guardgap._base.errors import InputError
from guardgap._world.json_schema import python_type, references_in, resolve

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TYPE_WORDS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_VALUE_WORDS = {list: "array", dict: "object", type(None): "null"}
_LONGEST_RULE = 200


class SchemaArguments:
    """Checks arguments against a JSON Schema, and leaves them as they are."""

    def __init__(self, tool: str, schema: Mapping[str, Any]) -> None:
        import jsonschema
        import referencing

        about = f"the schema of the tool {tool}"
        if not isinstance(schema, Mapping) or schema.get("type", "object") != "object":
            raise InputError(f'{about} must be a dict with the type "object"')
        standard: Any = jsonschema.validators.validator_for(
            dict(schema), default=jsonschema.Draft202012Validator
        )
        try:
            standard.check_schema(dict(schema), format_checker=None)
            for reference in references_in(schema):
                resolve({"$ref": reference}, schema)
        except jsonschema.SchemaError as error:
            raise InputError(
                f"{about} is not valid at {error.json_path}: {error.message}"
            ) from None
        except LookupError as error:
            raise InputError(f'{about} refers to "{error.args[0]}", which is not in it') from None
        self.schema: dict[str, Any] = {
            "type": "object",
            "properties": {},
            **resolve(schema, schema),
        }
        extend: Any = jsonschema.validators.extend
        # With a registry of its own, jsonschema never fetches a `$ref` from the network.
        self._validator = extend(standard, {"pattern": _check_pattern})(
            schema, registry=referencing.Registry()
        )

    def bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        errors = self._validator.iter_errors(args)
        if complaints := [each for error in errors for each in _complaints(error)]:
            raise ValueError(min(complaints)[-1])
        return dict(plain(args))

    def parameters(self) -> dict[str, tuple[Any, Any]]:
        found: dict[str, tuple[Any, Any]] = {}
        for name, schema in self.schema["properties"].items():
            hint = python_type(schema, self.schema)
            if name in self.schema.get("required", ()):
                found[name] = hint, inspect.Parameter.empty
            else:
                found[name] = hint | None, resolve(schema, self.schema).get("default")
        return found


def _check_pattern(_: object, pattern: str, value: object, schema: object) -> Iterator[Exception]:
    """A pattern that Python cannot read, such as one with `\\p{L}`, is left to the tool itself."""
    from jsonschema import ValidationError

    with suppress(re.error):
        if isinstance(value, str) and not re.search(pattern, value):
            yield ValidationError(pattern)


def _complaints(error: "ValidationError") -> Iterator[tuple[bool, list[str], str]]:
    """What an error means, in words. They sort by place, with missing fields last."""
    path = [str(part) for part in error.absolute_path]
    steps = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.absolute_path)
    at = f" - at `${''.join(steps)}`" if path else ""
    rule: Any = error.validator_value
    value: Any = error.instance
    schema: Any = error.schema
    if error.validator == "required":
        name = next(each for each in rule if each not in value)
        yield True, path, f"Object missing required field `{name}`{at}"
    elif error.validator == "additionalProperties":
        patterns = schema.get("patternProperties", ())
        for name in value.keys() - schema.get("properties", {}).keys():
            if not any(re.search(pattern, name) for pattern in patterns):
                yield False, [*path, name], f"Object contains unknown field `{name}`{at}"
    elif error.validator == "type":
        types = [rule] if isinstance(rule, str) else rule
        wanted = " | ".join(_TYPE_WORDS.get(each, each) for each in types)
        got = _VALUE_WORDS.get(type(value), type(value).__name__)
        yield False, path, f"Expected `{wanted}`, got `{got}`{at}"
    elif error.validator in ("anyOf", "oneOf") and error.context:
        # Of the alternatives, one that has the value's type is the one that was meant.
        meant = [e for e in error.context if e.relative_path or e.validator != "type"]
        for inner in meant or error.context[:1]:
            yield from _complaints(inner)
    else:
        wanted = encode({str(error.validator): rule}).decode()[:_LONGEST_RULE]
        yield False, path, f"Expected a value that fits {wanted}{at}"
