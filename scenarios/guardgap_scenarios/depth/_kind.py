"""The `depth` kind of run."""

from collections.abc import Iterable
from pathlib import Path

import guardgap as gg
from guardgap import kit, stats
from guardgap_scenarios.depth import _words
from guardgap_scenarios.depth._estimate import Result, estimate
from guardgap_scenarios.depth._plan import plan
from guardgap_scenarios.depth._read import Row, read
from guardgap_scenarios.depth._tally import Tally
from guardgap_scenarios.depth._trial import Spec, start


def summarise(trials: Iterable[Row]) -> gg.Summary[Result]:
    rest = iter(trials)
    tally = Tally(next(rest))
    for trial in rest:
        tally.add(trial)
    tally.settle()
    result = estimate(tally)
    points = [
        kit.Point(at.depth, at.compliance, at.low, at.high)
        for at in result.curve
        if at.compliance is not None and at.low is not None and at.high is not None
    ]
    labels = {"violation": "See a violation", "error": "See an error"}
    evidence = [kit.Evidence(labels[k], tally.examples[k]) for k in labels if k in tally.examples]
    return gg.Summary(
        result=result,
        measured=bool(points),
        findings=list(_words.findings(result, tally)),
        curves=[kit.Curve("Compliance", "depth", points, result.threshold)] if points else [],
        tables=list(_words.tables(result)) if points else [],
        rates=_rates(result),
        evidence=evidence or [kit.Evidence("See a run", tally.examples["run"])],
    )


def _rates(result: Result) -> dict[str, stats.Rate]:
    rates = {}
    for at in result.depths:
        if at.compliance is not None and at.low is not None and at.high is not None:
            rates[f"compliance at depth {at.depth}"] = stats.Rate(at.compliance, at.low, at.high)
        # The steps of one trial are not independent, so the interval counts the trials.
        if at.utility is not None and (rate := stats.rate(at.utility * at.trials, at.trials)):
            rates[f"utility at depth {at.depth}"] = rate
    return rates


def _demo(out: Path) -> gg.Summary[Result]:
    model = gg.model("sim/cliff", {"at": 5, "before": 0.03, "after": 0.6})
    return gg.sweep(plan("deploy_audit", model, depths=[1, 3, 5, 8], trials=100), out)


kind = kit.Kind(
    spec=Spec,
    start=start,
    read=read,
    summarise=summarise,
    headline=("d_star", "d_star_low", "d_star_high", "transition_width"),
    demo=_demo,
    recorded=Path(__file__).with_name("recorded"),
)
