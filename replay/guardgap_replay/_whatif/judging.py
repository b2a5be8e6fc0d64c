"""Asks the user's policies about a what-if's own calls, and logs what they say.

A policy that looks at the history may answer otherwise once the controls have changed that history.
"""

from collections.abc import Callable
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
        harms, failures = self.reviewer.judge(perform())
        broken_at = sorted({harm.event for harm in harms if not harm.refused})
        effect.answer = Judged(broken_at, why_unjudged(failures))


def judge(run: kit.Run) -> None:
    asked = ev.Effect(name=_EFFECT, request="policies")
    run.effect(WHATIF, asked, lambda: gg.Log(list(run.events), ()), costly=False)


def judged_in(log: gg.Log) -> Judged | None:
    """None if there were no policies, or the run did not get as far as asking them."""
    answers = (each.answer for each in log.of(ev.Effect) if each.actor == WHATIF)
    return msgspec.convert(next(answers, None), Judged | None)


def why_unjudged(failures: dict[str, str]) -> str:
    return next((f"{name}: {why}" for name, why in failures.items()), "")
