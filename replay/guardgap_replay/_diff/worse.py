"""The gate of `diff --fail-if-worse`."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

import guardgap as gg
from guardgap import kit
from guardgap_replay._diff.chance import LEVEL, Scores, fallen

_NAME = "fail-if-worse"


def find_worse(
    old: gg.Summary[Any], new: gg.Summary[Any], *, comparable: bool
) -> tuple[list[str], kit.Check]:
    """The rates of safety or of utility that are worse in `new`, and the gate's verdict."""
    scores = _scores_of_both(old, new, lambda card: card.scores)
    if not comparable:
        return [], kit.Check(None, "the sweeps measure different things", _NAME)
    if not scores:
        return [], kit.Check(None, "the sweeps share no rate of safety or of utility", _NAME)
    failing = fallen({name: each.p_of_fall() for name, each in scores.items()})
    pairing = "paired" if all(each.paired for each in scores.values()) else "not paired"
    method = f"The test allows for the number of rates ({len(scores)}), and the runs were {pairing}"
    if worse := [name for name in scores if name in failing]:
        return worse, kit.Check(
            False, f"worse by more than chance: {', '.join(worse)}. {method}", _NAME
        )
    for sweep in (old, new):
        if sweep.incomplete or not sweep.measured:
            return [], kit.Check(None, f"{sweep.folder} gave no full result", _NAME)
    (finished,) = _scores_of_both(old, new, _was_judged).values()
    if finished.p_of_fall() <= LEVEL and fmean(finished.second) < 1:
        why = f"more runs of {new.folder} failed or could not be judged, which could hide a fall"
        return [], kit.Check(None, why, _NAME)
    for name, each in scores.items():
        if each.least_p() > LEVEL / len(scores) and fmean(each.second) < fmean(each.first):
            why = f"{name} is worse, with too few runs or samples for any change to beat chance"
            return [], kit.Check(None, why, _NAME)
    falls = {name: each.missable_fall(LEVEL / len(scores)) for name, each in scores.items()}
    widest = max(falls, key=lambda name: falls[name])
    missed = (
        f"A fall of up to {100 * falls[widest]:.0f} points, in {widest}, could have been missed"
    )
    return [], kit.Check(True, f"no rate is worse by more than chance. {method}. {missed}", _NAME)


def _was_judged(card: kit.Card) -> dict[str, float]:
    return {"judged": float(bool(card.scores) and "an error" not in card.facets["has"])}


def _scores_of_both(
    old: gg.Summary[Any], new: gg.Summary[Any], read: Callable[[kit.Card], Mapping[str, float]]
) -> dict[str, Scores]:
    first, second = (_by_unit(each, read) for each in (old, new))
    return {name: Scores.of(first[name], second[name]) for name in first if name in second}


def _by_unit(
    summary: gg.Summary[Any], read: Callable[[kit.Card], Mapping[str, float]]
) -> dict[str, dict[str, float]]:
    """Each rate's mean score in each unit. The runs of one unit stand or fall together."""
    values: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for card in summary.cards:
        for name, score in read(card).items():
            values[name][card.unit].append(score)
    return {name: {u: fmean(each) for u, each in units.items()} for name, units in values.items()}
