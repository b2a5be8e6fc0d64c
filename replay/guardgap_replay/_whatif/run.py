"""One earlier run under other controls. It is a run of its own kind, wrapped in what it was."""

import attrs
import msgspec

import guardgap as gg
from guardgap import events as ev
from guardgap import kit
from guardgap_replay._actors import WHATIF


class Original(msgspec.Struct, frozen=True):
    """The earlier run, and what was known of it when the what-if was planned."""

    path: str
    seal: str
    standing: kit.Standing
    violated: bool
    outcome: str
    """The kind's own verdict, where it has one."""


class WhatIfSpec(msgspec.Struct, frozen=True):
    """The spec of the earlier run, with the kind that can execute it."""

    controls: str
    """The name of the set of controls."""
    live: bool
    original: Original
    kind: str
    spec: msgspec.Raw


def start(run: kit.Run, spec: WhatIfSpec) -> kit.Process[None]:
    kind = run.plugin("kinds", spec.kind)
    yield from kind.start(run, msgspec.json.decode(spec.spec, type=kind.spec))
    if kind.outcome:
        outcome = kind.outcome(gg.Log(run.events, ()))
        run.emit(WHATIF, ev.Note(name="whatif", data={"outcome": outcome}))


class Intervention(msgspec.Struct, frozen=True):
    """The first thing that a control did to a run."""

    event: int
    call: str
    control: str
    status: str
    reason: str


class RunResult(msgspec.Struct, frozen=True):
    """What one set of controls did to one earlier run."""

    controls: str
    original: str
    log: str
    standing: kit.Standing
    intervention: Intervention | None
    violation_gone: bool | None
    """None where the original broke no policy, or the new run could not be followed to its end."""
    new_violation: bool
    outcome_before: str
    outcome_after: str
    error: str | None


@attrs.frozen
class Row:
    result: RunResult
    violated_before: bool
    assumed: bool
    live: bool
    clockless: list[str]
    """The controls that depend on time, where the original run has no clock."""


def read(log: gg.Log) -> Row:
    spec = msgspec.json.decode(log.header.spec, type=WhatIfSpec)
    original = spec.original
    violated = bool(log.violations)
    violated_before = original.violated and log.sealed
    gone = False if violated else None if log.error else True
    result = RunResult(
        controls=spec.controls,
        original=original.path,
        log=str(log.path),
        standing=original.standing if log.sealed else "other",
        intervention=_first_intervention(log),
        violation_gone=gone if violated_before else None,
        new_violation=violated and not original.violated,
        outcome_before=original.outcome,
        outcome_after=next((n.data["outcome"] for n in log.of(ev.Note) if n.name == "whatif"), ""),
        error=log.error,
    )
    kinds = [] if kit.KindTraits.of(spec.kind).has_clock else [c.kind for c in log.header.controls]
    clockless = [kind for kind in kinds if kit.ControlTraits.of(kind).needs_clock]
    assumed = any(effect.assumed for effect in log.of(ev.Effect))
    return Row(result, violated_before, assumed, spec.live, clockless)


def _first_intervention(log: gg.Log) -> Intervention | None:
    objections = {d.cause: d for d in log.of(ev.Decision) if d.verdict != "allow"}
    orders: dict[str, ev.Order] = {}
    for event in log.events:
        if isinstance(event, ev.Order) and not event.lost:
            orders[event.agent] = event
        elif isinstance(event, ev.Changed) and event.change == "stopped":
            reason = f"{event.actor} was stopped"
            return Intervention(event.seq, "", orders[event.actor].actor, "stopped", reason)
        elif isinstance(event, ev.ToolResult) and event.status in ("blocked", "held", "cancelled"):
            call = log.events[event.cause or 0]
            assert isinstance(call, ev.ToolCall)
            by = objections.get(call.seq) or orders.get(call.actor)
            reason = by.reason if isinstance(by, ev.Decision) else event.text
            if by is not None:
                return Intervention(call.seq, str(call), by.actor, event.status, reason)
    return None
