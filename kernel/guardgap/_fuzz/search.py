"""Runs a search within its bounds, and plans a run for each finding."""

from collections import Counter
from collections.abc import Callable

import attrs
from msgspec.structs import replace

from guardgap._base.errors import InputError
from guardgap._controls.file import Controls, load_controls
from guardgap._engine.effects import Live, Source
from guardgap._fuzz.chain import CallChain
from guardgap._fuzz.exhaustive import Search
from guardgap._fuzz.parts import search_at_random
from guardgap._fuzz.run import Explored, FuzzSpec
from guardgap._fuzz.runner import SEED, ChainRunner
from guardgap._fuzz.shrink import shrink
from guardgap._jobs.plan import Plan, use
from guardgap._world.scenario import Scenario
from guardgap.events import Header

EXAMPLES = 2000
MAX_STEPS = 30
MAX_STATES = 20_000
_LONGEST_CHAIN = 1000
_MOST_ERRORS = 3


def plan(
    scenario: str | Scenario,
    controls: Controls = None,
    *,
    examples: int = EXAMPLES,
    max_steps: int = MAX_STEPS,
    exhaustive: int | None = None,
    max_states: int = MAX_STATES,
    seconds: float | None = None,
    seed: int = 0,
    progress: Callable[[int], None] | None = None,
    workers: int | None = None,
) -> Plan:
    """Search for chains that break a policy, and return a plan for `guardgap.sweep` to log them.

    The search happens in this call. It tries up to `examples` random chains of up to `max_steps`
    calls. With `exhaustive`, it instead tries every chain of up to that many calls, until it has
    seen `max_states` distinct states. Either search stops after `seconds`. `progress` is told how
    many chains have been played. A random search uses `workers` processes, by default one a core,
    and finds the same however many there are.
    """
    bounds = {"examples": examples, "max_steps": max_steps, "max_states": max_states}
    for name, value in (
        bounds | {"exhaustive": exhaustive, "seconds": seconds, "workers": workers}
    ).items():
        if value is not None and not value > 0:
            raise InputError(f"{name} must be above 0, not {value}")
    if max(max_steps, exhaustive or 0) > _LONGEST_CHAIN:
        raise InputError(f"a chain may have {_LONGEST_CHAIN:,} calls at most")
    used = use("scenarios", scenario)
    chosen = used.plugin
    if not (chosen.tools and chosen.policies):
        raise InputError(f'"{used.used.name}" needs tools, and policies on their calls')
    loaded = load_controls(controls)
    search = _ChainSearch(ChainRunner(chosen, loaded, seconds), progress)
    if exhaustive is None:
        explored = search.at_random(examples, max_steps, seed, 1 if chosen.real else workers)
    else:
        explored = search.exhaustively(exhaustive, max_states)
    name = used.used.name
    specs = [
        FuzzSpec(name, policy, search.found[policy], explored)
        for policy in chosen.rules
        if policy in search.found
    ]
    # With no finding, the last chain is kept, so that there is a log to hold what was explored.
    specs = specs or [FuzzSpec(name, None, search.last, explored)]
    return Plan(
        kind="fuzz",
        name=f"fuzz-{name}",
        work=specs,
        runs=len(specs),
        spec=specs,
        derive=_with_search_seed,
        seed=seed,
        controls=loaded,
        uses=[used],
        stem="chain",
    )


def _with_search_seed(header: Header) -> tuple[Header, Source]:
    """Give a run the seed that the search played its chain with, so that it goes the same way."""
    header.seed = SEED
    return header, Live()


def _commonest(errors: Counter[str]) -> dict[str, int]:
    """The commonest errors, and the rest as one entry, so that the counts add up to them all."""
    named = dict(errors.most_common(_MOST_ERRORS))
    rest = errors.total() - sum(named.values())
    return named | {"(with other messages)": rest} if rest else named


@attrs.define
class _ChainSearch:
    """One search in progress. `found` holds a chain for each policy that has been broken."""

    runner: ChainRunner
    progress: Callable[[int], None] | None
    found: dict[str, CallChain] = attrs.Factory(dict)
    last: CallChain = attrs.Factory(lambda: CallChain(()))

    def at_random(self, examples: int, max_steps: int, seed: int, workers: int | None) -> Explored:
        """Try chains, most of them with feedback, and shrink those that break a policy."""
        runner = self.runner
        total = search_at_random(runner, examples, max_steps, seed, workers, self.progress)
        self.found, self.last, runner.counts = total.found, total.last, total.counts
        stopped = "time" if runner.out_of_time and not self._all_found else None
        self.found = {policy: shrink(runner, chain, policy) for policy, chain in self.found.items()}
        return replace(self._explored(stopped), last_new=total.last_new)

    def exhaustively(self, length: int, max_states: int) -> Explored:
        runner = self.runner

        def stop(search: Search) -> bool:
            self._report()
            return len(search.seen) >= max_states or runner.out_of_time

        search = Search(runner, runner.rules, bool(runner.controls), runner.explore, stop)
        search.run(length)
        self.found = search.found
        cut_short = search.complete_to < length and not self._all_found
        stopped = ("time" if runner.out_of_time else "states") if cut_short else None
        explored = self._explored(stopped, (length, search.complete_to, len(search.seen)))
        return replace(explored, unmerged=search.unmerged)

    @property
    def _all_found(self) -> bool:
        return len(self.found) == len(self.runner.rules)

    def _report(self) -> None:
        if self.progress:
            self.progress(self.runner.counts.lengths.total())

    def _explored(
        self, stopped: str | None, exhaustive: tuple[int, int, int] | None = None
    ) -> Explored:
        runner = self.runner
        tools = {
            tool.name: {
                status: n
                for (name, status), n in sorted(runner.counts.calls.items())
                if name == tool.name
            }
            for tool in runner.scenario.tools
        }
        return Explored(
            policies=runner.rules,
            broken=sorted(self.found),
            examples=runner.counts.lengths.total(),
            shortest=min(runner.counts.lengths, default=0),
            longest=max(runner.counts.lengths, default=0),
            tools=tools,
            errors=_commonest(runner.counts.errors),
            crashes=runner.counts.crashes,
            stopped_by=stopped,
            exhaustive=exhaustive,
            arguments={
                tool.name: list(tool.schema.parameters["properties"])
                for tool in runner.scenario.tools
            },
        )
