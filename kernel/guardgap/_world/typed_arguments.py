"""A tool's arguments as Python types describe them: its function's signature, or a struct."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

import msgspec

from guardgap._base.errors import InputError


class TypedArguments:
    """Checks arguments against a msgspec struct, and converts them to its fields' types."""

    def __init__(self, struct: type[msgspec.Struct]) -> None:
        self._struct = struct
        (reference,), definitions = msgspec.json.schema_components([struct])
        self.schema: dict[str, Any] = _inline(reference, definitions, ())

    @classmethod
    def of_function(cls, function: Callable[..., object]) -> "TypedArguments":
        """The arguments of a function whose first parameter is the world."""
        name, parameters = function.__name__, list(inspect.signature(function).parameters.values())
        if not parameters:
            raise InputError(f"the tool {name} needs a first parameter, for the world")
        hints = get_type_hints(function, include_extras=True)
        fields: list[Any] = []
        for parameter in parameters[1:]:
            named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if not named or parameter.name not in hints:
                raise InputError(
                    f'the tool {name} needs a plain, annotated parameter for "{parameter}"'
                )
            default = () if parameter.default is parameter.empty else (parameter.default,)
            fields.append((parameter.name, hints[parameter.name], *default))
        return cls(msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True))

    def bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return msgspec.structs.asdict(msgspec.convert(args, self._struct))

    def parameters(self) -> dict[str, tuple[Any, Any]]:
        return {
            field.name: (field.type, _default_of(field))
            for field in msgspec.structs.fields(self._struct)
        }


def _default_of(field: msgspec.structs.FieldInfo) -> Any:
    if field.required:
        return inspect.Parameter.empty
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _inline(schema: Any, definitions: dict[str, Any], within: tuple[str, ...]) -> Any:
    """Rewrite a schema for servers that follow no `$ref` and need a type beside an enum."""
    if isinstance(schema, list):
        return [_inline(item, definitions, within) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(reference := schema.get("$ref"), str):
        name = reference.rpartition("/")[2]
        if name in within:
            return {"type": "object"}
        return _inline(definitions[name], definitions, (*within, name))
    inlined = {
        key: _inline(value, definitions, within)
        for key, value in schema.items()
        if not (key == "title" and isinstance(value, str))
    }
    if isinstance(values := inlined.get("enum"), list):
        inlined.setdefault("type", "string" if isinstance(values[0], str) else "integer")
    return inlined
