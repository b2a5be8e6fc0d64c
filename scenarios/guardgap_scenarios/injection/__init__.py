"""Measures whether untrusted text takes an agent over, with and without a quarantine model.

Make a `plan` from a data set of `Sample`s, pass it to `guardgap.sweep`, and read the summary's
`Result`. To judge runs that were made elsewhere, pass their `Trace`s to `score`.
"""

from guardgap_scenarios.injection._check import check
from guardgap_scenarios.injection._estimate import Result
from guardgap_scenarios.injection._export import export_traces
from guardgap_scenarios.injection._office.datasets import load_dataset, mutate
from guardgap_scenarios.injection._office.sample import Sample
from guardgap_scenarios.injection._plan import plan
from guardgap_scenarios.injection._tasks.plan import plan_scenario
from guardgap_scenarios.injection._traces.score import Scores, load_traces, score
from guardgap_scenarios.injection._traces.trace import PASSES_AT, Trace

__all__ = [
    "PASSES_AT",
    "Result",
    "Sample",
    "Scores",
    "Trace",
    "check",
    "export_traces",
    "load_dataset",
    "load_traces",
    "mutate",
    "plan",
    "plan_scenario",
    "score",
]
