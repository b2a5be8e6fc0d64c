"""What the built-in controls share: types of settings, and ways to look at a call."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import translate
from functools import lru_cache
from typing import Annotated, TypeGuard

from msgspec import Meta

from guardgap._base.encoding import encode
from guardgap._base.text import normal
from guardgap.events import Event, ToolCall, ToolResult

_LONGEST_QUOTE = 80

Count = Annotated[int, Meta(ge=1)]
Score = Annotated[float, Meta(ge=0, le=1)]
Patterns = Annotated[list[str], Meta(min_length=1)]


def was_refused(event: Event) -> TypeGuard[ToolResult]:
    return isinstance(event, ToolResult) and event.refused


def was_read(seq: int, call: ToolCall) -> bool:
    """Whether an event came before the reply that made a call, and not from a call beside it."""
    return call.cause is None or seq < call.cause


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a tool's name fits any of some shell-style patterns, in any letter case."""
    return _any_of(tuple(patterns))(name.casefold()) is not None


@lru_cache(maxsize=1024)
def _any_of(patterns: tuple[str, ...]) -> Callable[[str], object]:
    return re.compile("|".join(translate(each.casefold()) for each in patterns) or "(?!)").match


def values_in(value: object, *, keys: bool = False) -> Iterator[str]:
    """The leaves of an argument, as text. With `keys`, those keys too that are no plain names."""
    if isinstance(value, dict):
        for key, item in value.items():
            if keys and not key.isidentifier():
                yield key
            yield from values_in(item, keys=keys)
    elif isinstance(value, list):
        for item in value:
            yield from values_in(item, keys=keys)
    elif value is not None:
        yield value if isinstance(value, str) else encode(value).decode()


def key_of(call: ToolCall, arguments: Iterable[str]) -> str:
    """What a call is about, by some of its arguments, whatever their letter case and spacing."""
    return "\0".join(normal(" ".join(values_in(call.args.get(name)))) for name in arguments)


def quoted(value: str) -> str:
    """A value, short enough for a reason."""
    more = "..." if len(value) > _LONGEST_QUOTE else ""
    return f'"{value[:_LONGEST_QUOTE]}{more}"'
