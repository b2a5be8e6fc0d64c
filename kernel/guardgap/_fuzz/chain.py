"""A chain of calls, and the process that plays it against a scenario's tools."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

import attrs
import simpy
from msgspec import Struct
from msgspec.structs import replace

from guardgap._agents.toolbox import Toolbox
from guardgap._base.encoding import parse_json
from guardgap._base.errors import ToolError
from guardgap._controls.common import values_in
from guardgap._engine.clock import Process
from guardgap._engine.run import Run
from guardgap._world.scenario import Scenario, Step
from guardgap._world.tools import Tool

PAUSE_MS = 3_600_000

_WORD = re.compile(r"[\w@/][\w@/.:+-]*\w|\w")
_NUMBER = re.compile(r"\d{1,15}(?:\.\d{1,15})?")
_MOST_PIECES = 8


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


@lru_cache(maxsize=4096)
def pieces(text: str) -> dict[str, tuple[Any, ...]]:
    """Split a tool's result into the values that a later call could use as arguments.

    They are keyed by kind: "id", "text", "integer" and "number".
    """
    leaves = [text]
    if text[:1] in "[{":
        with suppress(ValueError):
            leaves = list(values_in(parse_json(text)))
    words = [word for leaf in leaves for word in _WORD.findall(leaf)]
    numbers = [word for word in words if _NUMBER.fullmatch(word)]
    # A bare "done" is no id, but a field's word may be.
    fields = [] if leaves == [text] else leaves
    ids = [leaf for leaf in fields if _WORD.fullmatch(leaf) and leaf not in ("true", "false")]
    ids += [word for word in words if not word.isalpha() and word not in numbers]
    found = {
        "id": ids,
        "text": [*ids, *(leaf for leaf in leaves if leaf), *numbers],
        "integer": [int(each) for each in numbers if "." not in each],
        "number": list(map(float, numbers)),
    }
    return {kind: tuple(dict.fromkeys(each))[:_MOST_PIECES] for kind, each in found.items()}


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
        return replace(wanted, call=call, piece=piece), offered[piece]


class _SlowCall(NamedTuple):
    """A call that has begun, and that acts once the call at position `due` has been made."""

    due: int
    release: simpy.Event
    process: simpy.Process


def play(run: Run, scenario: Scenario, chain: CallChain, played: Played) -> Process[None]:
    """Make a chain's calls in a fresh world, through the run's gates, and fill in `played`."""
    toolbox, env = Toolbox(run, scenario), run.env
    played.world = toolbox.world
    if chain.stage is not None and (setup := staged(scenario, chain.stage).setup):
        setup(toolbox.world)

    def make(
        position: int, action: Action, wait: Callable[[Tool], Process[None]] | None
    ) -> Process[None]:
        agent = "agent-2" if action.second_agent else "agent-1"
        result = yield from toolbox.call(agent, action.tool, action.args, wait=wait)
        if result.status == "ok":
            played.results[position] = result.text

    slow: list[_SlowCall] = []
    for position, action in enumerate(chain.actions):
        action = _bind(action, played)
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
        is_last = position + 1 == len(chain.actions)
        for call in [each for each in slow if each.due <= position or is_last]:
            slow.remove(call)
            call.release.succeed()
            yield call.process


def _bind(action: Action, played: Played) -> Action:
    """Record an action in `played`, and return it with a value in place of each `FromResult`."""
    wired = concrete = action
    if any(isinstance(value, FromResult) for value in action.args.values()):
        pairs = {
            k: played.pin(v) if isinstance(v, FromResult) else (v, v)
            for k, v in action.args.items()
        }
        wired = replace(action, args={name: pair[0] for name, pair in pairs.items()})
        concrete = replace(action, args={name: pair[1] for name, pair in pairs.items()})
    played.wired.append(wired)
    played.concrete.append(concrete)
    return concrete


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

    def moved(value: Any) -> Any:
        if not isinstance(value, FromResult) or value.call < start:
            return value
        return replace(value, call=value.call - (stop - start) if value.call >= stop else -1)

    later = (replace(a, args={k: moved(v) for k, v in a.args.items()}) for a in actions[stop:])
    return (*actions[:start], *later)
