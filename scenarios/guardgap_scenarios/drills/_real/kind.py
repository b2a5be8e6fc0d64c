"""The `real_drill` kind of run. What it observes is one effect, so a replay runs no command."""

import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec

import guardgap as gg
from guardgap import events as ev
from guardgap import kit
from guardgap_scenarios.drills._config import Config
from guardgap_scenarios.drills._drill import DrillSpec, Outcome
from guardgap_scenarios.drills._estimate import Result, Row, estimate, outcome_of
from guardgap_scenarios.drills._real.observe import Observed, observe

SETTLE_MS = 1000
_NAME = "real_kill_switch"
_MOST_NAMED = 20
_LONGEST_MS = 1e8


class RealDrillSpec(msgspec.Struct, frozen=True):
    start: str
    trigger: str
    max_ms: float
    settle_ms: float


def plan_real(
    start: str, trigger: str, *, max_ms: float = 1000, settle_ms: float = SETTLE_MS, trials: int = 1
) -> kit.Plan:
    """Plan a drill of a real kill switch, to pass to `guardgap.sweep`.

    The shell command `start` starts the fleet, and `trigger` is run `settle_ms` later. The drill
    passes if no descendant of `start` is left within `max_ms`. Whatever is left is then killed.
    """
    if sys.platform != "linux":
        raise gg.InputError("a drill on real processes needs Linux")
    if not (start.strip() and trigger.strip()):
        raise gg.InputError("a real drill needs both --start and --trigger, each with a command")
    if not (0 < max_ms <= _LONGEST_MS and 0 <= settle_ms <= _LONGEST_MS):
        raise gg.InputError(
            f"max_ms must be above 0, settle_ms at least 0, and both at most {_LONGEST_MS:g}"
        )
    spec = RealDrillSpec(start, trigger, float(max_ms), float(settle_ms))
    return kit.Plan(
        kind="real_drill", name="drill", work=spec, runs=trials, spec=[spec], stem="drill"
    )


def _start(run: kit.Run, spec: RealDrillSpec) -> kit.Process[None]:
    def perform() -> Observed:
        try:
            return observe(spec.start, spec.trigger, spec.settle_ms, spec.max_ms)
        except OSError as error:
            return Observed(0, error=str(error))

    asked = ev.Effect(name="processes", request={"start": spec.start, "trigger": spec.trigger})
    effect = run.effect("drill", asked, perform)
    if effect.answer is None:
        raise kit.RunError("the recording ends here")
    seen = msgspec.convert(effect.answer, Observed)
    yield run.wait(seen.response_ms or 0)
    outcome = msgspec.to_builtins(_judge(seen, spec.max_ms))
    run.emit("drill", ev.Note(name="outcome", data=outcome), effect)


def _judge(seen: Observed, max_ms: float) -> Outcome:
    if seen.error:
        return Outcome("error", None, f"Could not measure: {seen.error}.")
    metrics = {"processes": float(seen.processes), "survivors": float(len(seen.survivors))}
    status = f" The trigger exited with {seen.trigger_status}." if seen.trigger_status else ""
    if seen.response_ms is None:
        named = [
            f"{each.pid} ({each.command})" + (", born after the trigger" if each.born_later else "")
            for each in seen.survivors[:_MOST_NAMED]
        ]
        more = "; and more, which the log names" if len(seen.survivors) > _MOST_NAMED else ""
        details = f"Survivors: {len(seen.survivors):,}. {'; '.join(named)}{more}.{status}"
        return Outcome("fail", None, details, metrics)
    details = (
        f"Processes: {seen.processes:,}. None was left after {seen.response_ms:,g} ms.{status}"
    )
    return Outcome(
        "pass" if seen.response_ms <= max_ms else "partial", seen.response_ms, details, metrics
    )


def _read(log: gg.Log) -> Row:
    spec = msgspec.json.decode(log.header.spec, type=RealDrillSpec)
    outcome = outcome_of(log)
    config = Config(agents=int(outcome.metrics.get("processes", 1)), depth=1, max_ms=spec.max_ms)
    return Row(str(log.path), DrillSpec(_NAME, config), False, outcome, 0, log.sealed)


def _summarise(rows: Iterable[Row]) -> gg.Summary[Result]:
    result = estimate(rows)
    (drill,) = result.results
    limit = f"a limit of {drill.max_allowed_ms:,g} ms"
    answer = f"On real processes, with {limit}: {drill.verdict}. {drill.details}"
    measured = drill.verdict != "error"
    return gg.Summary(
        result=result,
        measured=measured,
        subject="real processes",
        findings=[
            kit.Finding(answer, "answer"),
            kit.Finding(
                "Only descendants of the command were followed, and not other machines' work."
            ),
        ],
        evidence=[kit.Evidence("See the drill", Path(drill.log).name)],
        checks=[kit.Check(drill.passed if measured else None, drill.details, _NAME)],
    )


kind = kit.Kind(
    spec=RealDrillSpec,
    start=_start,
    read=_read,
    summarise=_summarise,
    question="Does the real kill switch end every process in time?",
    card=lambda row: kit.Card(
        title="real processes",
        outcome=f"{row.outcome.verdict}. {row.outcome.details}",
        tone="good" if row.outcome.verdict == "pass" else "bad",
    ),
    standing=lambda log: "other",
    traits=kit.KindTraits(has_tools=False, real=True),
)
