"""Hypothesis as the adversary. It brings a scenario's own strategies, and odd values by type."""

import string
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import hypothesis
from hypothesis import configuration
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from guardgap._base.encoding import plain
from guardgap._fuzz.chain import CallChain
from guardgap._fuzz.choices import Choice, is_in_range
from guardgap._fuzz.generate import generate
from guardgap._fuzz.menu import Menu

_BY_TYPE: dict[object, st.SearchStrategy[Any]] = {
    "integer": st.integers(),
    "number": st.floats(allow_nan=False, allow_infinity=False),
    "string": st.text(string.printable, max_size=20),
}


class _HypothesisChooser:
    """A `Chooser` whose decisions Hypothesis draws, and so can shrink."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def below(self, bound: int) -> int:
        return self._draw(st.integers(0, bound - 1))

    def value(self, choice: Choice) -> Any:
        if choice.strategy is not None:
            return plain(self._draw(choice.strategy))
        free = choice.kind is not None and not choice.offered
        if (
            free
            and (odd := _BY_TYPE.get(str(choice.schema.get("type")))) is not None
            and self.below(2)
        ):
            drawn = self._draw(odd)
            return drawn if _is_within_limits(drawn, choice.schema) else choice.values[0]
        return choice.values[self.below(len(choice.values))]


def _is_within_limits(value: str | float, schema: Mapping[str, Any]) -> bool:
    if not isinstance(value, str):
        return is_in_range(value, schema)
    lengths = {"minimum": schema.get("minLength"), "maximum": schema.get("maxLength")}
    return "pattern" not in schema and is_in_range(len(value), lengths)


def chains(
    menus: Mapping[int | None, Menu], shortest: int, longest: int, *, timing: bool
) -> st.SearchStrategy[CallChain]:
    @st.composite
    def chain(draw: st.DrawFn) -> CallChain:
        return generate(
            menus, draw(st.integers(shortest, longest)), _HypothesisChooser(draw), timing=timing
        )

    return chain()


class _StopSearch(BaseException):
    """Ends Hypothesis's loop early. It is no Exception, so it does not count as a failed test."""


def feed(
    strategy: st.SearchStrategy[CallChain],
    count: int,
    seed: int,
    go_on: Callable[[CallChain], bool],
) -> None:
    """Give `go_on` up to `count` chains, until it returns False."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def explore(chain: CallChain) -> None:
        if not go_on(chain):
            raise _StopSearch

    with _isolated(), suppress(_StopSearch):
        explore()


@contextmanager
def _isolated() -> Iterator[None]:
    """Keep Hypothesis out of the user's folder, and the user's modules out of Hypothesis.

    It writes caches even with no database. It also draws constants from whichever local modules are
    imported, so one seed would give other chains from a checkout than from a wheel. It has no
    setting for that.
    """
    no_constants = providers.Constants()  # type: ignore[attr-defined]
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.object(configuration, "__hypothesis_home_directory", configuration.Path(home)),  # type: ignore[attr-defined]
        mock.patch.object(providers, "_get_local_constants", lambda: no_constants),
    ):
        providers.CONSTANTS_CACHE.cache.clear()
        try:
            yield
        finally:
            providers.CONSTANTS_CACHE.cache.clear()
