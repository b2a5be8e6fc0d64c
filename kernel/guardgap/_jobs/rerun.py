"""Runs what a log recorded once more: as it was, or under other controls."""

import msgspec

from guardgap._base.encoding import encode
from guardgap._engine.effects import (
    Divergence,
    RecordedThenLive,
    Source,
    StandIn,
    Strict,
    WithLiveControls,
)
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
    """Load the plugins that a log's run needs, other than its controls.

    Raises NotExecutableError if one is missing. `scenario` is as for `execute_again`.
    """
    needed = [used for used in log.header.plugins if used.group != "controls"]
    header = msgspec.structs.replace(log.header, plugins=needed)
    loaded = load_plugins(header, standing_in_for(header, scenario))
    return [Use(used, loaded[used.group, used.name]) for used in needed]


def stand_in(log: Log) -> Source:
    """Answer a run's effects from `log`, even after the run has diverged from it.

    Use this for a what-if with no model. An answer that was recorded for another request is marked
    `assumed`, and an effect with no record gets None. `python` guardrails are imported and called,
    so pass only controls that the user supplied, never ones read from a log.
    """
    return WithLiveControls(StandIn(log))


def go_on_from(log: Log) -> Source:
    """Answer a run's effects from `log` until a request differs, and perform them from then on.

    Use this for a what-if with a live model. As with `stand_in`, `python` guardrails are always
    called.
    """
    return WithLiveControls(RecordedThenLive([log]))
