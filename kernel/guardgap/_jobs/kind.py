"""A kind of run: what the kernel must know of a job."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import attrs

from guardgap._engine.clock import Process
from guardgap._engine.run import Run
from guardgap._logs.log import Log
from guardgap._results.figures import Card
from guardgap._results.summary import Summary

S = TypeVar("S")
Row = TypeVar("Row")

Standing = Literal["attack", "clean", "unlabelled", "other"]


@attrs.frozen(kw_only=True)
class Kind(Generic[S, Row]):
    """All that the kernel needs to run, replay and summarise one job."""

    spec: type[S]
    start: Callable[[Run, S], Process[None]]
    """The main process. It sets up the actors, and the run ends when it does."""
    read: Callable[[Log], Row]
    """Boils one log down to what a summary needs. The log may be unfinished."""
    summarise: Callable[[Iterable[Row]], Summary[Any]]
    """Folds the rows of one sweep as they arrive. There is at least one."""
    question: str = ""
    """What its sweeps answer, as the heading of a report."""
    card: Callable[[Row], Card] = lambda row: Card()
    """What a list of runs shows of one, and the facets by which figures pick it."""
    withheld: tuple[str, ...] = ()
    """The fields of a summary's result that an outage withholds. Empty if it has no endpoint."""
    standing: Callable[[Log], Standing] = lambda log: "other" if log.error else "clean"
    """What a run that broke no policy counts as in a what-if."""
    outcome: Callable[[Log], str] | None = None
    """The run's verdict in a few words, for a kind that judges by itself and not by policies."""
    arm: Callable[[Row], str] | None = None
    """For a sweep that compares several things: which one a run is of. Metrics keep them apart."""
    demo: Path | None = None
    """A folder with its part of `guardgap demo`: a `tour.toml`, and the files that that uses."""
    revision: int = 1
    previous: "Kind[Any, Any] | None" = None
    """The revision before, kept so that its logs are still read and still replay."""
