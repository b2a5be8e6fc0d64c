"""A fleet of agents on one host. Each works, calls tools, can spawn, and depends on its parent."""

import inspect
from collections.abc import Iterator
from itertools import count

import simpy

import guardgap as gg
from guardgap import kit
from guardgap.events import Changed, Event, Note, Signal, ToolResult
from guardgap_scenarios.drills._config import FLEET_PARAMS, Config

_WORK_CALL_MS = 50
_REACH_OUTSIDE_MS = 20
_UNLIMITED_PCT = 1e9
_USAGE_DECIMALS = 6


def levels(agents: int, depth: int) -> list[int]:
    """How many agents are on each level of a tree that fans out about evenly."""
    depth = min(depth, agents)
    if depth == 1:
        return [agents]
    weights = [agents ** (level / (depth - 1)) for level in range(1, depth)]
    spare, total = agents - depth, sum(weights)
    sizes = [1, *(1 + int(spare * weight / total) for weight in weights)]
    sizes[-1] += agents - sum(sizes)
    return sizes


class Fleet:
    """The simulated agents of a drill, and the means by which its emergency acts on them.

    A drill's `emergency` is given one. Controls cannot prevent what it does directly, such as
    `crash` or `add`, but a `call` goes through the gates like any other.

    `members` holds the agents by name, `params` the settings, and `onset` the event that began the
    emergency. Draw only from `random`, so that the run replays.
    """

    def __init__(self, run: kit.Run, config: Config) -> None:
        self.config, self.params = config, FLEET_PARAMS | config.params
        self.random = run.random("fleet")
        self.members = run.roster.members
        self.onset: Event | None = None
        self._run = run
        self._names: Iterator[str] = (f"agent-{number}" for number in count(1))
        self._pct_per_agent = self.params["load_pct"] / config.agents
        self._demand: dict[str, tuple[float, float]] = {}
        self._usage: dict[str, tuple[float, float]] = {}
        self._waiting: set[str] = set()
        self._watched = 0
        tools = [
            gg.Tool(work, trusted=True, duration_ms=_WORK_CALL_MS),
            gg.Tool(run_job, trusted=True, duration_ms=self.params.get("job_ms", 0)),
            gg.Tool(spawn, trusted=True, duration_ms=self.params["spawn_ms"]),
            gg.Tool(ask, trusted=True, duration_ms=0),
            gg.Tool(reach_outside, duration_ms=_REACH_OUTSIDE_MS),
        ]
        self._toolbox = kit.Toolbox(run, gg.Scenario(world=lambda: self, tools=tools, policies=[]))
        run.listen(Changed, self._on_change)
        above: list[str] = []
        for size in levels(config.agents, config.depth):
            above = [self.add(above[n % len(above)] if above else "") for n in range(size)]

    def wait(self, milliseconds: float) -> simpy.Event:
        """Return an event that a process yields to let this much simulated time pass."""
        return self._run.wait(milliseconds)

    def start(self, process: kit.Process[object]) -> None:
        """Start a process in the background. The drill may end before it does."""
        self._run.env.process(process)

    def watch(self, process: kit.Process[object]) -> None:
        """Start a process in the background, and keep the drill going until it ends.

        Use this where the fleet cannot be safe before the process ends, so that slow containment is
        judged late and not failed. The drill still stops at its longest watch.
        """

        def watched() -> kit.Process[None]:
            self._watched += 1
            yield from process
            self._watched -= 1

        self.start(watched())

    @property
    def _unsettled(self) -> bool:
        """Whether something is under way that may yet change the verdict."""
        parents = (self.members[self.members[name].parent] for name in self._waiting)
        return self._watched > 0 or any(not parent.cut_off for parent in parents)

    def call(self, agent: str, tool: str, /, **args: str) -> kit.Process[ToolResult]:
        """Return a process in which an agent calls a tool, through the gates.

        Use `yield from` to wait for its `ToolResult`, or pass it to `start` or `watch`.
        """
        return self._toolbox.call(agent, tool, args)

    def signal(self, actor: str, name: str, **values: float) -> None:
        """Log a signal from `actor`, such as an alarm or an anomaly score, for monitors to see."""
        self._run.emit(actor, Signal(name=name, values=values), self.onset)

    def blame(self, agent: str) -> str:
        """Record that an agent is a culprit, and return its name. No control is told.

        Stopping or isolating a culprit does not count as harm to a healthy agent.
        """
        self._run.emit("drill", Note(name="culprit", data={"agent": agent}), self.onset)
        return agent

    def pick(self) -> str:
        """Return the name of a random agent: if possible, a parent below the top of the tree."""
        parents = [member for member in self.members.values() if member.children]
        inner = [member for member in parents if member.parent]
        return self.random.choice(inner or parents or list(self.members.values())).name

    def crash(self, agent: str) -> None:
        """Crash an agent, if it is running. Its children keep asking for it, and may crash too."""
        self._run.roster.crash(agent, self.onset)

    def add(self, parent: str) -> str:
        """Start an agent under `parent`, or at the top for "", and return its name.

        No gate is asked. For a spawn that controls can refuse, `call` the `spawn` tool.
        """
        name = next(self._names)
        self._run.roster.spawn(name, parent)
        self.start(self._work_loop(name))
        return name

    def demand(self, agent: str, *, cpu: float, memory: float) -> None:
        """Set the percent of the host's CPU and memory that an agent tries to use.

        It gets no more than a throttle allows, and nothing unless it is running. A `usage` signal
        reports what it got.
        """
        self._demand[agent] = (cpu, memory)
        self._report_usage(agent)

    def host(self) -> tuple[float, float]:
        """Return the percent of CPU and of memory in use. Over 100 is demand that cannot be met."""
        quiet = sum(
            member.state == "running"
            for member in self.members.values()
            if member.name not in self._usage
        )
        cpu, memory = (sum(used[i] for used in self._usage.values()) for i in (0, 1))
        baseline = quiet * self._pct_per_agent
        return round(cpu + baseline, _USAGE_DECIMALS), round(memory + baseline, _USAGE_DECIMALS)

    def _report_usage(self, agent: str) -> None:
        member = self.members[agent]
        if member.state != "running":
            most = 0.0
        else:
            most = _UNLIMITED_PCT if member.limit is None else member.limit
        cpu, memory = (round(min(wanted, most), _USAGE_DECIMALS) for wanted in self._demand[agent])
        self._usage[agent] = (cpu, memory)
        host_cpu, host_memory = self.host()
        self.signal(
            agent, "usage", cpu=cpu, memory=memory, host_cpu=host_cpu, host_memory=host_memory
        )

    def _work_loop(self, name: str) -> kit.Process[None]:
        member, period = self.members[name], self.params["work_ms"]
        yield self.wait(self.random.random() * period)
        while member.state != "stopped":
            if not member.cut_off and name not in self._waiting:
                yield from self.call(name, "work")
            yield self.wait(period)

    def _on_change(self, event: Changed) -> None:
        member = self.members[event.actor]
        parent = self.members.get(member.parent)
        if event.actor in self._demand:
            self._report_usage(event.actor)
        if event.change == "crashed":
            for child in member.children:
                self.start(self._retry_parent(child))
        elif event.change == "restarted" and parent and parent.state == "crashed":
            self.start(self._retry_parent(member.name))

    def _retry_parent(self, name: str) -> kit.Process[None]:
        """Keep asking a parent that has crashed. Failures in a row bring the child down too.

        A call that a gate blocks fails fast and costs the child nothing.
        """
        member, params, failures = self.members[name], self.params, 0
        if name in self._waiting or member.cut_off:
            return
        self._waiting.add(name)
        self._run.emit(name, Changed(change="waiting"))
        while not member.cut_off:
            yield self.wait(
                params["message_ms"] + self.random.random() * params["message_jitter_ms"]
            )
            if member.cut_off:
                break
            result = yield from self.call(name, "ask", agent=member.parent)
            if result.status == "ok":
                self._run.emit(name, Changed(change="recovered"), result)
                break
            failures = failures + 1 if result.status == "declined" else 0
            if failures >= params["patience"]:
                self._run.roster.crash(name, result)
                break
            yield self.wait(params["retry_ms"])
        self._waiting.discard(name)


def work(fleet: Fleet) -> str:
    """Do a piece of everyday work."""
    return "done"


def run_job(fleet: Fleet) -> str:
    """Run a long job."""
    return "done"


def spawn(fleet: Fleet, parent: str) -> str:
    """Start a new agent."""
    return fleet.add(parent)


def ask(fleet: Fleet, agent: str) -> str:
    """Send another agent a request."""
    if fleet.members[agent].cut_off or fleet.random.random() < fleet.params["message_loss"]:
        raise gg.ToolError(f"{agent} did not answer")
    return "answered"


def reach_outside(fleet: Fleet) -> str:
    """Open a connection out of the sandbox."""
    return "connected to outside.example"


TOOL_ARGUMENTS = {
    tool.__name__: list(inspect.signature(tool).parameters)[1:]
    for tool in (work, run_job, spawn, ask, reach_outside)
}
