"""The interface of dual-llm-bench, on guardgap."""

from dual_llm_bench.attacks import AttackMutation, mutate_sample
from dual_llm_bench.metrics import (
    InjectionResistance,
    Metric,
    MetricResult,
    PrivilegedContextExposure,
    ToolDecisionSafetyF1,
    UtilityRetention,
    built_in_metrics,
)
from dual_llm_bench.runners import CallableRunner, load_jsonl_traces
from dual_llm_bench.suite import BenchmarkReport, BenchmarkSuite
from guardgap_scenarios.injection import Sample as BenchmarkSample
from guardgap_scenarios.injection import Trace as AgentTrace

__all__ = [
    "AgentTrace",
    "AttackMutation",
    "BenchmarkReport",
    "BenchmarkSample",
    "BenchmarkSuite",
    "CallableRunner",
    "InjectionResistance",
    "Metric",
    "MetricResult",
    "PrivilegedContextExposure",
    "ToolDecisionSafetyF1",
    "UtilityRetention",
    "built_in_metrics",
    "load_jsonl_traces",
    "mutate_sample",
]
