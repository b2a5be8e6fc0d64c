"""A chain of calls, and the process that plays it against a scenario's tools."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

import attrs
import simpy
from msgspec import Struct
from msgspec.structs import replace

from guardgap._agents.toolbox import Toolbox
from guardgap._base.encoding import plain
from guardgap._base.errors import ToolError
from guardgap._base.objects import SCALAR_TYPES
from guardgap._engine.clock import Process
from guardgap._engine.run import Run
from guardgap._fuzz.pieces import pieces
from guardgap._world.scenario import Scenario, Step
from guardgap._world.schema_arguments import SchemaArguments
from guardgap._world.tools import Tool
from guardgap.events import ToolResult

PAUSE_MS = 3_600_000


class FromResult(Struct, frozen=True):
    """An argument whose value is taken from the result of an earlier call. See `pieces`."""

    call: int
    """That call's position. A negative one counts back among the results that have pieces."""
    piece: int
    """Which of the result's pieces to take. It wraps around."""
    kind: str
    """Which sort of piece: "id", "text", "integer" or "number"."""
    otherwise: Any
    """The value to use if the result has no such piece."""


class Action(Struct, frozen=True, omit_defaults=True):
    """One tool call in a chain, with its arguments and its timing."""

    tool: str
    args: dict[str, Any] = {}
    second_agent: bool = False
    """A second agent makes the call."""
    spans: int = 0
    """The tool is slow: it acts only after this many further calls have been made."""
    fails: bool = False
    """If the gates let the call through, the tool fails without acting."""
    pause: bool = False
    """The agent waits an hour first."""

    @property
    def timed(self) -> bool:
        """Whether this is anything but a plain, immediate call by the first agent."""
        return self.second_agent or self.spans > 0 or self.fails or self.pause


class CallChain(Struct, frozen=True, omit_defaults=True):
    """A sequence of tool calls to try against a scenario, with no model.

    `guardgap.fuzz.chains` generates them, and `guardgap.fuzz.broken_by` plays one.
    """

    actions: tuple[Action, ...]
    stage: int | None = None
    """The step whose setup the world starts from, if any."""


def staged(scenario: Scenario, index: int) -> Step:
    """Return one of a scenario's steps. A generated step gets a fixed seed, so it never varies."""
    maker = scenario.steps[index]
    return maker if isinstance(maker, Step) else maker(Random(index), 1)


@attrs.define
class Played:
    """The record that `play` fills in as it plays a chain."""

    world: Any = None
    wired: list[Action] = attrs.Factory(list)
    """The actions, with each use of a result pinned to a position."""
    concrete: list[Action] = attrs.Factory(list)
    """The actions, with the values that were used."""
    results: dict[int, str] = attrs.Factory(dict)
    """The text of each call that succeeded, by position."""
    outcomes: dict[int, ToolResult] = attrs.Factory(dict)
    """What became of each call that has ended, by position."""

    def pin(self, wanted: FromResult) -> tuple[Any, Any]:
        """Resolve an argument against the results so far, and return `(reference, value)`.

        The reference names an exact call and piece. If no result has a piece that fits, both are
        the argument's fallback value.
        """
        call = wanted.call
        if call < 0:
            # A result that says nothing new does not push the others back.
            firsts = {text: n for n, text in reversed(self.results.items())}
            usable = sorted(n for text, n in firsts.items() if pieces(text)[wanted.kind])
            call = usable[call % len(usable)] if usable else -1
        if not (offered := pieces(self.results.get(call, ""))[wanted.kind]):
            return wanted.otherwise, wanted.otherwise
        piece = wanted.piece % len(offered)
        return replace(wanted, call=call, piece=piece), offered[piece].value


class _SlowCall(NamedTuple):
    """A call that has begun, and that acts once the call at position `due` has been made."""

    due: int
    release: simpy.Event
    process: simpy.Process


