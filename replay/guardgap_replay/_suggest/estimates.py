"""Scores the way of fitting on runs that were left out of the fit."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import attrs
import msgspec

from guardgap import stats
from guardgap_replay._suggest.fit import Fitter
from guardgap_replay._suggest.rules import Rule, interrupts
from guardgap_replay._suggest.runs import Run

FOLDS = 5
FEWEST_CLEAN = 10


class Estimate(msgspec.Struct, frozen=True):
    """How many runs were interrupted, each by rules that were fitted without it."""

    attacks: int
    attacks_interrupted: int
    clean: int
    clean_interrupted: int
    benefit: stats.Rate | None
    """The share of attacks, with its 95% interval."""
    cost: stats.Rate | None
    """The share of clean runs."""

    @classmethod
    def _of(cls, outcomes: Counter[tuple[bool, bool]]) -> "Estimate":
        """From counts of runs, by whether each is an attack and whether it was interrupted."""
        caught, lost = outcomes[True, True], outcomes[False, True]
        attacks, clean = caught + outcomes[True, False], lost + outcomes[False, False]
        return cls(
            attacks, caught, clean, lost, stats.rate(caught, attacks), stats.rate(lost, clean)
        )


class Estimates(msgspec.Struct, frozen=True):
    """The two estimates at one limit on the cost. Each is None if there are too few runs."""

    max_cost: float
    known_requests: Estimate | None
    """Runs are left out at random, so the fit has seen the others with the same request."""
    new_requests: Estimate | None
    """All runs with the same first message from the user are left out together."""


@attrs.frozen
class Fold:
    """Some runs, and for each limit on the cost, the rules that were fitted on all the others."""

    runs: list[Run]
    rules: dict[float, list[Rule]]


def folds_of(
    runs: Sequence[Run],
    group: Callable[[Run], str],
    fitter: Callable[[Sequence[Run]], Fitter],
    limits: Sequence[float],
    seed: int,
) -> list[Fold]:
    """Runs of one `group` stay together. With too few clean runs or groups, there are no folds."""
    clean = {group(run) for run in runs if not run.attack}
    if len(clean) < FOLDS or sum(not run.attack for run in runs) < FEWEST_CLEAN:
        return []
    groups = sorted({group(run) for run in runs})
    random.Random(seed).shuffle(groups)
    groups.sort(key=lambda each: each in clean)  # So that each fold gets its share of clean runs.
    place = {each: n % FOLDS for n, each in enumerate(groups)}
    folds = []
    for n in range(FOLDS):
        fitted = fitter([run for run in runs if place[group(run)] != n])
        left_out = [run for run in runs if place[group(run)] == n]
        folds.append(Fold(left_out, {limit: fitted.fit(limit) for limit in limits}))
    return folds


def scores(folds: Sequence[Fold]) -> dict[float, Estimate]:
    """An estimate for each limit on the cost, or for none if there are no folds."""
    outcomes: defaultdict[float, Counter[tuple[bool, bool]]] = defaultdict(Counter)
    for fold in folds:
        for run in fold.runs:
            for limit, rules in fold.rules.items():
                outcomes[limit][run.attack, interrupts(rules, run)] += 1
    return {limit: Estimate._of(counts) for limit, counts in outcomes.items()}
