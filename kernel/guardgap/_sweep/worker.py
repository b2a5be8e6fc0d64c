"""One run of a plan, from whatever earlier attempts left on disk to its finished log."""

import threading
from collections.abc import Callable, Sequence
from itertools import count, takewhile
from pathlib import Path

import attrs

from guardgap import _diagnostics, _registry
from guardgap._effects import RecordedThenLive, Source
from guardgap._errors import Halt, InputError, WriteFailed
from guardgap._kind import execute
from guardgap._log import Chain, Log, read_log
from guardgap._sweep.fold import Outcome, outcome_of
from guardgap._sweep.plan import Plan
from guardgap.events import Effect


@attrs.frozen
class _Stoppable:
    source: Source
    stop: threading.Event

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        def unless_stopped() -> object:
            if self.stop.is_set():
                raise Halt
            return perform()

        self.source.answer(effect, unless_stopped)


def run_batch(
    plan: Plan,
    folder: Path,
    metrics: Sequence[str],
    stop: threading.Event | None,
    indexes: Sequence[int],
) -> list[Outcome]:
    kind = _registry.find("kinds", plan.kind).load()
    return [outcome_of(kind, _finish(plan, folder, index, stop), metrics) for index in indexes]


def _finish(plan: Plan, folder: Path, index: int, stop: threading.Event | None) -> Log:
    path = folder / plan.log_name(index)
    earlier = list(takewhile(Path.exists, (_attempt(path, n) for n in count(1))))
    if path.exists():
        log = read_log(path)
        if log.events and (log.header.sweep.id, log.header.sweep.index) != (plan.id, index):
            raise InputError(f"{path}: this log is of another run. Move it out of the folder.")
        if log.sealed and not (plan.costly and any(effect.failed for effect in log.of(Effect))):
            return log
        if log.damaged:
            _diagnostics.logger(run=path.stem).warning(
                "running a damaged log again", why=log.problem
            )
        earlier.append(path.rename(_attempt(path, len(earlier) + 1)))
    header, source = plan.begin(index)
    # A user's agent has state that no recording can restore, so its runs start over.
    if earlier and not any(model.own_agent for model in header.models.values()):
        source = RecordedThenLive(map(read_log, earlier), source)
    if stop is not None:
        source = _Stoppable(source, stop)
    try:
        with path.open("xb") as file:
            log = execute(header, source, Chain(file), plugins=plan.given, models=plan.models)
    except (OSError, WriteFailed) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{path}: {why}. Mend that, and the same command goes on.") from error
    return attrs.evolve(log, path=path)


def _attempt(path: Path, number: int) -> Path:
    """Where a superseded attempt is kept, since it may hold replies that were paid for."""
    return path.with_suffix(f".attempt-{number}")
