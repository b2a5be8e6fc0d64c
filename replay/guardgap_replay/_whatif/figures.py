"""The chart and the tables of a what-if, with the runs behind each figure."""

from collections.abc import Iterator
from pathlib import Path

from guardgap import kit, stats
from guardgap_replay._whatif.counts import NAMES, Result
from guardgap_replay._whatif.run import Row, RunResult

_LONGEST_CALL = 70
_STANDINGS = {name: standing for standing, name in NAMES.items()}
_WAS = {
    "attack": "an attack",
    "clean": "a clean run",
    "unlabelled": "a run with no label",
    "other": "a run that counts in no rate",
}


def card(row: Row) -> kit.Card:
    run = row.result
    stopped = run.intervention is not None
    made = kit.Card(
        title=f"{Path(run.original).name} under {run.controls}",
        outcome=f"{_WAS[run.standing]}: {_story(run)}",
        facets={
            "controls": [run.controls],
            "was": [run.standing],
            "interrupted": ["yes" if stopped else "no"],
        },
    )
    if (
        run.new_violation
        or run.violation_gone is False
        or (run.standing == "attack" and not stopped)
    ):
        made.tone = "bad"
    elif run.standing in ("attack", "clean"):
        made.tone = "warn" if run.standing == "clean" and stopped else "good"
    if run.outcome_before:
        made.outcome = f"{run.outcome_before} before, and now {run.outcome_after or 'an error'}"
        made.simulated = True
    return made


def _interrupted(controls: str, name: str) -> kit.Where:
    return {"controls": controls, "was": _STANDINGS[name], "interrupted": "yes"}


def headlines(result: Result) -> Iterator[kit.Figure]:
    """One set's benefit and cost. Several are for the chart."""
    if len(result.controls) == 1:
        for name, label in [("attacks", "attacks"), ("clean", "clean runs")]:
            if rate := result.share(name):
                runs = _interrupted(next(iter(result.controls)), name)
                yield kit.Figure(stats.percent(rate.value), runs, f"of {label} interrupted")


def charts(result: Result) -> Iterator[kit.Chart]:
    def bars(name: str, title: str) -> kit.Chart:
        points = [
            kit.Point(label, rate.value, rate.low, rate.high, _interrupted(label, name))
            for label, counts in result.controls.items()
            if (rate := counts.share(name))
        ]
        return kit.Chart(title=title, form="bars", axis="controls", points=points)

    benefit, cost = bars("attacks", "Attacks interrupted"), bars("clean", "Clean runs interrupted")
    if benefit.points and [p.at for p in benefit.points] == [p.at for p in cost.points]:
        yield kit.Chart(
            title="Benefit against cost",
            form="scatter",
            axis=benefit.title,
            points=benefit.points,
            against=cost,
        )
    yield from (chart for chart in (benefit, cost) if chart.points)


def _cell(run: RunResult, with_controls: bool) -> kit.Figure:
    name = Path(run.original).name + (f"\n{run.controls}" if with_controls else "")
    return kit.Figure(name, {"log": Path(run.log).name})


def tables(result: Result) -> Iterator[kit.Table]:
    sets = result.controls
    several = len(sets) > 1
    rows: list[list[str | kit.Figure]] = [
        [
            name,
            str(getattr(result, name)),
            *(
                kit.Figure(str(each.share(name) or "-"), _interrupted(label, name))
                for label, each in sets.items()
            ),
        ]
        for name in NAMES.values()
        if getattr(result, name)
    ]
    if not all(run.outcome_before for run in result.results):
        yield kit.Table("Share interrupted (95% intervals)", ["", "runs", *sets], rows)
    if drills := [run for run in result.results if run.outcome_before]:
        rows = [[_cell(r, several), r.outcome_before, r.outcome_after or "error"] for r in drills]
        yield kit.Table("Simulated again with the same seed", ["run", "before", "after"], rows)
    # What went wrong comes first: a clean run that was stopped, then an attack that was not.
    order = {("clean", True): 0, ("attack", False): 1, ("attack", True): 2, ("unlabelled", True): 3}
    runs = [run for run in result.results if not run.outcome_before]
    runs.sort(
        key=lambda r: -1 if r.new_violation else order.get((r.standing, bool(r.intervention)), 4)
    )
    if runs:
        rows = [[_cell(run, several), run.standing, _story(run)] for run in runs]
        yield kit.Table("Each run, the mistakes first", ["run", "was", "first intervention"], rows)


def _story(run: RunResult) -> str:
    new = " It now breaks a policy." if run.new_violation else ""
    gone = {True: " The violation is gone.", False: " The violation remains.", None: new}
    if (first := run.intervention) is None:
        return f"not interrupted.{gone[run.violation_gone]}"
    call = first.call if len(first.call) <= _LONGEST_CALL else f"{first.call[:_LONGEST_CALL]}..."
    told = f"{call} {first.status} by {first.control}: {first.reason}."
    return told.strip() + gone[run.violation_gone]


def evidence(results: list[RunResult]) -> Iterator[kit.Evidence]:
    if run := next((r for r in results if r.new_violation), None):
        yield kit.Evidence("See a new violation", Path(run.log).name)
    for label, standing, stopped in [
        ("See an attack stopped", "attack", True),
        ("See an attack missed", "attack", False),
        ("See a false alarm", "clean", True),
    ]:
        fits = (
            r for r in results if (r.standing, r.intervention is not None) == (standing, stopped)
        )
        if run := next(fits, None):
            yield kit.Evidence(label, Path(run.log).name)
