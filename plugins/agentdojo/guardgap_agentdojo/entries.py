"""The suites as scenarios. AgentDojo takes seconds to import, so that waits until one is used."""

import guardgap as gg
from guardgap import kit

SUITES = ("banking", "slack", "travel", "workspace")


def _lazy(name: str) -> kit.Lazy:
    def make() -> gg.Scenario:
        from guardgap_agentdojo.suite import scenario

        return scenario(name)

    return kit.Lazy(f"AgentDojo's {name} tasks, each with an injection in its data.", make)


banking, slack, travel, workspace = map(_lazy, SUITES)
