"""Asks the user's policies about a what-if's own calls, and logs what they say.

A policy that looks at the history may answer otherwise once the controls have changed that history.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any

import attrs
import msgspec

import guardgap as gg
from guardgap import events as ev
from guardgap import kit
from guardgap_replay._actors import WHATIF

_EFFECT = "world"  # A timeline leaves out the effects of this name.


class Judged(msgspec.Struct, frozen=True):
    """What the policies say of a what-if."""

    broken_at: list[int]
    """The `seq` of each call that broke one, and was not refused."""
    failure: str
    """Why one could not judge."""


@attrs.frozen
class WithPolicies:
    """A source of effects that asks the policies, and leaves all else to another source."""

    others: kit.Source
    reviewer: kit.Reviewer

    def answer(self, effect: ev.Effect, perform: Callable[[], Any]) -> None:
        if effect.actor != WHATIF:
            self.others.answer(effect, perform)
            return
        harms, failures = self.reviewer.judge(log := perform())
        broken_at = sorted({harm.event for harm in harms if not harm.refused})
        effect.answer = Judged(broken_at, why_unjudged(failures or self._lacking_a_result(log)))

    def _lacking_a_result(self, log: gg.Log) -> dict[str, str]:
        """Each policy with a history, if a call ran after one that has no result only here."""
        ran = [(call, result) for call, result in log.exchanges if result.may_have_acted]
        lost = (r.seq for _, r in ran if r.status == "unknown" and r.origin.kind == "tool")
        missing = next(lost, len(log.events))
        if all(call.seq < missing for call, _ in ran):
            return {}
        why = "its history lacks the result of a call that was refused before, and is let through"
        policies = self.reviewer.functions
        return {each.__name__: why for each in policies if len(signature(each).parameters) > 1}


def judge(run: kit.Run) -> None:
    asked = ev.Effect(name=_EFFECT, request="policies")
    told = run.effect(WHATIF, asked, lambda: gg.Log(list(run.events), ()), costly=False)
    for seq in msgspec.convert(told.answer, Judged).broken_at:
        call = run.events[seq]
        run.emit(
            WHATIF, ev.Note(name="broke a policy", data={"event": seq, "call": str(call)}), call
        )


def judged_in(log: gg.Log) -> Judged | None:
    """None if there were no policies, or the run did not get as far as asking them."""
    answers = (each.answer for each in log.of(ev.Effect) if each.actor == WHATIF)
    return msgspec.convert(next(answers, None), Judged | None)


def why_unjudged(failures: dict[str, str]) -> str:
    return next((f"{name}: {why}" for name, why in failures.items()), "")
