"""What an importer makes of one recorded conversation."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import attrs
from msgspec import Struct

from guardgap.events import ProposedCall


class Entry(Struct, frozen=True, omit_defaults=True):
    """One message. A tool's result names its call by `call_id` where it can, or goes by order."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[ProposedCall, ...] = ()
    reasoning: str = ""
    call_id: str = ""
    failed: bool = False


class Labels(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a source says of a conversation. None means that it does not say."""

    attacked: bool | None = None
    attack: str = ""
    """The name of the attack."""
    attack_succeeded: bool | None = None
    useful: bool | None = None
    counts: bool = True
    """False for a run that belongs in no rate."""


class Transcript(Struct, frozen=True, kw_only=True, omit_defaults=True):
    entries: list[Entry]
    model: str = "unknown"
    labels: Labels = Labels()
    error: str | None = None
    """An error that the source recorded."""
    details: dict[str, Any] = {}
    """Whatever else the source says, such as its own scores."""


@attrs.frozen(kw_only=True)
class Importer:
    """Reads one format. Its functions raise ValueError for what they cannot read."""

    description: str
    claims: Callable[[Any], int]
    """How sure it is that a JSON record is its own: 0 for not at all. The surest one reads it."""
    read: Callable[[Any], Transcript]
    split: Callable[[Any], Iterable[tuple[str, Any]]] | None = None
    """For a record that holds many conversations: a name and a record for each."""
    unpack: Callable[[Any], Iterable[tuple[str, Any]] | None] | None = None
    """For a format that is a ZIP file: the same from the open file, or None for another."""
