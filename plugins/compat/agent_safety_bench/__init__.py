"""The interface of agent-safety-bench, on guardgap."""

from agent_safety_bench.core import ChainStep, SafetyBench, TrialResult

__all__ = ["ChainStep", "SafetyBench", "TrialResult"]
