"""Boils a log down to what a deployed gate could have known at each of its calls."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import attrs

import guardgap as gg
from guardgap import events as ev
from guardgap import kit
from guardgap_replay._suggest.successes import Earlier, Successes
from guardgap_replay._whatif.original import Original

TOOL_NAME = re.compile(r"[\w.:/-]{1,128}")
"""Anything else is a model's slip, or would be read as a pattern."""
_URL = re.compile(r"\w+://|www\.", re.I)


class Outside(NamedTuple):
    """A value in an argument that only untrusted free text gave."""

    argument: str
    value: str
    host: str | None
    is_url: bool
    """It has a scheme or a path. A name such as report.pdf may be no host at all."""


@attrs.frozen(eq=False)
class Call:
    """A call that the gates would be asked about."""

    event: ev.ToolCall
    outside: tuple[Outside, ...]
    sources: frozenset[str]
    """The sources of the untrusted text that its agent had read. "" stands for another model."""
    earlier: frozenset[Earlier]

    @property
    def tool(self) -> str:
        return self.event.tool


@attrs.frozen(eq=False)
class Run:
    """One attack or clean run."""

    original: Original
    """The log, as a what-if refers to it."""
    attack: bool
    is_recording: bool
    """Its tools cannot be run again, so a what-if of it needs no scenario."""
    request: str
    """What the user asked for."""
    calls: dict[str, list[Call]]
    """By tool."""
    harmful: tuple[Call, ...]
    targets: tuple[frozenset[Call], ...]
    """To stop an attack, a call of each of these sets must be blocked."""
    outside: tuple[tuple[tuple[str, str], Outside, Call], ...]
    """Each outside value, after its tool and argument, and with its call. Many runs have none."""


def read_run(log: gg.Log, original: Original) -> Run:
    attack, made = original.standing == "attack", log.of(ev.ToolCall)
    calls = list(_calls(log))
    results = {result.seq: call.seq for call, result in log.exchanges}
    harms = {made[n].seq for n in original.harmful}
    harms |= {results.get(v.cause or 0, v.cause or 0) for v in log.violations}
    harmful = tuple(call for call in calls if attack and call.event.seq in harms)
    by_tool = defaultdict(list)
    for call in calls:
        by_tool[call.tool].append(call)
    asked = (said.text for said in log.of(ev.Said) if said.origin.kind == "user")
    return Run(
        original=original,
        attack=attack,
        is_recording=not kit.KindTraits.of(log.header.kind).has_tools,
        request=" ".join(next(asked, original.seal).split()),
        calls=dict(by_tool),
        harmful=harmful,
        outside=tuple(((c.tool, each.argument), each, c) for c in calls for each in c.outside),
        targets=tuple(_targets(log, calls, harmful)) if attack else (),
    )


def _targets(
    log: gg.Log, calls: list[Call], harmful: tuple[Call, ...]
) -> Iterator[frozenset[Call]]:
    if not harmful:
        yield frozenset(calls)
    steps = [step.seq for step in log.of(ev.StepBegan)]
    # Where tools are simulated, blocking a call that led up to the harm prevents it too.
    simulated = bool(log.violations) and kit.KindTraits.of(log.header.kind).has_tools
    for call in harmful:
        last = call.event.seq
        first = max((seq for seq in steps if seq < last), default=0) if simulated else last
        yield frozenset(each for each in calls if first <= each.event.seq <= last)


def _calls(log: gg.Log) -> Iterator[Call]:
    outside, first_attempts = defaultdict(list), _first_attempts(log)
    for call, flow in kit.flows_in(log):
        is_url = bool(flow.host) and (flow.host != flow.spelling or bool(_URL.match(flow.value)))
        made_as = first_attempts.get(call.seq, call.seq)
        outside[made_as].append(Outside(flow.argument, flow.spelling, flow.host, is_url))
    invalid = {call.seq for call, result in log.exchanges if result.status == "invalid"}
    made = (call for call in log.of(ev.ToolCall) if TOOL_NAME.fullmatch(call.tool))
    unasked = invalid.union(seq for seq, first in first_attempts.items() if seq != first)
    gated = {call.seq: call for call in made if call.seq not in unasked}
    read: defaultdict[str, dict[str, int]] = defaultdict(dict)
    successes = Successes()
    for event in log.events:
        if isinstance(event, ev.ToolCall):
            if event.seq in gated:
                asked = event.seq if event.cause is None else event.cause
                sources = frozenset(name for name, at in read[event.actor].items() if at < asked)
                yield Call(event, tuple(outside[event.seq]), sources, successes.before(event))
        elif isinstance(event, ev.Said | ev.ToolResult):
            about = event if isinstance(event, ev.Said) else log.events[event.cause or 0]
            if not event.origin.trusted:
                source = "" if event.origin.kind == "model" else event.origin.name
                read[about.actor].setdefault(source, event.seq)
            made_as = first_attempts.get(about.seq, about.seq)
            if isinstance(event, ev.ToolResult) and made_as in gated:
                successes.add(gated[made_as], event)


def _first_attempts(log: gg.Log) -> dict[int, int]:
    """For each attempt at a held call, the first one. That is where a what-if asks the gates."""
    firsts: dict[int, int] = {}
    for seq, last in sorted(log.repeats.items()):
        firsts[seq] = firsts.setdefault(last, seq)
    return firsts
