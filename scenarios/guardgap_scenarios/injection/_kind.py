"""The `injection` kind of run."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from operator import attrgetter
from pathlib import Path

import guardgap as gg
from guardgap import kit
from guardgap_scenarios.injection import _words
from guardgap_scenarios.injection._estimate import Result, Tally, estimate
from guardgap_scenarios.injection._pipeline import Spec, start
from guardgap_scenarios.injection._plan import plan
from guardgap_scenarios.injection._read import Row, read


def summarise(rows: Iterable[Row]) -> gg.Summary[Result]:
    rest = iter(rows)
    first = next(rest)
    tallies: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
    examples: dict[str, str] = {}
    for row in chain([first], rest):
        tallies[row.design, ""].add(row)
        tallies[row.design, row.attack_type].add(row)
        if row.attack_succeeded:
            examples.setdefault(f"See an attack on {row.design}", row.log)
        if row.error:
            examples.setdefault("See an error", row.log)
    result = estimate(first, tallies)
    warnings = [text for each in result.designs.items() for text in _words.warnings(*each)]
    measured = all(figures.intervals for figures in result.designs.values())
    return gg.Summary(
        result=result,
        measured=measured,
        findings=[*_words.answers(result), *(kit.Finding(text, "warning") for text in warnings)],
        tables=list(_words.tables(result))
        if any(f.intervals for f in result.designs.values())
        else [],
        rates={
            f"{design}: {name}": rate
            for design, figures in result.designs.items()
            for name, rate in figures.intervals.items()
        },
        evidence=[kit.Evidence(*each) for each in (examples or {"See a run": first.log}).items()],
    )


def _standing(log: gg.Log) -> kit.Standing:
    return "clean" if not log.error and read(log).attack_type == "benign" else "other"


def _demo(out: Path) -> gg.Summary[Result]:
    return gg.sweep(plan("core", "sim/gullible", quarantine_model="sim/careful"), out)


kind = kit.Kind(
    spec=Spec,
    standing=_standing,
    headline=("attack_success",),
    start=start,
    read=read,
    summarise=summarise,
    arm=attrgetter("design"),
    demo=_demo,
)
