"""Puts runs under fitted rules as real what-ifs."""

from collections.abc import Mapping, Sequence
from functools import partial
from tempfile import TemporaryDirectory

import guardgap as gg
from guardgap import events as ev
from guardgap import kit
from guardgap_replay._suggest.estimates import Fold
from guardgap_replay._suggest.rules import Rule
from guardgap_replay._suggest.runs import Run
from guardgap_replay._whatif.original import Original
from guardgap_replay._whatif.plan import derive_run

_Sets = list[tuple[str, list[ev.ControlUsed]]]


def plan_held_out(folds: Mapping[str, Sequence[Fold]], reviewer: kit.Reviewer) -> kit.Plan:
    """Each run is put under the rules that were fitted without it, for each estimate and limit."""
    sets: _Sets = []
    runs: list[tuple[Original, int]] = []
    for estimate, those in folds.items():
        for fold in those:
            for limit, rules in fold.rules.items():
                runs += [(run.original, len(sets)) for run in fold.runs]
                sets.append((f"{estimate}, max-cost {limit:g}", _as_controls(rules)))
    return _plan(runs, sets, reviewer)


def unstopped(attacks: Sequence[Run], rules: Sequence[Rule], reviewer: kit.Reviewer) -> list[Run]:
    """The attacks whose harm these rules do not prevent.

    A blocked call changes what other rules and the policies see. So a recording whose harm is known
    is run again, with all the rules at once.
    """
    marked = [run for run in attacks if run.original.harmful and run.is_recording]
    stopped: dict[Run, bool | None] = {}
    if marked:
        plan = _plan([(run.original, 0) for run in marked], [("", _as_controls(rules))], reviewer)
        with TemporaryDirectory() as folder:
            results = gg.sweep(plan, folder, workers=1).result.results
        stopped = {run: result.stopped for run, result in zip(marked, results, strict=True)}
    return [
        run for run in attacks if not (stopped[run] if run in stopped else _is_blocked(run, rules))
    ]


def _is_blocked(run: Run, rules: Sequence[Rule]) -> bool:
    blocked = {call for rule in rules for call in rule.blocked(run)}
    return all(calls & blocked for calls in run.targets)


def _as_controls(rules: Sequence[Rule]) -> list[ev.ControlUsed]:
    return kit.load_controls([rule.table for rule in rules])


def _plan(runs: Sequence[tuple[Original, int]], sets: _Sets, reviewer: kit.Reviewer) -> kit.Plan:
    return kit.Plan(
        kind="whatif",
        name="suggest",
        work=(runs, sets, reviewer.rules),
        runs=len(runs),
        derive=partial(_derive, runs, sets, reviewer),
        code=reviewer.functions,
        stem="whatif",
    )


def _derive(
    runs: Sequence[tuple[Original, int]], sets: _Sets, reviewer: kit.Reviewer, header: ev.Header
) -> tuple[ev.Header, kit.Source]:
    original, which = runs[header.sweep.index]
    return derive_run(header, original, *sets[which], reviewer)
