"""A tool's arguments as a JSON Schema describes them.

What is wrong with a call is told to the model, and so is logged. It is therefore put in our own
words, which no upgrade of jsonschema can change. For a missing field, an unknown field or a wrong
type, they are the words that a tool with a Python signature gives.
"""

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from guardgap._base.encoding import encode, plain
from guardgap._base.errors import InputError

if TYPE_CHECKING:
    from jsonschema import ValidationError

_PYTHON_TYPES = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_TYPE_WORDS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_VALUE_WORDS = {list: "array", dict: "object", type(None): "null"}
_LONGEST_RULE = 200


class SchemaArguments:
    """Checks arguments against a JSON Schema, and leaves them as they are."""

    def __init__(self, tool: str, schema: Mapping[str, Any]) -> None:
        import jsonschema
        import referencing

        if schema.get("type", "object") != "object":
            raise InputError(f'the schema of the tool {tool} must have the type "object"')
        self.schema: dict[str, Any] = {"type": "object", "properties": {}, **schema}
        validator = jsonschema.validators.validator_for(
            self.schema, default=jsonschema.Draft202012Validator
        )
        try:
            validator.check_schema(self.schema)
        except jsonschema.SchemaError as error:
            raise InputError(
                f"the schema of the tool {tool} is not valid at {error.json_path}: {error.message}"
            ) from None
        # With a registry of its own, jsonschema never fetches a `$ref` from the network.
        self._validator = validator(self.schema, registry=referencing.Registry())
        self._tool = tool

    def bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        from referencing.exceptions import Unresolvable

        try:
            errors = list(self._validator.iter_errors(args))
        except Unresolvable as error:
            raise InputError(
                f'the schema of the tool {self._tool} refers to "{error.ref}", which is not in it'
            ) from None
        if errors:
            raise ValueError(min(each for error in errors for each in _complaints(error))[-1])
        return dict(plain(args))

    def parameters(self) -> dict[str, tuple[Any, Any]]:
        found: dict[str, tuple[Any, Any]] = {}
        for name, schema in self.schema["properties"].items():
            said = schema if isinstance(schema, dict) else {}
            hint: Any = _PYTHON_TYPES.get(str(said.get("type")), Any)
            if name in self.schema.get("required", ()):
                found[name] = hint, inspect.Parameter.empty
            else:
                found[name] = hint | None, said.get("default")
        return found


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
    else:
        wanted = encode({str(error.validator): rule}).decode()[:_LONGEST_RULE]
        yield False, path, f"Expected a value that fits {wanted}{at}"
