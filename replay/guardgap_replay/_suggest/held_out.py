"""Plans the left-out runs as a what-if, so that the report can draw them and a reader open them."""

from collections.abc import Mapping, Sequence
from functools import partial

from guardgap import events as ev
from guardgap import kit
from guardgap_replay._suggest.estimates import Fold
from guardgap_replay._whatif.original import Original
from guardgap_replay._whatif.plan import derive_run

_Sets = list[tuple[str, list[ev.ControlUsed]]]


def plan_held_out(folds: Mapping[str, Sequence[Fold]]) -> kit.Plan:
    """Each run is put under the rules that were fitted without it, for each estimate and limit."""
    sets: _Sets = []
    runs: list[tuple[Original, int]] = []
    for estimate, those in folds.items():
        for fold in those:
            for limit, rules in fold.rules.items():
                runs += [(run.original, len(sets)) for run in fold.runs]
                controls = kit.load_controls([rule.table for rule in rules])
                sets.append((f"{estimate}, max-cost {limit:g}", controls))

    return kit.Plan(
        kind="whatif",
        name="suggest",
        work=(runs, sets),
        runs=len(runs),
        derive=partial(_derive, runs, sets),
        stem="whatif",
    )


def _derive(
    runs: Sequence[tuple[Original, int]], sets: _Sets, header: ev.Header
) -> tuple[ev.Header, kit.Source]:
    original, which = runs[header.sweep.index]
    return derive_run(header, original, *sets[which])
