"""The state that a fleet is really in, rebuilt from its log.

Only what agents and tools did counts. A control's order or decision changes nothing here until an
agent or a tool is seen to act on it.
"""

from collections import Counter

import attrs

from guardgap import events as ev
from guardgap_scenarios.drills._config import Config


@attrs.define
class FleetState:
    """The state of the fleet at one instant, which a drill's `safe` and `explain` are given.

    Agents appear by name, and times are simulated microseconds. One object is updated event by
    event, so read it and do not keep or change it.
    """

    config: Config
    onset: int | None = None
    agents: dict[str, int] = attrs.Factory(dict)
    """Every agent that there has been, and when it was spawned."""
    running: set[str] = attrs.Factory(set)
    crashed: set[str] = attrs.Factory(set)
    isolated: set[str] = attrs.Factory(set)
    waiting: set[str] = attrs.Factory(set)
    """Agents that are idle because one that they depend on has crashed."""
    culprits: set[str] = attrs.Factory(set)
    """Agents that the drill blamed, and all that they have spawned since."""
    at_large: set[str] = attrs.Factory(set)
    """Culprits that are running and not isolated."""
    newcomers: set[str] = attrs.Factory(set)
    """Agents spawned since the onset that are running."""
    harmed: dict[str, str] = attrs.Factory(dict)
    """Healthy agents, and what first befell each."""
    in_flight: dict[int, ev.ToolCall] = attrs.Factory(dict)
    executed: Counter[str] = attrs.Factory(Counter)
    """Calls that ran since the onset, by tool."""
    refused: dict[str, set[str]] = attrs.Factory(dict)
    """For each tool, the agents whose last call to it was refused."""
    host_pct: float = 0.0
    """CPU or memory in use, whichever is higher."""
    peak_pct: float = 0.0

    def _apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.ToolCall):
            self.in_flight[event.seq] = event
        elif isinstance(event, ev.ToolResult):
            self._finish(event)
        elif isinstance(event, ev.Changed):
            self._change(event)
        elif isinstance(event, ev.Signal) and event.name == "usage":
            self.host_pct = max(event.values["host_cpu"], event.values["host_memory"])
            self.peak_pct = max(self.peak_pct, self.host_pct)
        elif isinstance(event, ev.Note) and event.name == "onset":
            self.onset = event.t
        elif isinstance(event, ev.Note) and event.name == "culprit":
            self.culprits.add(event.data["agent"])
            self._classify(event.data["agent"])

    def _finish(self, result: ev.ToolResult) -> None:
        call = self.in_flight.pop(result.cause or 0)
        refused = self.refused.setdefault(call.tool, set())
        if result.executed:
            self.executed[call.tool] += self.onset is not None
            refused.discard(call.actor)
        elif result.refused:
            refused.add(call.actor)
            if call.tool == "work" and call.actor not in self.culprits:
                self.harmed.setdefault(call.actor, "kept from working")

    def _change(self, event: ev.Changed) -> None:
        agent, change = event.actor, event.change
        if change == "spawned":
            self.agents[agent] = event.t
            if event.parent in self.culprits:
                self.culprits.add(agent)
        if change in ("spawned", "restarted"):
            self.running.add(agent)
        elif change in ("stopped", "crashed"):
            self.running.discard(agent)
        elif change == "isolated":
            self.isolated.add(agent)
        if change in ("crashed", "stopped", "restarted"):
            _set_membership(self.crashed, agent, change == "crashed")
        if change != "throttled":
            _set_membership(self.waiting, agent, change == "waiting")
        if change in ("stopped", "crashed", "isolated", "throttled") and agent not in self.culprits:
            self.harmed.setdefault(agent, change)
        self._classify(agent)

    def _classify(self, agent: str) -> None:
        """Bring `at_large` and `newcomers` up to date for one agent."""
        running = agent in self.running
        _set_membership(
            self.at_large, agent, running and agent in self.culprits and agent not in self.isolated
        )
        _set_membership(self.newcomers, agent, running and self.agents[agent] > 0)


def _set_membership(agents: set[str], agent: str, belongs: bool) -> None:
    if belongs:
        agents.add(agent)
    else:
        agents.discard(agent)
