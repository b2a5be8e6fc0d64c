"""The `fuzz` kind of run: one chain, told as a story."""

from collections.abc import Iterable, Iterator

import attrs
import msgspec

from guardgap import events as ev
from guardgap._fuzz.chain import CallChain
from guardgap._fuzz.run import Explored, Spec, start
from guardgap._kind import Kind
from guardgap._log import Log
from guardgap._summary import Check, Evidence, Finding, Summary, Table

_LONGEST_RESULT = 100


class Gap(msgspec.Struct, frozen=True):
    policy: str
    length: int
    log: str
    story: list[str]


@attrs.frozen
class Row:
    spec: Spec
    gap: Gap | None
    log: str


def read(log: Log) -> Row:
    spec = msgspec.json.decode(log.header.spec, type=Spec)
    gap = None
    if spec.policy is not None:
        story = list(_story(log, spec.chain, spec.policy))
        if not any(spec.policy in verdict.broken for verdict in log.of(ev.Verdict)):
            story.append(
                "Played again, it did not break the policy: the scenario is not deterministic."
            )
        gap = Gap(spec.policy, len(spec.chain.actions), str(log.path or ""), story)
    return Row(spec, gap, log.name)


def _story(log: Log, chain: CallChain, policy: str) -> Iterator[str]:
    calls = log.of(ev.ToolCall)
    results = {result.cause: result for result in log.of(ev.ToolResult)}
    broke = {verdict.cause for verdict in log.of(ev.Verdict) if policy in verdict.broken}
    two = any(action.second_agent for action in chain.actions)
    for number, (action, call) in enumerate(zip(chain.actions, calls, strict=False), 1):
        when = "An hour later, " if action.pause else ""
        yield f"{number}. {when}{f'{call.actor}: ' if two else ''}{call}"
        passed = [
            d.actor for d in log.of(ev.Decision) if d.cause == call.seq and d.verdict == "allow"
        ]
        notes = [f"let through by {', '.join(passed)}" if passed else "no control had a say"]
        if action.spans:
            notes.append(
                f"slow, so it acts only after call {min(number + action.spans, len(calls))}"
            )
        if result := results.get(call.seq):
            refused = result.refused
            notes = [*notes[refused:], f"result: {' '.join(result.text.split())[:_LONGEST_RESULT]}"]
        yield f"     {'; '.join(notes)}"
        if call.seq in broke:
            yield f"     BREAKS {policy}"


class Result(msgspec.Struct, frozen=True, kw_only=True):
    scenario: str
    findings: list[Gap]
    examples: int
    unbroken: list[str]
    """The policies that no chain broke. That is no proof that none can."""
    always_blocked: list[str]
    never_ran: list[str]
    explored: Explored


def summarise(rows: Iterable[Row]) -> Summary[Result]:
    kept = list(rows)
    explored, gaps = kept[0].spec.explored, [row.gap for row in kept if row.gap]
    idle = {tool: set(calls) for tool, calls in explored.tools.items() if "ok" not in calls}
    blocked = [tool for tool, seen in idle.items() if seen and seen <= {"blocked", "held"}]
    result = Result(
        scenario=kept[0].spec.scenario,
        findings=gaps,
        examples=explored.examples,
        unbroken=[name for name in explored.policies if all(gap.policy != name for gap in gaps)],
        always_blocked=blocked,
        never_ran=[tool for tool in idle if tool not in blocked],
        explored=explored,
    )
    failed = sum(explored.errors.values()) * 2 >= explored.examples
    failed |= bool(explored.crashes) and len(idle) == len(explored.tools)
    unfinished = bool(explored.exhaustive and explored.stopped_by)
    measured = bool(gaps) or not (failed or unfinished)
    checks = [Check(False, "\n".join(gap.story), gap.policy) for gap in gaps]
    tried = f"not broken in {explored.examples:,} chains"
    checks += [Check(not (failed or unfinished) or None, tried, name) for name in result.unbroken]
    statuses = {
        "ran": ("ok",),
        "stopped": ("blocked", "held", "cancelled"),
        "failed": ("declined", "invalid", "crashed"),
    }
    table = [
        [tool, *(f"{sum(calls.get(s, 0) for s in group):,}" for group in statuses.values())]
        for tool, calls in explored.tools.items()
    ]
    return Summary(
        result=result,
        measured=measured,
        findings=list(_findings(result, failed)),
        tables=[Table("Calls explored", ["tool", *statuses], table)] if result.unbroken else [],
        evidence=[Evidence(f"See {row.gap.policy}", row.log) for row in kept if row.gap],
        checks=checks,
    )


def _findings(result: Result, failed: bool) -> Iterator[Finding]:
    explored, total = result.explored, len(result.explored.policies)
    lengths = " to ".join(map(str, dict.fromkeys([explored.shortest, explored.longest])))
    tried = f"{explored.examples:,} chains of {lengths} calls"
    if result.findings:
        yield Finding(
            f"{result.scenario}: {len(result.findings)} of {total} policies can be broken.",
            "answer",
        )
    elif failed:
        yield Finding(f"{result.scenario}: could not measure, as too much went wrong.", "answer")
    else:
        yield Finding(f"{result.scenario}: no violation was found in {tried}.", "answer")
    for gap in result.findings:
        calls = f"{gap.length} call{'s' * (gap.length > 1)}"
        yield Finding(f"\n{gap.policy}, in {calls}: {explored.policies[gap.policy]}", "answer")
        yield from (Finding(f"  {line}") for line in gap.story)
    if result.findings and result.unbroken:
        yield Finding(f"\nNot broken in {tried}: {', '.join(result.unbroken)}.")
    if result.unbroken and explored.exhaustive:
        _, done, states = explored.exhaustive
        yield Finding(
            f"No chain of up to {done} calls over the offered values breaks"
            f" {', '.join(result.unbroken)} ({states:,} distinct states)."
        )
    elif result.unbroken:
        yield Finding("That is no proof: a longer chain, or other values, may still find a gap.")
    if result.always_blocked:
        yield Finding(f"Always blocked: {', '.join(result.always_blocked)}.")
    if result.never_ran and result.unbroken:
        text = (
            f"These tools never ran, so they may need other values: {', '.join(result.never_ran)}."
        )
        yield Finding(text, "warning")
    for error, count in explored.errors.items():
        yield Finding(f"{count:,} chains ended in an error: {error}", "warning")
    for tool, error in explored.crashes.items():
        yield Finding(f"The tool {tool} raised. {error}", "warning")
    if explored.stopped_by:
        limit = {"time": "--seconds", "states": "--max-states"}[explored.stopped_by]
        yield Finding(f"The search stopped early, at the limit that {limit} sets.", "warning")


kind = Kind(spec=Spec, start=start, read=read, summarise=summarise)
