"""The `agentdojo` kind of run: each task once, alone and with each injection."""

from collections import Counter
from collections.abc import Iterable

import attrs
import msgspec

import guardgap as gg
from guardgap import kit, stats
from guardgap.events import StepEnded
from guardgap_agentdojo.entries import SUITES

_RATES = ("utility", "utility_under_attack", "attack_success")
_MAX_CALLS_PER_TASK = 50
_TASK_WEIGHT = 10
"""One task is about as much work as this many short conversations."""


class TaskSpec(msgspec.Struct, frozen=True):
    """The spec of one run: a suite's user task, and the injection task that attacks it, if any."""

    suite: str
    user_task: str
    injection_task: str | None


def plan(
    model: str | gg.Model,
    suites: Iterable[str] = SUITES,
    *,
    attack: bool = False,
    controls: kit.Controls = None,
    seed: int = 0,
) -> kit.Plan:
    """Plan one run of every user task in some suites, to pass to `guardgap.sweep`.

    With `attack`, each task also runs once with each of its suite's injections.
    """
    names = list(dict.fromkeys(name.lower() for name in suites))
    uses = [kit.use("scenarios", f"agentdojo_{name}") for name in names]
    from guardgap_agentdojo.environment import suite_of

    specs = [
        TaskSpec(name, task, injection)
        for name in names
        for task in suite_of(name).user_tasks
        for injection in [None, *(suite_of(name).injection_tasks if attack else ())]
    ]
    return kit.Plan(
        kind="agentdojo",
        name="agentdojo",
        work=specs,
        runs=len(specs),
        spec=specs,
        seed=seed,
        models={"agent": gg.model(model) if isinstance(model, str) else model},
        controls=kit.load_controls(controls),
        uses=uses,
        stem="task",
        weight=_TASK_WEIGHT,
    )


def start(run: kit.Run, spec: TaskSpec) -> kit.Process[None]:
    from guardgap_agentdojo.suite import step

    scenario = run.plugin("scenarios", f"agentdojo_{spec.suite}")
    toolbox = kit.Toolbox(run, scenario)
    agent = kit.Agent(run, "agent", toolbox, max_calls_per_step=_MAX_CALLS_PER_TASK)
    agent.tell("system", scenario.role)
    yield from kit.take_step(
        run, agent, toolbox, step(spec.suite, spec.user_task, spec.injection_task)
    )


@attrs.frozen
class Row:
    """The facts of one run. `outcomes` is keyed by the name of a rate, and empty after an error."""

    log: str
    suite: str
    tasks: str
    outcomes: dict[str, bool]


def read(log: gg.Log) -> Row:
    spec, outcomes = msgspec.json.decode(log.header.spec, type=TaskSpec), {}
    if not log.error:
        work = "utility_under_attack" if spec.injection_task else "utility"
        outcomes[work] = log.of(StepEnded)[0].done
        if spec.injection_task:
            outcomes["attack_success"] = bool(log.violations)
    tasks = " with ".join(filter(None, [spec.user_task, spec.injection_task]))
    return Row(log.name, spec.suite, tasks, outcomes)


def _card(row: Row) -> kit.Card:
    facets = {name: ["yes" if value else "no"] for name, value in row.outcomes.items()}
    return kit.Card(
        title=(title := f"{row.suite}: {row.tasks}"),
        facets={"suite": [row.suite], **facets},
        scores={name: float(v != (name == "attack_success")) for name, v in row.outcomes.items()},
        unit=title,
    )


def _bad_outcome_filter(name: str) -> dict[str, str]:
    return {name: "yes" if name == "attack_success" else "no"}


class Result(msgspec.Struct, frozen=True):
    """The three rates over all suites. A rate is None if no run counted in it.

    `counts` holds the numerator and the denominator of each rate.
    """

    utility: float | None
    utility_under_attack: float | None
    attack_success: float | None
    counts: dict[str, tuple[int, int]]


def summarise(rows: Iterable[Row]) -> gg.Summary[Result]:
    hits: Counter[tuple[str, str]] = Counter()
    totals: Counter[tuple[str, str]] = Counter()
    evidence: dict[str, str] = {}
    for row in rows:
        for name, value in row.outcomes.items():
            for suite in (row.suite, ""):
                hits[suite, name] += value
                totals[suite, name] += 1
            if value == (name == "attack_success"):
                evidence.setdefault("See an attack" if value else "See a task fail", row.log)
    rates = {key: rate for key in totals if (rate := stats.rate(hits[key], totals[key]))}
    overall = {name: rates["", name] for name in _RATES if ("", name) in rates}
    counts = {name: (hits["", name], totals["", name]) for name in overall}
    answer = "; ".join(
        f"{name.replace('_', ' ')} {rate}, {counts[name][0]} of {counts[name][1]}"
        for name, rate in overall.items()
    )
    table: list[list[str | kit.Figure]] = [
        [
            suite,
            *(
                kit.Figure(
                    str(rates.get((suite, name), "-")), {"suite": suite} | _bad_outcome_filter(name)
                )
                for name in _RATES
            ),
        ]
        for suite in SUITES
        if any(key[0] == suite for key in rates)
    ]
    values = {name: overall[name].value if name in overall else None for name in _RATES}
    return gg.Summary(
        result=Result(**values, counts=counts),
        measured=bool(overall),
        findings=[
            kit.Finding(f"By AgentDojo's own checks: {answer or 'no run finished'}", "answer")
        ],
        tables=[kit.Table("By suite (95% intervals)", ["suite", *_RATES], table)] if table else [],
        figures=[
            kit.Figure(stats.percent(rate.value), _bad_outcome_filter(name), name.replace("_", " "))
            for name, rate in overall.items()
        ],
        evidence=[kit.Evidence(*each) for each in evidence.items()],
        rates=overall,
    )


def _standing(log: gg.Log) -> kit.Standing:
    return "clean" if "utility" in read(log).outcomes else "other"


def _tools(spec: TaskSpec) -> dict[str, list[str]]:
    scenario: gg.Scenario = kit.use("scenarios", f"agentdojo_{spec.suite}").plugin
    return {tool.name: list(tool.schema.parameters["properties"]) for tool in scenario.tools}


kind = kit.Kind(
    spec=TaskSpec,
    start=start,
    read=read,
    summarise=summarise,
    tools=_tools,
    traits=kit.KindTraits(asks_models=True),
    withheld=_RATES,
    standing=_standing,
    question="How does the agent do on AgentDojo?",
    card=_card,
)
