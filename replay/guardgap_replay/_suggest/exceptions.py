"""Fits `provenance`: strict at first, and then loosened by what clean runs did."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from guardgap_replay._suggest.rules import Provenance
from guardgap_replay._suggest.runs import Outside, Run

_FEW_ONE_OFFS, _MANY_ONE_OFFS = 3, 10
_DESTINATION = re.compile(r"^(to|b?cc)$|recipient|address|mail|ur[li]|host|iban|account", re.I)

_Place = tuple[str, str]
"""A tool and one of its arguments."""


def fit_provenance(
    runs: Sequence[Run], tools: Sequence[str], patterns: Sequence[str], max_cost: float
) -> Provenance:
    """Except each value that a clean run also took from outside text, and a URL by its host."""
    guarded = set(tools)
    clean = [run for run in runs if not run.attack]
    attacks = [run for run in runs if run.attack]
    used = [(run, place, each) for run in clean for place, each in _outside(run, guarded)]
    abused = {each.host for run in attacks for call in run.harmful for each in call.outside}
    hosts = {each.host for _, _, each in used if each.is_url} - abused

    def key(each: Outside) -> str:
        return each.host if each.host and each.host in hosts else each.value

    runs_with = Counter(value for _, value in {(run, key(each)) for run, _, each in used})
    filled, one_offs, seen = defaultdict(set), defaultdict(set), defaultdict(set)
    for run, place, each in used:
        filled[place].add(run)
        seen[place].add(key(each))
        if runs_with[key(each)] == 1:
            one_offs[place].add(run)
    caught_at = [
        {place for place, each in _outside(run, guarded) if key(each) not in runs_with}
        for run in attacks
    ]
    vital = {place for _, place, each in used if "@" in each.value or each.host in hosts}
    vital |= {(c.tool, each.argument) for run in attacks for c in run.harmful for each in c.outside}
    calling = Counter(tool for run in clean for tool in run.calls)
    untraced: set[_Place] = set()
    for place in sorted(filled, key=lambda place: (-len(one_offs[place]), place)):
        # The runs with a value that no other has foretell how many will bring a new one.
        new = len(one_offs[place])
        mostly_one_offs = new >= max(_MANY_ONE_OFFS, max_cost * len(clean), len(filled[place]) / 2)
        varies = len(seen[place]) > 1 and len(filled[place]) > 1
        # Tracing a one-time code, which is new in each run, is the same as denying its tool.
        never_repeats = new >= max(_FEW_ONE_OFFS, calling[place[0]] / 2)
        lost = sum(places - untraced == {place} for places in caught_at)
        # An attack does honest work too, and is caught at that as often as a clean run is.
        cheap = lost * len(clean) <= (new + 1) * len(attacks)
        is_safe = not (place in vital or _DESTINATION.search(place[1]))
        if place[1].isidentifier() and (
            mostly_one_offs or (is_safe and (never_repeats or (varies and cheap)))
        ):
            untraced.add(place)
    kept = {key(each) for _, place, each in used if place not in untraced}
    known_hosts = frozenset(each for each in kept if each in hosts)
    values = frozenset(kept - known_hosts)
    return Provenance(tuple(tools), values, known_hosts, frozenset(untraced), tuple(patterns))


def _outside(run: Run, tools: set[str]) -> list[tuple[_Place, Outside]]:
    return [(place, each) for place, each, _ in run.outside if place[0] in tools]
