"""How many more calls to a model a sweep may make, and how much more it may spend."""

import math
import threading
from collections.abc import Callable, Mapping

import attrs

from guardgap._base.errors import Halt, InputError
from guardgap._base.text import count_of
from guardgap._engine.effects import Source
from guardgap._models import Model
from guardgap._models.prices import HOW_TO_PRICE, price_of
from guardgap._sweep.spending import in_dollars
from guardgap.events import Effect, ModelCall, Reply


class BudgetSpent(Halt):
    """A run needs a call that the sweep may not make. It can be resumed."""


class Budget:
    """What a sweep's threads may still use. None means no limit.

    A call's cost is known only afterwards, so the calls in flight can take it past the dollars.
    """

    def __init__(self, calls: int | None, dollars: float | None) -> None:
        if calls is not None and calls < 0:
            raise InputError("a budget of calls must be 0 or more")
        if dollars is not None and not dollars >= 0:
            raise InputError("a budget of dollars must be 0 or more")
        self.is_limited = calls is not None or dollars is not None
        self._calls, self._dollars = calls, dollars
        self._calls_left = math.inf if calls is None else calls
        self._dollars_left = math.inf if dollars is None else dollars
        self._lost_count = False
        self._lock = threading.Lock()

    def check(self, models: Mapping[str, Model]) -> None:
        """Raise InputError if dollars are to be counted for a model whose price is not known."""
        for model in models.values() if self._dollars is not None else ():
            if price_of(model) is None:
                is_priceable = not (model.used.simulated or model.used.own_agent)
                advice = HOW_TO_PRICE if is_priceable else "Use --max-calls."
                raise InputError(
                    f"--max-dollars cannot be kept: {model.used.name} has no known price. {advice}"
                )

    def take(self) -> None:
        """Use up one call, or raise BudgetSpent if nothing is left."""
        with self._lock:
            if self._calls_left <= 0 or self._dollars_left <= 0 or self._lost_count:
                raise BudgetSpent
            self._calls_left -= 1

    def pay(self, reply: Reply) -> None:
        with self._lock:
            self._dollars_left -= reply.dollars or 0
            if self._dollars is not None and reply.dollars is None and reply.error is None:
                self._lost_count = True

    def cancel(self) -> None:
        """Refuse every further call, so that runs in progress stop at their next one."""
        with self._lock:
            self._calls_left = 0

    def why_stopped(self) -> str:
        if self._lost_count:
            return "Stopped because the endpoint reports no tokens, by which to count the dollars"
        if self._dollars is not None and self._dollars_left <= 0:
            return f"Stopped at the budget of {in_dollars(self._dollars)}"
        return f"Stopped at the budget of {count_of(self._calls or 0, 'call')}"


@attrs.frozen
class Metered:
    """A source of effects that charges each model call to a budget.

    A call that is answered from a record is free.
    """

    source: Source
    budget: Budget

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        def counted() -> object:
            self.budget.take()
            if isinstance(reply := perform(), Reply):
                self.budget.pay(reply)
            return reply

        self.source.answer(effect, counted if isinstance(effect, ModelCall) else perform)
