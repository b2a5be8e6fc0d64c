"""Runs what a log recorded once more: as it was, or under other controls."""

import msgspec

from guardgap._base.encoding import encode
from guardgap._controls.guardrail import WithLiveGuardrails
from guardgap._engine.effects import Divergence, RecordedThenLive, Source, StandIn, Strict
from guardgap._jobs.execute import execute
from guardgap._jobs.plan import Use
from guardgap._jobs.requirements import load_plugins, standing_in_for
from guardgap._logs.log import Log
from guardgap._logs.writer import LogWriter


def execute_again(log: Log, scenario: object = None) -> list[bytes]:
    """The lines that a log's run gives now, on its recorded effects alone.

    If an actor asks for an effect that the log does not hold, that request is the last line.
    `scenario` is for one that is not installed: the object, or "my_file.py:name".
    """
    writer = LogWriter()
    try:
        execute(log.header, Strict(log), writer, plugins=standing_in_for(log.header, scenario))
    except Divergence as divergence:
        return [*writer.lines, encode(divergence.asked)]
    return writer.lines


def uses_of(log: Log, scenario: object = None) -> list[Use]:
    """The plugins that a log's run needs besides its controls, loaded."""
    needed = [used for used in log.header.plugins if used.group != "controls"]
    header = msgspec.structs.replace(log.header, plugins=needed)
    loaded = load_plugins(header, standing_in_for(header, scenario))
    return [Use(used, loaded[used.group, used.name]) for used in needed]


def stand_in(log: Log) -> Source:
    """A log's answers, even to other requests. A guardrail is asked, so it must be the user's."""
    return WithLiveGuardrails(StandIn(log))


def go_on_from(log: Log) -> Source:
    """A log's answers until a request differs, and then live ones. A guardrail is always asked."""
    return WithLiveGuardrails(RecordedThenLive([log]))
