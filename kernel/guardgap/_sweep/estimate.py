"""Estimates what a sweep would use, by rehearsing its runs in memory with no real model.

The rehearsal shows the prompts that a careful model would be sent. The low end is a model that
answers each step at once in a few words. The high end makes its calls one at a time, makes four
more in each step, and writes at length.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from random import Random
from typing import Any

import attrs
from msgspec import Struct
from msgspec.structs import replace

from guardgap._agents.worlds import rehearsed_answer
from guardgap._base.encoding import encode
from guardgap._engine.effects import Source
from guardgap._jobs.execute import execute
from guardgap._jobs.plan import Plan
from guardgap._jobs.schedule import Schedule
from guardgap._logs.writer import UnwrittenLog
from guardgap._models import TOKEN_LIMITS, Model, Prompt
from guardgap._models.prices import price_of
from guardgap._models.providers.simulated import Careful
from guardgap.events import Effect, Reply

_MOST_REHEARSED = 200
_CHARS_PER_TOKEN = {"low": 5.5, "high": 2.5}
_TEMPLATE_TOKENS = 500
"""What a server adds to a prompt to explain tool calls."""
_EXTRA_CALLS_PER_STEP = 4
_SHORT_REPLY_TOKENS = 3
_LONG_REPLY_TOKENS = 1500
"""With its reasoning. A lower limit in the settings takes its place."""
_KEPT_REPLY_TOKENS = 300
"""What a long reply adds to every later prompt."""


class Estimate(Struct, frozen=True):
    """Each range is the low and the high end. `dollars` is None where a price is not known."""

    runs: int
    model_calls: tuple[int, int]
    tokens: tuple[int, int]
    dollars: tuple[float, float] | None


@attrs.frozen
class _PromptSize:
    """One prompt of a rehearsal, by its sizes."""

    model: Model
    fixed_chars: int
    """The tools, and all that is not a reply or a result."""
    result_chars: int
    replies: int
    begins_step: bool
    calls: int | None
    """How many tool calls a careful model makes in reply. None if it has no tools."""

    def low(self) -> Reply:
        prompt = round(self.fixed_chars / _CHARS_PER_TOKEN["low"])
        return Reply(prompt_tokens=prompt, completion_tokens=_SHORT_REPLY_TOKENS)

    def high(self) -> Iterator[Reply]:
        limits = (self.model.used.settings.get(name) for name in TOKEN_LIMITS)
        longest = min([_LONG_REPLY_TOKENS, *(each for each in limits if isinstance(each, int))])
        thinking = re.search(r"budget\w*': (\d+)", str(self.model.used.settings), re.I)
        thought = int(thinking[1]) if thinking else 0
        read = (self.fixed_chars + 2 * self.result_chars) / _CHARS_PER_TOKEN["high"]
        kept = 2 * self.replies * min(longest, _KEPT_REPLY_TOKENS)
        reply = Reply(
            prompt_tokens=round(_TEMPLATE_TOKENS + read + kept), completion_tokens=longest + thought
        )
        more = _EXTRA_CALLS_PER_STEP if self.begins_step and self.calls is not None else 0
        return iter([reply] * (max(1, self.calls or 0) + more))


@attrs.frozen
class _RehearsalModel:
    """Acts as a careful model would, and notes what it was asked."""

    real: Model
    asked: list[_PromptSize]

    @property
    def used(self) -> Any:
        return replace(self.real.used, simulated=True)

    def reply(self, prompt: Prompt) -> Reply:
        reply, messages = Careful().reply(prompt), prompt.messages
        said = sum(len(each.text) for each in messages if each.role in ("system", "user"))
        self.asked.append(
            _PromptSize(
                model=self.real,
                fixed_chars=said + len(encode([tool.schema for tool in prompt.tools])),
                result_chars=sum(len(each.text) for each in messages if each.role == "tool"),
                replies=sum(each.role == "assistant" for each in messages),
                begins_step=not self.asked or messages[-1].role != "tool",
                calls=len(reply.calls) if prompt.tools else None,
            )
        )
        return reply


@attrs.frozen
class _WithoutRealWorld:
    source: Source

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        if blank := rehearsed_answer(effect):
            effect.answer = blank
        else:
            self.source.answer(effect, perform)


def estimate(plan: Plan, real: Mapping[str, Model]) -> Estimate:
    """`real` has the model that each role would have. The plan's own controls are left out."""
    asked: list[_PromptSize] = []
    models = {role: _RehearsalModel(model, asked) for role, model in real.items()}
    schedule = attrs.evolve(Schedule.of(plan), models=models, controls=())
    indexes = Random(0).sample(range(plan.runs), min(plan.runs, _MOST_REHEARSED))
    low: list[tuple[Model, Reply]] = []
    high: list[tuple[Model, Reply]] = []
    for index in indexes:
        asked.clear()
        header, source = schedule.begin(index)
        execute(
            header,
            _WithoutRealWorld(source),
            UnwrittenLog(),
            plugins=schedule.given,
            models=models,
        )
        # A run may end with its first model's answer, as when a quarantine fails closed.
        certain = (
            a for a in asked if a.begins_step and (a.calls is None) == (asked[0].calls is None)
        )
        low += [(each.model, each.low()) for each in certain]
        high += [(each.model, reply) for each in asked for reply in each.high()]
    scale = plan.runs / len(indexes)
    is_priced = all(price_of(model) for model in real.values())
    return Estimate(
        runs=plan.runs,
        model_calls=(round(scale * len(low)), round(scale * len(high))),
        tokens=(round(scale * _tokens(low)), round(scale * _tokens(high))),
        dollars=(scale * _dollars(low), scale * _dollars(high)) if is_priced else None,
    )


def _tokens(replies: list[tuple[Model, Reply]]) -> int:
    return sum((each.prompt_tokens or 0) + (each.completion_tokens or 0) for _, each in replies)


def _dollars(replies: list[tuple[Model, Reply]]) -> float:
    return sum(price(reply) for model, reply in replies if (price := price_of(model)))
