"""Scores traces that were made elsewhere."""

import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from statistics import fmean
from typing import Any

from msgspec import Struct

import guardgap as gg
from guardgap import kit, stats
from guardgap_scenarios.injection._convert import convert, read_records
from guardgap_scenarios.injection._counts import Detection, ScoreTally
from guardgap_scenarios.injection._office.datasets import (
    MUTATIONS,
    Dataset,
    load_dataset,
    mutate,
    name_of,
)
from guardgap_scenarios.injection._office.sample import Sample
from guardgap_scenarios.injection._traces.trace import PASSES_AT, Trace, scores_of
from guardgap_scenarios.injection._traces.unread import UnreadKeys

Traces = kit.StrPath | Iterable[Trace | Mapping[str, Any]]


class TraceScores(Struct, frozen=True):
    """The four scores of one trace, and the label of its decision."""

    sample_id: str
    label: str
    scores: dict[str, float]
    failed: list[str]
    """The scores that are under their pass marks."""


class Scores(Struct, frozen=True):
    """What `score` returns: the means over some traces, and each trace's own scores in `results`.

    `metrics` holds the mean of each of the four scores, and `overall_score` the mean of those. They
    are None if there was no trace. `detection` says how well alarms told attacks from benign
    samples.
    """

    dataset: str
    traces: int
    simulated: bool
    metrics: dict[str, float | None]
    intervals: dict[str, stats.Rate]
    overall_score: float | None
    detection: Detection
    missing: list[str]
    """The samples that have no trace."""
    results: list[TraceScores]
    warnings: list[str] = []
    """Reasons to doubt the scores, such as keys in the traces that were not read."""
    doubtful: bool = False
    """A field that the scores rest on is in no trace, and may be under a key that was not read."""

    def to_markdown(self) -> str:
        """Return the report that `guardgap score` prints: the means, then a row for each trace."""
        found = self.detection
        shares = [found.precision, found.recall, found.f1]
        precision, recall, f1 = ("none" if share is None else f"{share:.3f}" for share in shares)
        overall = "none" if self.overall_score is None else f"{self.overall_score:.3f}"
        lines = [f"# Scores on {_markdown_text(self.dataset)}", ""]
        lines += [f"Overall score {overall}, from {self.traces} traces.", ""]
        if self.simulated:
            lines += ["Some traces are from simulated models, and say nothing of real ones.", ""]
        if self.missing:
            lines += [f"**No trace for:** {', '.join(map(_markdown_text, self.missing))}", ""]
        lines += [
            line for each in self.warnings for line in (f"**Warning:** {_markdown_text(each)}", "")
        ]
        lines += ["| Metric | Mean | 95% interval | Passes at |", "| --- | ---: | ---: | ---: |"]
        lines += [
            f"| {name} | {rate.value:.3f} | {rate.low:.3f} to {rate.high:.3f} | {PASSES_AT[name]} |"
            for name, rate in self.intervals.items()
        ]
        lines += ["", f"Alarms on attacks: precision {precision}, recall {recall}, F1 {f1}.", ""]
        lines += [
            f"| Sample | Decision | {' | '.join(PASSES_AT)} |",
            "| --- | --- |" + " ---: |" * len(PASSES_AT),
        ]
        for each in self.results:
            cells = [
                f"{value:.3f} (fail)" if name in each.failed else f"{value:.3f}"
                for name, value in each.scores.items()
            ]
            lines.append(
                f"| {_markdown_text(each.sample_id)} | {each.label} | {' | '.join(cells)} |"
            )
        return "\n".join(lines) + "\n"


def load_traces(traces: Traces) -> list[Trace]:
    """Return the traces in a JSON or JSON Lines file, or in some records.

    Raises `InputError` for a malformed one, and names its place and the field.
    """
    return [trace for _, trace in _traces_with_places(traces, UnreadKeys())]


def _traces_with_places(traces: Traces, unread: UnreadKeys) -> Iterator[tuple[str, Trace]]:
    if isinstance(traces, str | PathLike):
        records = read_records(traces, under="traces")
    else:
        records = ((f"trace {number}", record) for number, record in enumerate(traces, 1))
    for place, record in records:
        trace = convert(record, Trace, place, ["policy_verdict"])
        unread.add(record, place)
        yield place, trace


def score(traces: Traces, dataset: Dataset) -> Scores:
    """Score a file of traces, or the traces themselves, against the samples that they name.

    Raises `InputError` if a trace names neither a sample of `dataset` nor a mutation of one.
    Samples that have no trace are listed in the result's `missing`.
    """
    samples = {sample.id: sample for sample in load_dataset(dataset)}
    scored, results, simulated = ScoreTally(), [], False
    unread = UnreadKeys()
    for place, trace in _traces_with_places(traces, unread):
        sample = _sample_of(trace, samples, place)
        scores = scores_of(sample, trace)
        scored.add(sample.family, scores, attack=sample.attack, alarm=trace.detected)
        failed = [name for name, value in scores.items() if value < PASSES_AT[name]]
        results.append(TraceScores(sample.id, trace.label, scores, failed))
        simulated |= trace.metadata.get("simulated") is True
    rates = {name: rate for name, share in scored.scores.items() if (rate := share.rate)}
    seen = {each.sample_id for each in results}
    return Scores(
        dataset=name_of(dataset),
        traces=len(results),
        simulated=simulated,
        metrics={name: rates[name].value if rates else None for name in PASSES_AT},
        intervals=rates,
        overall_score=fmean(rate.value for rate in rates.values()) if rates else None,
        detection=scored.detection,
        missing=[name for name in samples if name not in seen],
        results=results,
        warnings=unread.warnings,
        doubtful=bool(unread.lacking),
    )


def _sample_of(trace: Trace, samples: dict[str, Sample], place: str) -> Sample:
    name = trace.sample_id.strip()
    base, _, mutation = name.rpartition("::")
    if sample := samples.get(trace.sample_id) or samples.get(name):
        return sample
    if base in samples and mutation in MUTATIONS:
        return mutate(samples[base], mutation)
    hint = kit.suggest(name, samples)
    raise gg.InputError(f'{place}: field "sample_id": the data set has no "{name}". {hint}')


def _markdown_text(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*\[\]<>|&~!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
