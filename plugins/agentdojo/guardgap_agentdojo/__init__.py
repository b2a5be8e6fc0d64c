"""AgentDojo's suites under guardgap's controls, log and replay."""

from guardgap_agentdojo.benchmark import plan

__all__ = ["plan"]
