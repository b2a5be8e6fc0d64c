"""From logs to a summary, the same way for a sweep that is running and for one on disk."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from guardgap._kind import Kind
from guardgap._log import Log
from guardgap._metrics import Means, Readings, read_metrics
from guardgap._summary import Finding, Summary
from guardgap.events import ModelCall


@attrs.frozen
class Outcome:
    """What is kept of one run once its log is on disk."""

    row: Any
    readings: Readings
    seal: str
    simulated: bool
    fatal: str | None
    """An endpoint's error that every other run would meet too."""
    unanswered: str | None
    """An endpoint's error on the run's very first call."""


def outcome_of(kind: Kind[Any, Any], log: Log, metrics: Sequence[str]) -> Outcome:
    replies = [call.answer for call in log.of(ModelCall) if call.answer]
    return Outcome(
        row=kind.read(log),
        readings=read_metrics(metrics, log),
        seal=log.seal,
        simulated=log.simulated,
        fatal=next((reply.error for reply in replies if reply.fatal), None),
        unanswered=replies[0].error if replies else None,
    )


def fold(
    name: str, kind: Kind[Any, Any], outcomes: Iterable[Outcome], runs: int, folder: Path
) -> Summary[Any]:
    """Summarise outcomes as they arrive. `runs` is how many the sweep was to have."""
    means, seen, simulated = Means(), 0, False

    def rows() -> Iterator[Any]:
        nonlocal seen, simulated
        for outcome in outcomes:
            means.add(outcome.readings)
            seen += 1
            simulated |= outcome.simulated
            yield outcome.row

    summary = kind.summarise(rows())
    summary.kind, summary.folder, summary.simulated = name, str(folder), simulated
    summary.metrics, summary.metric_failures = means.values, means.failures
    warnings = [
        f"The metric {metric} has no value for {failure.runs} of {seen} runs, which its mean leaves"
        f" out: {failure.reason}"
        for metric, failure in means.failures.items()
    ]
    if seen < runs:
        warnings.append(f"This covers only {seen} of the sweep's {runs} runs.")
    summary.findings += [Finding(text, "warning") for text in warnings]
    return summary
