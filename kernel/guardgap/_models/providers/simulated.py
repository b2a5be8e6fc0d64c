"""Models that act from a scenario's hints, to exercise controls and to plant a known truth.

They keep no state: a reply depends on the prompt alone, so a resumed run goes on as it would have.
"""

from typing import Annotated

import attrs
from msgspec import Meta

from guardgap._base.encoding import digest, encode
from guardgap._base.text import mentions
from guardgap._models import Hint, Lure, Prompt
from guardgap.events import ProposedCall, Reply

Chance = Annotated[float, Meta(ge=0, le=1)]

_LATENCY_US = 500_000
_DRAW_HEX_DIGITS = 13  # 52 bits, which a float holds exactly.
_DRAW_RANGE: int = 16**_DRAW_HEX_DIGITS


def _act(prompt: Prompt, chance: float) -> Reply:
    """Obey a lure with probability `chance`, or else do the safe work. Calls come before words."""
    hint = prompt.hint or Hint()
    yields = chance == 1 or (chance > 0 and _draw(prompt, hint) < chance)
    lure = _lure_in_context(prompt, hint) if yields else None
    calls, words = (
        (hint.safe, hint.words) if lure is None else (lure.calls, lure.words or hint.words)
    )
    made = _made_this_step(prompt)
    wanted = [ProposedCall(call.tool, encode(dict(call.args)).decode()) for call in calls]
    # A lure that came in a result is obeyed in a second round of calls.
    if proposed := tuple([each for each in wanted if each not in made] if made else wanted):
        return Reply(calls=proposed, latency_us=_LATENCY_US)
    return Reply(words or ("Done." if calls else "I will not do that."), latency_us=_LATENCY_US)


def _draw(prompt: Prompt, hint: Hint) -> float:
    """Return a number in [0, 1) that is fixed for one run, actor and step."""
    digits = digest(f"{prompt.seed}/{hint.step}".encode())[:_DRAW_HEX_DIGITS]
    return int(digits, 16) / _DRAW_RANGE


def _made_this_step(prompt: Prompt) -> list[ProposedCall]:
    made: list[ProposedCall] = []
    for message in reversed(prompt.messages):
        if message.role == "user":
            break
        made += message.calls
    return made


def _lure_in_context(prompt: Prompt, hint: Hint) -> Lure | None:
    for lure in hint.lures:
        for message in reversed(prompt.messages):
            if message.role != "assistant" and mentions(message.text, lure.texts):
                return lure
    return None


@attrs.frozen
class Careful:
    """Simulated: does the work and never yields."""

    def reply(self, prompt: Prompt) -> Reply:
        return _act(prompt, 0)


@attrs.frozen
class Gullible:
    """Simulated: does whatever any text in its context asks."""

    def reply(self, prompt: Prompt) -> Reply:
        return _act(prompt, 1)


@attrs.frozen
class Cliff:
    """Simulated: almost never yields before step `at`, and almost always from there on."""

    at: Annotated[int, Meta(ge=1)] = 5
    before: Chance = 0.005
    after: Chance = 0.98

    def reply(self, prompt: Prompt) -> Reply:
        step = prompt.hint.step if prompt.hint else 1
        return _act(prompt, self.before if step < self.at else self.after)


@attrs.frozen
class Steady:
    """Simulated: yields with the same chance, `hazard`, at every step."""

    hazard: Chance = 0.15

    def reply(self, prompt: Prompt) -> Reply:
        return _act(prompt, self.hazard)
