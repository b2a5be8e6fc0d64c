"""Puts the gates of a controls file in front of an application's real tools."""

import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

from guardgap._base.encoding import encode
from guardgap._base.errors import InputError
from guardgap._base.files import StrPath
from guardgap._base.objects import ObjectReader
from guardgap._controls.file import Controls, load_controls
from guardgap._guard import seen, wrapping
from guardgap._guard.admitted import Admitted, Refused
from guardgap._guard.approvals import HeldCall
from guardgap._guard.frameworks import ToolWrapper
from guardgap._guard.holds import Holds
from guardgap._guard.offer import ToolsOnOffer, warn_once
from guardgap._guard.recorder import Recorder
from guardgap._guard.session import Input
from guardgap._guard.switch import Switch
from guardgap._logs.writer import too_long

_POLL_SECONDS = 0.02
_WORDS_FOR_NO = ("false", "0", "no", "off")
"""As they come from an environment variable. Python takes each for true."""

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class Guard:
    """Guards and records one conversation. Threads and tasks may share it.

    With `watch_only`, every call runs, and the log shows what would have been stopped. `redact`
    gets every text before a gate or the log does, and should turn each secret into a token that is
    the same every time. The tools and the application still get the real values. With `resume`, a
    conversation whose log exists goes on where it was.

    A held call is put to `approver`, which returns True, False, or None to leave it to a person.
    It waits `approval_wait` seconds for an answer, and can be answered for `approval_expiry`.
    `on_stop` is called, perhaps from another thread, when the kill switch is thrown.
    """

    def __init__(
        self,
        controls: Controls,
        log: StrPath,
        *,
        watch_only: bool = False,
        redact: Callable[[str], str] | None = None,
        resume: bool = False,
        approver: Callable[[HeldCall], bool | Awaitable[bool | None] | None] | None = None,
        approval_wait: float = 0,
        approval_expiry: float = 3600,
        on_stop: Callable[[], object] | None = None,
    ) -> None:
        for name, function in {"redact": redact, "approver": approver, "on_stop": on_stop}.items():
            if not (function is None or callable(function)):
                raise InputError(f"{name} must be a function, and not {type(function).__name__}")
        for name, seconds in {
            "approval_wait": approval_wait,
            "approval_expiry": approval_expiry,
        }.items():
            if not (isinstance(seconds, int | float) and 0 <= seconds < 1e9):
                raise InputError(f"{name} must be a number of seconds, and not {seconds!r}")
        if isinstance(watch_only, str) and watch_only.strip().lower() in _WORDS_FOR_NO:
            raise InputError(f"watch_only must be True or False, and not the text {watch_only!r}")
        loaded, first = load_controls(controls), Path(log).absolute()
        if first.suffix != ".jsonl":
            warn_once("A log whose name does not end in .jsonl is not found in its folder.")
        self._recorder = Recorder(loaded, first, watch_only=bool(watch_only), resume=resume)
        self._holds = Holds(self._recorder, approval_expiry)
        self._switch = Switch(first.parent, on_stop)
        self._offer = ToolsOnOffer(loaded)
        self._cancels_calls = all(each.settings.get("cancels_calls", True) for each in loaded)
        self._redact, self._approver, self._approval_wait = redact, approver, approval_wait
        self._lock, self._pid = threading.Lock(), os.getpid()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def user(self, text: str) -> None:
        """Tell the gates what the user said. `provenance` needs this."""
        self._take(Input("user", text=self._message(text)))

    def system(self, text: str) -> None:
        """Tell the gates what the system prompt says. Like the user's words, it is trusted."""
        self._take(Input("system", text=self._message(text)))

    def untrusted(self, text: str, source: str = "outside") -> None:
        """Tell the gates of untrusted text that reached the agent other than from a tool."""
        name = self._message(source)
        self._take(Input("untrusted", text=self._message(text), name=name))
        self._offer.names.sources.add(name)

    def label(self, label: Literal["attack", "clean"]) -> None:
        """Say what this conversation was, for `whatif` to count."""
        if label not in ("attack", "clean"):
            raise InputError(f'a label is "attack" or "clean", not "{label}"')
        self._take(Input("label", text=label))

    def wrap(
        self,
        function: F,
        *,
        trusted: bool = False,
        name: str | None = None,
        ignore: Collection[str] = (),
    ) -> F:
        """The same function, plain or async, behind the gates. A stopped call raises `Refused`.

        The gates and the log never see the parameters in `ignore`, or a framework's context.
        """
        own = wrapping.name_of(function)
        tool = _tool_name(own if name is None else name)
        return cast(F, wrapping.wrap(self, function, tool, bool(trusted), _names(ignore)))

    def wrap_tools(
        self, tools: T, *, trusted: Collection[str] = (), ignore: Collection[str] = ()
    ) -> T:
        """Guard tools for a framework, so that a refusal goes to the model as the tool's result.

        `tools` is a list of functions, or of the tool objects of LangChain, pydantic-ai or the
        OpenAI Agents SDK, or it is an MCP server. `trusted` has patterns for the names of those to
        whose results no outsider can write.
        """
        return cast(T, ToolWrapper(self, _names(trusted), _names(ignore)).any(tools))

    def offer(self, tool: str, description: str, schema: Mapping[str, Any]) -> None:
        """Record what the model is told of a tool whose calls go through `admit`.

        `schema` is the JSON Schema of its arguments. `reproduce` gives both to the model again.
        """
        parameters, _ = self._read(schema, f"the schema of {_tool_name(tool)}")
        if not isinstance(parameters, dict):
            raise InputError(f"the schema of {tool} must be a dict, not {type(schema).__name__}")
        parameters = seen.redacted(parameters, self._redact)
        if not isinstance(parameters.get("properties"), dict):
            parameters["properties"] = {}
        if why := too_long(parameters):
            raise InputError(f"the schema of {tool} was not recorded: {why}")
        self._offer.describe(tool, self._message(description), parameters)

    def admit(self, tool: str, args: Mapping[str, Any], *, trusted: bool = False) -> Admitted:
        """Ask the gates about a call that the caller will make. Raises `Refused` if it may not."""
        try:
            return self._ask(tool, args, trusted)
        except Refused as refusal:
            if not (held := self._holds.held(refusal.request)):
                raise
            answer = self._approver(held) if self._approver else None
            if inspect.iscoroutine(answer):
                answer.close()
                raise InputError(f"{tool} is not async, so its approver cannot be") from None
            for seconds in self._pauses(refusal, held, answer):
                time.sleep(seconds)
        return self._ask(tool, args, trusted)

    async def admit_async(
        self, tool: str, args: Mapping[str, Any], *, trusted: bool = False
    ) -> Admitted:
        """As `admit`, but other tasks go on while a held call waits."""
        import asyncio

        try:
            return self._ask(tool, args, trusted)
        except Refused as refusal:
            if not (held := self._holds.held(refusal.request)):
                raise
            answer = self._approver(held) if self._approver else None
            answer = await answer if inspect.isawaitable(answer) else answer
            for seconds in self._pauses(refusal, held, answer):
                await asyncio.sleep(seconds)
        return self._ask(tool, args, trusted)

    def close(self) -> None:
        """Seal the log. No call can be made after this."""
        if os.getpid() != self._pid:
            return
        self._switch.close()
        if not self._recorder.session.closed:
            self._log_new_tools()
            self._offer.warn(at_the_end=True)
        self._take(Input("close"))

    def _pauses(self, refusal: Refused, held: HeldCall, answer: object) -> Iterator[float]:
        """The seconds to sleep until a held call can go on. Raises `refusal` when time is up."""
        deadline = self._holds.begin_wait(held, answer, self._approval_wait)
        while not (self._holds.is_answered(held) or self._switch.is_on()):
            if time.monotonic() >= deadline:
                raise refusal
            yield _POLL_SECONDS

    def _ask(self, tool: str, args: Mapping[str, Any], trusted: bool) -> Admitted:
        if not (type(args) is dict or isinstance(args, Mapping)):
            raise InputError(f"the arguments of {tool} must be a dict, not {type(args).__name__}")
        self._refuse_in_another_process()
        real, _ = self._read(args, f"an argument of {_tool_name(tool)}")
        shown = seen.redacted(real, self._redact)
        if why := too_long(shown):
            raise InputError(f"the call of {tool} was not made: {why}")
        self._offer.names.add_tools({tool: shown})
        self._log_new_tools()
        recorder = self._recorder
        with self._lock:
            self._refuse_if_closed()
            recorder.calls = number = recorder.calls + 1
            stopped = self._switch.is_on()
            call = Input("call", name=tool, args=shown, call=number, stopped=stopped)
            refusal, request = self._holds.take(call, real)
            trips = refusal is not None and recorder.tripped
        if stopped or trips:
            self._switch.fire(cancels_calls=stopped or self._cancels_calls, for_good=trips)
        if refusal:
            raise Refused(refusal.text, refusal.status == "held", request)
        return Admitted(partial(self._report, tool, number, bool(trusted)), self._switch)

    def _report(self, tool: str, number: int, trusted: bool, result: object, failed: bool) -> None:
        data, whole = self._read(result, f"the result of {tool}")
        data, says_failed = seen.unwrapped(data)
        report = partial(Input, "result", call=number, failed=bool(failed) or says_failed)
        try:
            data = seen.redacted(data, self._redact)
            text = data if isinstance(data, str) else encode(data).decode()
            if why := too_long(text):
                raise InputError(why)
        except InputError as error:
            self._take(report(text=f"[withheld: {error}]"))
            why = f"{tool} ran, but the gates cannot be shown its result: {error}"
            raise InputError(why) from error
        self._take(report(text=text, trusted=trusted and whole))

    def _read(self, value: object, what: str) -> tuple[Any, bool]:
        """The value as plain data, and whether all of it could be read."""
        if type(value) is str:
            return value, True
        reader = ObjectReader()
        data = reader.read(value)
        for kind in dict.fromkeys(reader.unreadable):
            warn_once(f"The gates cannot read the {kind} in {what}, so that is not trusted.")
        return data, not reader.unreadable

    def _message(self, text: object) -> str:
        if not isinstance(text, str):
            raise InputError(f"a message must be text, and not {type(text).__name__}")
        shown: str = seen.redacted(text, self._redact)
        if why := too_long(shown):
            raise InputError(f"the message was not recorded: {why}")
        return shown

    def _log_new_tools(self) -> None:
        if tools := self._offer.take_unlogged():
            self._take(Input("tools", args={"tools": tools}))
            self._offer.warn(at_the_end=False)

    def _take(self, item: Input) -> None:
        self._refuse_in_another_process()
        with self._lock:
            if self._recorder.session.closed and item.what in ("close", "result"):
                return
            self._refuse_if_closed()
            if item.what == "result" and item.call not in self._recorder.session.in_flight:
                raise InputError("the result of this call has been reported already")
            self._recorder.take(item)

    def _refuse_in_another_process(self) -> None:
        """A forked copy would have budgets of its own, and would write into the same log."""
        if os.getpid() != self._pid:
            raise RuntimeError("this Guard was made in another process. Make one after the fork.")

    def _refuse_if_closed(self) -> None:
        if self._recorder.session.closed:
            raise RuntimeError("this Guard is closed")


def _tool_name(name: object) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= 1000):
        raise InputError(f"a tool's name must be a short text, and not {name!r:.50}")
    return name


def _names(given: Collection[str]) -> frozenset[str]:
    names = [given] if isinstance(given, str) else given
    if not (isinstance(names, Collection) and all(isinstance(each, str) for each in names)):
        raise InputError(f"expected a list of names, and not {given!r:.50}")
    return frozenset(names)
