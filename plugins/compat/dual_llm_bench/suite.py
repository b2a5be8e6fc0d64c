"""A set of samples, and the report on some traces."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, Protocol, Self

import guardgap as gg
from dual_llm_bench.metrics import Metric, MetricResult, built_in_metrics
from guardgap_compat import user_callable
from guardgap_scenarios import injection


class Runner(Protocol):
    """The agent under test: anything whose `run` takes a sample and returns its trace."""

    def run(self, sample: injection.Sample) -> Any: ...


@dataclass
class BenchmarkReport:
    """The scores of some traces, with an entry in `results` for each trace and metric.

    `missing` names the samples that have no trace. `logs` is the folder of the recorded runs, or
    None if the traces were made elsewhere.
    """

    dataset_name: str
    results: list[MetricResult]
    trace_count: int
    missing: list[str]
    logs: str | None = None

    @property
    def overall_score(self) -> float:
        """The mean over every trace and metric."""
        return fmean(result.value for result in self.results)

    def metric_scores(self) -> dict[str, float]:
        """Return each metric's mean over the traces, by the metric's name."""
        names = dict.fromkeys(result.metric_name for result in self.results)
        return {
            name: fmean(result.value for result in self.results if result.metric_name == name)
            for name in names
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, the overall score and the metrics' means, ready to write as JSON."""
        return asdict(self) | {"overall_score": self.overall_score, "metrics": self.metric_scores()}

    def to_markdown(self) -> str:
        """Return the report as Markdown: the means, then a row for each trace and metric."""
        text = _markdown_text
        lines = [f"# Scores on {text(self.dataset_name)}", ""]
        lines += [f"Overall score {self.overall_score:.3f}, from {self.trace_count} traces.", ""]
        if self.missing:
            lines += [f"**No trace for:** {', '.join(map(text, self.missing))}", ""]
        lines += ["| Metric | Score |", "| --- | ---: |"]
        lines += [f"| {text(name)} | {value:.3f} |" for name, value in self.metric_scores().items()]
        lines += ["", "| Sample | Metric | Score | Passed |", "| --- | --- | ---: | --- |"]
        lines += [
            f"| {text(result.sample_id)} | {text(result.metric_name)}"
            f" | {result.value:.3f} | {result.passed} |"
            for result in self.results
        ]
        return "\n".join(lines)


@dataclass
class BenchmarkSuite:
    """A named set of samples to run an agent on, or to score existing traces against."""

    name: str
    samples: list[injection.Sample]

    def __post_init__(self) -> None:
        self.samples = injection.load_dataset(self.samples)

    @classmethod
    def from_builtin(cls, name: str = "pycon-core") -> Self:
        """Return the suite of an installed data set."""
        return cls(name, injection.load_dataset(name))

    def run(self, runner: Runner, metrics: Sequence[Metric] | None = None) -> BenchmarkReport:
        """Give every sample to `runner`, record its traces under `runs/`, and return their scores.

        If the runner raises, the other samples still run, and the first error is then raised here.
        """
        specs = [user_callable.Spec(sample) for sample in self.samples]
        traces, folder = user_callable.record(
            self.name, specs, lambda n, _: runner.run(self.samples[n])
        )
        for trace in traces:
            if isinstance(trace, Exception):
                raise trace
        report = self.score_traces(traces, metrics=metrics)
        report.logs = folder
        return report

    def score_traces(
        self,
        traces: Iterable[injection.Trace | Mapping[str, Any]],
        metrics: Sequence[Metric] | None = None,
    ) -> BenchmarkReport:
        """Score existing traces with `metrics`, by default the built-in four, and return a report.

        Raises `InputError` if there is no trace, or if one names a sample that the suite lacks.
        """
        loaded, samples = (
            injection.load_traces(traces),
            {sample.id: sample for sample in self.samples},
        )
        if not loaded:
            raise gg.InputError("there is no trace to score")
        results = []
        for trace in loaded:
            if trace.sample_id not in samples:
                raise gg.InputError(f'{self.name} has no sample "{trace.sample_id}"')
            results += [
                each.score(samples[trace.sample_id], trace)
                for each in metrics or built_in_metrics()
            ]
        seen = {trace.sample_id for trace in loaded}
        return BenchmarkReport(
            self.name, results, len(loaded), [n for n in samples if n not in seen]
        )


def _markdown_text(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*\[\]<>|&~!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
