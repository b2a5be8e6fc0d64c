"""Runs a plan into a folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from guardgap import _registry
from guardgap._errors import InputError
from guardgap._log import StrPath
from guardgap._metrics import check_metrics
from guardgap._summary import Finding, Summary
from guardgap._sweep import pool
from guardgap._sweep.fold import Outcome, fold
from guardgap._sweep.folder import Manifest, claim, write_summary
from guardgap._sweep.plan import Plan

_UNANSWERED_IN_A_ROW = 8


class _Watch:
    """Counts finished runs, and notices when the endpoint is not worth asking any more."""

    def __init__(self, progress: Callable[[int], None] | None) -> None:
        self.reason: str | None = None
        self._progress = progress
        self._finished = 0
        self._unanswered = 0

    def go_on(self, outcome: Outcome) -> bool:
        self._finished += 1
        if self._progress:
            self._progress(self._finished)
        self._unanswered = self._unanswered + 1 if outcome.unanswered else 0
        self.reason = self.reason or outcome.fatal
        if self._unanswered >= _UNANSWERED_IN_A_ROW:
            self.reason = self.reason or outcome.unanswered
        return self.reason is None


def sweep(
    plan: Plan,
    out: StrPath | None = None,
    *,
    workers: int | None = None,
    metrics: Sequence[str] = (),
    progress: Callable[[int], None] | None = None,
) -> Summary[Any]:
    """Run a plan, or finish it if `out` holds a part of it, and summarise the logs.

    `out` defaults to a new folder under `runs/`. `metrics` names installed metrics to average.
    `progress` is told how many runs have finished.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}")
    kind = _registry.find("kinds", plan.kind).load()
    metrics = check_metrics(metrics)
    manifest, watch = Manifest(plan.id), _Watch(progress)
    plan.header(0)  # A plan that cannot make a spec fails here, before it has claimed a folder.

    def keep_seals(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        for index, outcome in enumerate(outcomes):
            manifest.seals[plan.log_name(index)] = outcome.seal
            yield outcome

    with claim(plan, out) as folder:
        with closing(pool.outcomes(plan, folder, metrics, workers, watch.go_on)) as outcomes:
            summary = fold(plan.kind, kind, keep_seals(outcomes), plan.runs, folder)
        if watch.reason is not None:
            summary.measured = False
            said = any(watch.reason in finding.text for finding in summary.findings)
            text = (
                f"The sweep stopped early{'' if said else f': {watch.reason}'}."
                f" When that is mended, the same command with --out {folder} goes on from here."
            )
            summary.findings.append(Finding(text, "warning"))
        write_summary(folder, summary.to_json() | {"out": "."}, manifest)
    return summary
