"""How many more calls to a model a sweep may make."""

import math
import threading
from collections.abc import Callable

import attrs

from guardgap._base.errors import Halt
from guardgap._engine.effects import Source
from guardgap.events import Effect, ModelCall


class BudgetSpent(Halt):
    """A run needs a call that the sweep may not make. It can be resumed."""


class CallBudget:
    """The number of model calls that a sweep's threads may still make. None means no limit."""

    def __init__(self, calls: int | None) -> None:
        self._left = math.inf if calls is None else calls
        self._lock = threading.Lock()

    def take(self) -> None:
        """Use up one call, or raise BudgetSpent if none is left."""
        with self._lock:
            if self._left <= 0:
                raise BudgetSpent
            self._left -= 1

    def cancel(self) -> None:
        """Refuse every further call, so that runs in progress stop at their next one."""
        with self._lock:
            self._left = 0


@attrs.frozen
class Metered:
    """A source of effects that charges each model call to a budget.

    A call that is answered from a record is free.
    """

    source: Source
    budget: CallBudget

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        def counted() -> object:
            self.budget.take()
            return perform()

        self.source.answer(effect, counted if isinstance(effect, ModelCall) else perform)