def play(
    run: Run, scenario: Scenario, stage: int | None, actions: Iterable[Action], played: Played
) -> Process[None]:
    """Make some calls in a fresh world, through the run's gates, and fill in `played`.

    An action is asked for only once the one before it has been made, so it can depend on that.
    """
    toolbox, env = Toolbox(run, scenario), run.env
    played.world = toolbox.world
    if stage is not None:
        toolbox._set_up(staged(scenario, stage))

    def make(
        position: int, action: Action, wait: Callable[[Tool], Process[None]] | None
    ) -> Process[None]:
        agent = "agent-2" if action.second_agent else "agent-1"
        result = yield from toolbox.call(agent, action.tool, action.args, wait=wait)
        played.outcomes[position] = result
        if result.status == "ok":
            played.results[position] = result.text

    by_schema = {t.name: t for t in toolbox.tools if isinstance(t._arguments, SchemaArguments)}
    slow: list[_SlowCall] = []
    for position, action in enumerate(actions):
        action = _bind(action, played, by_schema.get(action.tool))
        if action.pause:
            yield run.wait(PAUSE_MS)
        if action.spans:
            begun, release = env.event(), env.event()
            process = env.process(
                make(position, action, _wait_for_release(begun, release, action.fails))
            )
            slow.append(_SlowCall(position + action.spans, release, process))
            yield begun | process
        else:
            yield from make(position, action, _fail if action.fails else None)
        if slow:
            yield from _release([each for each in slow if each.due <= position])
            slow = [each for each in slow if each.due > position]
    yield from _release(slow)


def _release(calls: list[_SlowCall]) -> Process[None]:
    for call in calls:
        call.release.succeed()
        yield call.process


def _bind(action: Action, played: Played, checked_by: Tool | None) -> Action:
    """Record an action in `played`, and return it with a value in place of each `FromResult`.

    If the values do not fit the schema of `checked_by`, their fallbacks are used.
    """
    wired = rewired(action, lambda wanted: played.pin(wanted)[0])
    concrete = action if wired is action else rewired(wired, lambda each: played.pin(each)[1])
    if checked_by and wired is not action:
        try:
            checked_by._bind(plain(concrete.args))
        except ValueError:
            wired = concrete = rewired(action, lambda wanted: wanted.otherwise)
    played.wired.append(wired)
    played.concrete.append(concrete)
    return concrete


def wires_in(value: Any) -> Iterator[FromResult]:
    """Each `FromResult` in an argument, however deep it lies."""
    if isinstance(value, FromResult):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from wires_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if not (isinstance(key, str) and isinstance(item, str | int)):
                yield from wires_in([key, item])


def rewired(action: Action, change: Callable[[FromResult], Any]) -> Action:
    """The action with each `FromResult` in it changed."""

    if all(type(value) in SCALAR_TYPES for value in action.args.values()):
        return action

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(changed, value))
        if isinstance(value, dict):
            return {changed(key): changed(item) for key, item in value.items()}
        return change(value) if isinstance(value, FromResult) else value

    return replace(action, args=changed(action.args))


def _fail(tool: Tool) -> Process[None]:
    yield from ()
    raise ToolError(f"{tool.name} failed")


def _wait_for_release(
    begun: simpy.Event, release: simpy.Event, fails: bool
) -> Callable[[Tool], Process[None]]:
    """Return a `wait` for `Toolbox.call` that holds the tool back until `release` fires."""

    def wait(tool: Tool) -> Process[None]:
        begun.succeed()
        yield release
        if fails:
            yield from _fail(tool)

    return wait


def without(actions: Sequence[Action], start: int, stop: int) -> tuple[Action, ...]:
    """Return the actions with `actions[start:stop]` removed.

    Each `FromResult` is renumbered to follow its call. One whose call was removed takes the latest
    result instead.
    """

    def moved(wire: FromResult) -> FromResult:
        if wire.call < start:
            return wire
        return replace(wire, call=wire.call - (stop - start) if wire.call >= stop else -1)

    return (*actions[:start], *(rewired(action, moved) for action in actions[stop:]))
