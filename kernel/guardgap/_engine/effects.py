"""The one door for nondeterminism.

An actor asks its run for an effect and does not know which of four sources answers. A source
fills in the effect's `answer`, by performing it or from a record.
"""

from collections.abc import Callable, Iterable
from typing import Protocol

from guardgap._base.errors import Halt
from guardgap._logs.log import Log
from guardgap.events import Effect

Key = tuple[str, str, int]


class Source(Protocol):
    def answer(self, effect: Effect, perform: Callable[[], object]) -> None: ...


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
