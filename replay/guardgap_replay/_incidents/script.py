"""What an imported run's header holds: where it came from, and the order of its turns."""

from typing import Any, Literal

from msgspec import Struct

from guardgap import kit
from guardgap_replay._importers.transcript import Labels

AGENT = "agent"


class Cue(Struct, frozen=True, omit_defaults=True):
    """One thing that happens: the model's turn, a message to it, or the end of an open call.

    A "tool" message is a result that answers no call. Calls are numbered through the run, from 0.
    """

    role: Literal["system", "user", "tool", "assistant", "result"]
    text: str = ""
    agent: str = AGENT
    source: str = ""
    """Where a message that no user wrote is from."""
    handed_over: bool = False
    """The message stands for all that the agent `source` had read."""
    at_us: int = 0
    """Its time, since the run began."""
    inside: int | None = None
    """The call that this sub-agent works for."""
    ends_at_us: tuple[int, ...] = ()
    """The time of the result of each of a turn's calls."""
    stay_open: tuple[int, ...] = ()
    """The calls of a turn during which a sub-agent works. Each ends at a "result" cue."""
    call: int | None = None
    """The call that a "result" cue ends."""


class IncidentSpec(Struct, frozen=True, omit_defaults=True):
    """Where an imported run came from, what its source said of it, and its script."""

    source: str
    importer: str
    labels: Labels
    error: str | None
    details: dict[str, Any]
    script: list[Cue]
    began: str | None = None
    """The time of its first entry, in ISO 8601. None if the source has no times."""
    tools: list[dict[str, Any]] = []
    lacks: list[kit.Lack] = []
