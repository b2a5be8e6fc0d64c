"""Where the answers to effects come from.

An effect is anything that could come out differently next time, such as a model's reply. An actor
asks for one through `Run.effect`, and does not know which source answers. A source either performs
the effect or looks its answer up in a log.
"""

from collections.abc import Callable, Iterable
from typing import Protocol

from guardgap._base.errors import Halt
from guardgap._logs.effect_names import traits_of
from guardgap._logs.log import Log
from guardgap.events import Effect

Key = tuple[str, str, int]


class Source(Protocol):
    """Answers the effects of one run."""

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        """Set `effect.answer`, from a recording or by calling `perform`. None means unknown."""


class Divergence(Halt):
    """A replayed actor asked for an effect that the log does not hold."""

    def __init__(self, asked: Effect) -> None:
        super().__init__(asked)
        self.asked = asked


def _key(effect: Effect) -> Key:
    return effect.actor, effect.name, effect.n


def _index(log: Log) -> dict[Key, Effect]:
    return {_key(effect): effect for effect in log.of(Effect)}


class Live:
    """Perform every effect."""

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        effect.answer = perform()


class Strict:
    """Replay: every request must be the recorded one, and nothing is performed."""

    def __init__(self, log: Log) -> None:
        self._recorded = _index(log)

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        recorded = self._recorded.get(_key(effect))
        if recorded is None or recorded.request != effect.request:
            raise Divergence(effect)
        effect._adopt(recorded)


class RecordedThenLive:
    """Resume: use recorded answers until one is missing, failed or was for another request.

    From there on everything is performed, or left to `then`,
    because later records assume the past that was left.
    Where attempts disagree, the last one given wins.
    """

    def __init__(self, attempts: Iterable[Log], then: Source | None = None) -> None:
        self._then = then or Live()
        self._recorded = {
            key: effect
            for attempt in attempts
            for key, effect in _index(attempt).items()
            if not effect.failed and not effect.assumed
        }

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        recorded = self._recorded.get(_key(effect))
        if recorded is not None and recorded.request == effect.request:
            effect._adopt(recorded)
        else:
            self._recorded.clear()
            self._then.answer(effect, perform)


class StandIn:
    """What-if: the recorded answer even for another request, and None where there is none."""

    def __init__(self, log: Log) -> None:
        self._recorded = _index(log)

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        recorded = self._recorded.get(_key(effect))
        if recorded is not None:
            effect._adopt(recorded)


class WithLiveControls:
    """For a run under new controls: performs their effects, and leaves the rest to `source`."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        source = Live() if traits_of(effect).asked_afresh else self._source
        source.answer(effect, perform)
