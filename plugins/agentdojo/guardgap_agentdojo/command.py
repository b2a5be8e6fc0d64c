"""The `agentdojo` command."""

from guardgap import cli
from guardgap_agentdojo.benchmark import plan
from guardgap_agentdojo.entries import SUITES


def agentdojo(
    *,
    model: cli.ModelOptions = cli.ModelOptions(),
    suites: cli.Words = SUITES,
    attack: bool = False,
    sweep: cli.SweepOptions = cli.SweepOptions(),
    output: cli.Output = cli.Output(),
) -> int:
    """Run AgentDojo's tasks under your controls, judged by its own checks.

    Args:
        suites: Any of banking, slack, travel and workspace. By default all.
        attack: Also run each task with each injection.
    """
    planned = plan(model.connect(), suites, attack=attack, controls=sweep.controls, seed=sweep.seed)
    return output.conclude(sweep.run(planned), None)
