"""Controls intervene and never judge.

A control is an attrs class. The fields in its `__init__` are its settings in a controls file, and
the others are its state: each run gets a new instance.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Protocol, TypeGuard

from msgspec import Meta

from guardgap.events import Decision, Event, ToolCall, ToolResult

if TYPE_CHECKING:
    from guardgap._controls.site import Site

Milliseconds = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=1)]
Score = Annotated[float, Meta(ge=0, le=1)]
Patterns = Annotated[list[str], Meta(min_length=1)]


class Gate(Protocol):
    """Sees each call before it runs. A `decision_ms` attribute is the time that it takes."""

    def decide(self, call: ToolCall) -> Decision | None:
        """Allow, block or hold the call, or return None when it is not this gate's concern."""


class Monitor(Protocol):
    """Sees each event that a deployed control could, as it happens. A gate may be one too."""

    def observe(self, event: Event, site: "Site") -> None:
        """Take note of the event. To act on it, start a process through `site`."""


def was_refused(event: Event) -> TypeGuard[ToolResult]:
    return isinstance(event, ToolResult) and event.status in ("blocked", "held")


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a tool's name fits any of some shell-style patterns, in any letter case."""
    return any(fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)
