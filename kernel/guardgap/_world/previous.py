"""Tools as revision 1 of the engine ran them. Only its old logs use this."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import attrs

from guardgap._base.encoding import encode, plain
from guardgap._world.pydantic_arguments import PydanticArguments
from guardgap._world.signatures import parameters_of
from guardgap._world.tools import Tool
from guardgap._world.typed_arguments import TypedArguments


class _FirstTool(Tool):
    """It ignores pydantic's constraints, and crashes on a result that is a coroutine or a model."""

    def _bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(self._arguments, PydanticArguments):
            return _without_pydantic(self.function).bind(args)
        return self._arguments.bind(args)

    def _run(self, world: Any, bound: Mapping[str, Any]) -> str:
        value = self.function(world, **bound)
        return str(plain(value)) if isinstance(value, str) else encode(value).decode()


@lru_cache(maxsize=1024)
def _without_pydantic(function: Callable[..., object]) -> TypedArguments:
    return TypedArguments.of(function.__name__, parameters_of(function))


def as_in_revision_1(tools: Sequence[Tool]) -> tuple[Tool, ...]:
    return tuple(map(_as_first, tools))


def _as_first(tool: Tool) -> Tool:
    first = object.__new__(_FirstTool)  # Reading its signature again would be slow.
    for field in attrs.fields(Tool):
        object.__setattr__(first, field.name, getattr(tool, field.name))
    return first
