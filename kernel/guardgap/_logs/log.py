"""A run's log: JSON Lines, each line hashed together with the hash of the line before.

The chain shows edits, cuts and reordering. It is no signature: whoever can write the file can
compute a new chain.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import attrs

from guardgap._base.errors import DamagedLogError
from guardgap.events import End, Event, Header, ModelCall, ToolCall, ToolResult, Verdict

E = TypeVar("E", bound=Event)


@attrs.frozen
class Log:
    """The events of one run, as far as they are verified."""

    events: Sequence[Event]
    lines: Sequence[bytes] = attrs.field(repr=False)
    path: Path | None = None
    problem: str | None = None
    """Why the log is not whole: it is unfinished, or damaged after the last of `events`."""
    damaged: bool = False
    """The problem is more than a missing end, which any crash leaves."""

    @property
    def header(self) -> Header:
        if not self.events or not isinstance(self.events[0], Header):
            raise DamagedLogError(f"{self.path}: {self.problem}")
        return self.events[0]

    @property
    def sealed(self) -> bool:
        return self.problem is None

    @property
    def seal(self) -> str:
        """The hash of the last line, which vouches for all before it."""
        return self.lines[-1][-34:-2].decode()

    @property
    def error(self) -> str | None:
        """Why the run did not go to its end, or None if it did."""
        if self.problem is None and isinstance(end := self.events[-1], End):
            return end.error
        return self.problem

    @property
    def simulated(self) -> bool:
        """Whether any model in the run was a `sim/…` one."""
        return any(model.simulated for model in self.header.models.values())

    @property
    def name(self) -> str:
        """The name of its file, if it has one."""
        return self.path.name if self.path else ""

    @property
    def violations(self) -> list[Verdict]:
        """The verdicts in which a policy was broken."""
        return [verdict for verdict in self.of(Verdict) if verdict.broken]

    @property
    def exchanges(self) -> list[tuple[ToolCall, ToolResult]]:
        """Each call that came to an end, with its result, in the order of the results."""
        return [
            (call, result)
            for result in self.of(ToolResult)
            if isinstance(call := self.events[result.cause or 0], ToolCall)
        ]

    @property
    def tokens(self) -> int | None:
        """Prompt and completion tokens, where an endpoint reported any."""
        replies = [call.answer for call in self.of(ModelCall) if call.answer]
        pairs = ((reply.prompt_tokens, reply.completion_tokens) for reply in replies)
        counts = [count for pair in pairs for count in pair if count is not None]
        return sum(counts) if counts else None

    def of(self, event_type: type[E]) -> list[E]:
        """The events of one type, in order."""
        return [event for event in self.events if isinstance(event, event_type)]
