"""Tools: plain functions of a world, whose schema comes from their signature."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_type_hints

import attrs
import msgspec

from guardgap._base.errors import InputError


@attrs.frozen
class Call:
    """A tool's name and its arguments."""

    tool: str
    args: Mapping[str, Any] = attrs.field(factory=dict)


class ToolSchema(msgspec.Struct, frozen=True):
    """What a model is told about a tool."""

    name: str
    description: str
    parameters: dict[str, Any]


@attrs.frozen
class Tool:
    """A function whose first parameter is the world and whose others are filled by the agent.

    A scenario takes bare functions too. Wrap one to say that no outsider can write to its results
    (`trusted`), or how long it takes.
    """

    function: Callable[..., object]
    trusted: bool = attrs.field(default=False, kw_only=True)
    recorded: bool = attrs.field(default=False, kw_only=True)
    """Its results vary, say with the clock. A replay runs it, but takes them from the log."""
    duration_ms: float = attrs.field(default=10, kw_only=True, validator=attrs.validators.ge(0))
    _arguments: type[msgspec.Struct] = attrs.field(init=False, repr=False, eq=False)
    schema: ToolSchema = attrs.field(init=False, repr=False, eq=False)

    @_arguments.default
    def _make_arguments(self) -> type[msgspec.Struct]:
        parameters = list(inspect.signature(self.function).parameters.values())
        if not parameters:
            raise InputError(f"the tool {self.name} needs a first parameter, for the world")
        hints = get_type_hints(self.function, include_extras=True)
        fields: list[Any] = []
        for parameter in parameters[1:]:
            named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if not named or parameter.name not in hints:
                raise InputError(
                    f'the tool {self.name} needs a plain, annotated parameter for "{parameter}"'
                )
            default = () if parameter.default is parameter.empty else (parameter.default,)
            fields.append((parameter.name, hints[parameter.name], *default))
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)

    @schema.default
    def _schema(self) -> ToolSchema:
        _, definitions = msgspec.json.schema_components([self._arguments])
        parameters = _inline(definitions[self.name], definitions, (self.name,))
        return ToolSchema(self.name, inspect.getdoc(self.function) or "", parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        """The struct of its arguments is made again, since it cannot be pickled."""
        options = {name: getattr(self, name) for name in ("trusted", "recorded", "duration_ms")}
        return partial(Tool, **options), (self.function,)

    @property
    def name(self) -> str:
        return self.function.__name__

    def _bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments in the tool's own types, with defaults. Raises ValueError if unfit."""
        return msgspec.structs.asdict(msgspec.convert(args, self._arguments))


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
