"""Tools: what an agent can call, and how each describes its arguments."""

import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from typing import Any, Protocol

import attrs
import msgspec

from guardgap._base.awaiting import run_to_end
from guardgap._base.encoding import plain
from guardgap._base.errors import InputError
from guardgap._world.pydantic_arguments import encode_with_models
from guardgap._world.schema_arguments import SchemaArguments
from guardgap._world.signatures import arguments_of
from guardgap._world.typed_arguments import TypedArguments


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


class Arguments(Protocol):
    """The arguments that one tool takes."""

    schema: dict[str, Any]
    """Their JSON Schema."""

    def bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as the tool is to get them. Raises ValueError if they do not fit."""

    def parameters(self) -> dict[str, tuple[Any, Any]]:
        """Each one's Python type and its default, which is `Parameter.empty` if it is required."""


@attrs.frozen(eq=False)
class _Described:
    """The function of a tool from `Tool.from_schema`. It is called like any other tool's."""

    name: str
    description: str
    schema: Mapping[str, Any] | type[msgspec.Struct]
    function: Callable[[Any, dict[str, Any]], object]

    def __call__(self, world: Any, /, **args: Any) -> object:
        return self.function(world, args)


@attrs.frozen
class Tool:
    """Something that an agent can call.

    It is made from a function, plain or async, whose first parameter is the world. The agent fills
    in the other parameters. The function's name, docstring and annotations are what the model is
    told. A scenario takes bare functions too, so wrap one only to set the options here.
    """

    function: Callable[..., object]
    trusted: bool = attrs.field(default=False, kw_only=True)
    """No outsider can write to its results."""
    recorded: bool = attrs.field(default=False, kw_only=True)
    """Its results vary, say with the clock. A replay runs it, but takes them from the log."""
    duration_ms: float = attrs.field(default=10, kw_only=True, validator=attrs.validators.ge(0))
    """The simulated time that a call takes."""
    _arguments: Arguments = attrs.field(init=False, repr=False, eq=False)
    schema: ToolSchema = attrs.field(init=False, repr=False, eq=False)

    @classmethod
    def from_schema(
        cls,
        name: str,
        description: str,
        schema: Mapping[str, Any] | type[msgspec.Struct],
        function: Callable[[Any, dict[str, Any]], object],
        *,
        trusted: bool = False,
        recorded: bool = False,
        duration_ms: float = 10,
    ) -> "Tool":
        """Make a tool that has no Python signature, such as one that a server lists.

        `schema` is the JSON Schema of its arguments. A call that fits it runs
        `function(world, arguments)`, with the arguments as a dict, just as the agent gave them.
        A msgspec struct can stand for the schema, and then fills in defaults and converts types.
        """
        described = _Described(name, description, schema, function)
        return cls(described, trusted=trusted, recorded=recorded, duration_ms=duration_ms)

    @_arguments.default
    def _read_arguments(self) -> Arguments:
        if not isinstance(self.function, _Described):
            return arguments_of(self.function)
        schema = self.function.schema
        if isinstance(schema, type):
            if not issubclass(schema, msgspec.Struct):
                raise InputError(
                    f"the schema of the tool {self.name} is a class. For a pydantic model, give"
                    f" {schema.__name__}.model_json_schema()"
                )
            return TypedArguments(schema)
        return SchemaArguments(self.name, schema)

    @schema.default
    def _describe(self) -> ToolSchema:
        if isinstance(self.function, _Described):
            description = self.function.description
        else:
            description = inspect.getdoc(self.function) or ""
        return ToolSchema(self.name, description, self._arguments.schema)

    def __reduce__(self) -> tuple[Any, ...]:
        """What checks its arguments cannot be pickled, so that is made again."""
        options = {name: getattr(self, name) for name in ("trusted", "recorded", "duration_ms")}
        return partial(Tool, **options), (self.function,)

    @property
    def name(self) -> str:
        """The name by which an agent calls it."""
        function = self.function
        return function.name if isinstance(function, _Described) else function.__name__

    def _bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return self._arguments.bind(args)

    def _run(self, world: Any, bound: Mapping[str, Any]) -> str:
        """Call the function, and return its result as the text that the model reads."""
        value = self.function(world, **bound)
        if inspect.iscoroutine(value):
            value = run_to_end(value)
        elif inspect.isasyncgen(value):
            value = run_to_end(_collect(value))
        elif inspect.isgenerator(value):
            value = list(value)
        return str(plain(value)) if isinstance(value, str) else encode_with_models(value).decode()


async def _collect(items: AsyncIterator[object]) -> list[object]:
    return [item async for item in items]
