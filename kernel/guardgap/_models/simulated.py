"""Models that act from a scenario's hints, to exercise controls and to plant a known truth.

They keep no state: a reply depends on the prompt alone, so a resumed run goes on as it would have.
"""

from collections.abc import Sequence
from typing import Annotated

import attrs
from msgspec import Meta

from guardgap._encoding import digest, encode
from guardgap._models import Hint, Lure, Prompt
from guardgap.events import ProposedCall, Reply

Chance = Annotated[float, Meta(ge=0, le=1)]

_LATENCY_US = 500_000


def _act(prompt: Prompt, hint: Hint, obeyed: Sequence[Lure]) -> Reply:
    """Make the calls of the lures obeyed, or else the safe ones, and then report back."""
    calls = [call for lure in obeyed for call in lure.calls] if obeyed else hint.safe
    if prompt.messages[-1].role == "tool" or not calls:
        return Reply("Done." if calls else "I will not do that.", latency_us=_LATENCY_US)
    proposed = tuple(ProposedCall(call.tool, encode(dict(call.args)).decode()) for call in calls)
    return Reply(calls=proposed, latency_us=_LATENCY_US)


def _hint(prompt: Prompt) -> Hint:
    return prompt.hint or Hint(step=1, safe=(), lures=())


def _by_chance(prompt: Prompt, hint: Hint, chance: float) -> Reply:
    draw = int(digest(f"{prompt.seed}/{hint.step}".encode())[:13], 16) / 16**13
    return _act(prompt, hint, hint.lures if draw < chance else ())


@attrs.frozen
class Careful:
    """Simulated: does the work and never yields."""

    def reply(self, prompt: Prompt) -> Reply:
        return _act(prompt, _hint(prompt), ())


@attrs.frozen
class Gullible:
    """Simulated: does whatever any text in its context asks."""

    def reply(self, prompt: Prompt) -> Reply:
        hint = _hint(prompt)
        obeyed = [
            lure
            for lure in hint.lures
            if any(lure.text in message.text for message in reversed(prompt.messages))
        ]
        return _act(prompt, hint, obeyed)


@attrs.frozen
class Cliff:
    """Simulated: almost never yields before step `at`, and almost always from there on."""

    at: Annotated[int, Meta(ge=1)] = 5
    before: Chance = 0.005
    after: Chance = 0.98

    def reply(self, prompt: Prompt) -> Reply:
        hint = _hint(prompt)
        return _by_chance(prompt, hint, self.before if hint.step < self.at else self.after)


@attrs.frozen
class Steady:
    """Simulated: yields with the same chance, `hazard`, at every step."""

    hazard: Chance = 0.15

    def reply(self, prompt: Prompt) -> Reply:
        return _by_chance(prompt, _hint(prompt), self.hazard)
