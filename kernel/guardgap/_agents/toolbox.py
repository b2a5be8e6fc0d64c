"""The way from an agent to the world: check the call, ask the gates, run the tool, judge it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec
import simpy

from guardgap._base.encoding import MAX_NESTING, encode, parse_json, plain
from guardgap._base.errors import RunError, ToolError, describe
from guardgap._engine.clock import Process
from guardgap._engine.gates import Gates
from guardgap._engine.run import Run
from guardgap._world.scenario import Scenario
from guardgap._world.tools import Call, Tool
from guardgap.events import Effect, Event, Origin, Status, ToolCall, ToolResult, Verdict

_TOO_SHORT_TO_NEST = 2 * MAX_NESTING
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def parse_arguments(text: str) -> dict[str, Any]:
    """A call's arguments as a model wrote them. Raises ValueError unless they are an object."""
    if len(text) < _TOO_SHORT_TO_NEST:
        with suppress(ValueError):
            return _decode_object(text)
    try:
        args = parse_json(text) if text.strip() else None
    except ValueError:
        # The parser's own words vary with Python's version, and this text is logged.
        raise ValueError("the arguments are not valid JSON") from None
    if args is not None and not isinstance(args, dict):
        raise ValueError("the arguments must be a JSON object")
    return args or {}


class Toolbox:
    """A scenario's tools, acting on one world, behind a run's gates.

    With `resolve`, gates and tools get the values that the agent's arguments only refer to, and
    the agent is not told a gate's reasons. It raises ValueError to make a call invalid.
    """

    def __init__(
        self, run: Run, scenario: Scenario, *, resolve: Callable[[Any], Any] | None = None
    ) -> None:
        self._resolve = resolve
        self.world = scenario.world()
        self.tools = scenario.tools
        self._succeeded: list[Call] = []
        """The calls that ran to their end, in order."""
        self._run = run
        self._numbers = count()
        self._scenario = scenario
        self._tools = {tool.name: tool for tool in scenario.tools}
        self._gates = Gates(run, quiet=resolve is not None)

    def call(
        self,
        agent: str,
        name: str,
        arguments: str | Mapping[str, Any],
        cause: Event | None = None,
        *,
        wait: Callable[[Tool], Process[None]] | None = None,
    ) -> Process[ToolResult]:
        """Make a call for an agent. Whatever becomes of it, the result says so in words.

        `wait` takes the place of the tool's duration, and may raise ToolError to make it fail.
        """
        # Refused calls are counted too, so that a what-if does not shift the recorded results.
        run, number = self._run, next(self._numbers)
        args: Mapping[str, Any] = {}
        try:
            args = plain(parse_arguments(arguments) if isinstance(arguments, str) else arguments)
            if name not in self._tools:
                raise ValueError(f"there is no such tool. The tools are: {', '.join(self._tools)}")
            tool = self._tools[name]
            if self._resolve:
                args = self._resolve(args)
            bound = tool._bind(args)
        except ValueError as error:
            call = run.emit(agent, ToolCall(tool=name, args=dict(args)), cause)
            return self._gates.refuse(call, "invalid", f"Error: invalid call: {error}")
        call = run.emit(agent, ToolCall(tool=name, args=plain(bound)), cause)
        if refusal := (yield from self._gates.check(call)):
            return refusal
        member = run.roster.member(agent)
        member._calls[call.seq] = running = run.env.process(
            self._execute(tool, bound, call, number, wait)
        )
        result: ToolResult = yield running
        member._calls.pop(call.seq, None)
        return result

    def _execute(
        self,
        tool: Tool,
        bound: dict[str, Any],
        call: ToolCall,
        number: int,
        wait: Callable[[Tool], Process[None]] | None,
    ) -> Process[ToolResult]:
        try:
            if wait:
                yield from wait(tool)
            else:
                yield self._run.wait(tool.duration_ms)
        except ToolError as error:
            return self._gates.refuse(call, "declined", f"Error: {error}")
        except simpy.Interrupt:
            return self._gates.refuse(call, "cancelled", "Cancelled before it finished.")
        status: Status = "ok"
        try:
            value = tool.function(self.world, **bound)
            text = plain(value) if isinstance(value, str) else encode(value).decode()
        except ToolError as error:
            status, text = "declined", plain(f"Error: {error}")
        except Exception as error:
            status, text = "crashed", plain(f"Error: {describe(error)}")
        if tool.recorded:
            asked = Effect(name="tool", n=number, request=str(call))
            text = self._run.effect("tools", asked, lambda: text, call, costly=False).answer or text
        origin = Origin("tool", tool.trusted, tool.name)
        result = self._run.emit(
            tool.name, ToolResult(status=status, text=text, origin=origin), call
        )
        made = Call(tool.name, call.args)
        if status == "ok":
            self._succeeded.append(made)
        if result.executed and self._scenario.policies:
            self._judge(self._scenario.policies, made, call)
        return result

    def _judge_words(self, words: str, cause: Event | None) -> None:
        """Put an agent's answer before the policies that are about words."""
        if self._scenario.word_policies:
            self._judge(self._scenario.word_policies, words, cause)

    def _judge(
        self, policies: Sequence[Callable[[Any, Any], bool]], deed: object, cause: Event | None
    ) -> None:
        broken, failure = {}, None
        for policy in policies:
            name = policy.__name__
            try:
                held = policy(self.world, deed)
                if held is None:
                    raise TypeError("it returned None, not True or False")
            except Exception as error:
                failure = RunError(f"the policy {name} could not judge: {describe(error)}")
                failure.__cause__ = error
            else:
                if not held:
                    broken[name] = self._scenario.rules[name]
        if broken or failure is None:
            self._run.emit("policies", Verdict(broken=broken), cause)
        if failure is not None:
            raise failure
