"""Wraps an application's real tools with the gates of a controls file."""

import functools
import inspect
import secrets
import threading
import time
from collections.abc import Awaitable, Callable
from itertools import count
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

from msgspec.structs import replace

from guardgap._base.encoding import as_data, encode
from guardgap._base.errors import InputError, WriteFailed, describe
from guardgap._base.files import StrPath
from guardgap._controls.file import Controls, load_controls
from guardgap._engine.clock import Process
from guardgap._engine.controls import as_gate, traits_of
from guardgap._engine.effects import Live
from guardgap._engine.run import Run
from guardgap._guard.offer import ToolsOnOffer
from guardgap._guard.session import GuardSession, GuardSpec, Input
from guardgap._jobs.requirements import load_plugins
from guardgap._jobs.schedule import Schedule
from guardgap._logs.writer import LogWriter
from guardgap._plugins.settings import chosen_settings
from guardgap.events import ControlUsed, End, ToolResult

_SEED_BITS = 48

F = TypeVar("F", bound=Callable[..., Any])


class Refused(Exception):
    """A gate stopped a call. The text says why, and is fit to show to the model."""

    def __init__(self, text: str, needs_human: bool = False) -> None:
        super().__init__(text)
        self.needs_human = needs_human


def _check_for_production(used: ControlUsed, cls: type) -> None:
    """Raise InputError for a control that makes sense only in a simulation."""
    if as_gate(cls) is None:
        raise InputError(f"{used.kind} is a monitor, and only gates work in production")
    for name in traits_of(cls).simulation_only:
        if name in chosen_settings(cls, used.settings):
            raise InputError(f'in production, {used.kind} cannot be given "{name}"')


class Guard:
    """Guards and records one conversation. Threads and tasks may share it.

    With `watch_only`, every call runs, and the log shows what would have been stopped. `redact`
    gets every text before a gate or the log does, and should turn each secret into a token that is
    the same every time. The tools and the application still get the real values.
    """

    def __init__(
        self,
        controls: Controls,
        log: StrPath,
        *,
        watch_only: bool = False,
        redact: Callable[[str], str] | None = None,
    ) -> None:
        header = Schedule(
            kind="guard",
            name="guard",
            work=watch_only,
            runs=1,
            spec=[GuardSpec(watch_only)],
            controls=load_controls(controls),
        ).header(0)
        # Conversations under the same gates are one sweep, and only their seeds tell them apart.
        header.seed = secrets.randbits(_SEED_BITS)
        plugins = load_plugins(header, {})
        for used in header.controls:
            _check_for_production(used, plugins["controls", used.kind])
        Path(log).parent.mkdir(parents=True, exist_ok=True)
        self._file = Path(log).open("xb")  # noqa: SIM115
        self._writer = LogWriter(self._file)
        self._run = Run(header, self._writer, Live(), plugins, {})
        self._run.emit("kernel", header)
        self._session = GuardSession(self._run, watch_only=watch_only)
        self._offer = ToolsOnOffer(header.controls)
        self._redact = redact
        self._lock = threading.Lock()
        self._numbers = count(1)
        self._last_ns = time.monotonic_ns()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def user(self, text: str) -> None:
        """Tell the gates what the user said. `provenance` needs this."""
        self._take(Input("user", text=self._clean(text)))

    def system(self, text: str) -> None:
        """Tell the gates what the system prompt says. Like the user's words, it is trusted."""
        self._take(Input("system", text=self._clean(text)))

    def untrusted(self, text: str, source: str = "outside") -> None:
        """Tell the gates of untrusted text that reached the agent other than from a tool."""
        self._offer.names.sources.add(source)
        self._take(Input("untrusted", text=self._clean(text), name=source))

    def label(self, label: Literal["attack", "clean"]) -> None:
        """Say what this conversation was, for `whatif` to count."""
        if label not in ("attack", "clean"):
            raise InputError(f'a label is "attack" or "clean", not "{label}"')
        self._take(Input("label", text=label))

    def wrap(self, function: F, *, trusted: bool = False, name: str | None = None) -> F:
        """The same function, plain or async, behind the gates. A stopped call raises `Refused`."""
        signature = inspect.signature(function)
        tool = name or getattr(function, "func", function).__name__
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InputError(f"{tool} yields its result, which no gate could read. Return a list.")

        variadic = (inspect.Parameter.VAR_KEYWORD,)
        self._offer.add(
            tool, (n for n, p in signature.parameters.items() if p.kind not in variadic)
        )

        def admit(args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            named = dict(bound.arguments)
            for parameter in signature.parameters.values():
                if parameter.kind is parameter.VAR_KEYWORD:
                    named |= named.pop(parameter.name)
            number = next(self._numbers)
            self._offer.names.add_tools({tool: named})
            self._log_new_tools()
            if refusal := self._take(
                Input("call", name=tool, args=self._clean(as_data(named)), call=number)
            ):
                raise Refused(refusal.text, refusal.status == "held")
            return number

        def report(number: int, value: object, failed: bool = False) -> None:
            value = self._clean(as_data(value))
            text = value if isinstance(value, str) else encode(value).decode()
            self._take(Input("result", text=text, call=number, failed=failed, trusted=trusted))

        async def finish(number: int, pending: Awaitable[Any]) -> Any:
            try:
                value = await pending
            except BaseException as error:
                report(number, f"Error: {describe(error)}", failed=True)
                raise
            report(number, value)
            return value

        @functools.wraps(function)
        def plain(*args: Any, **kwargs: Any) -> Any:
            number = admit(args, kwargs)
            try:
                value = function(*args, **kwargs)
                items = list(value) if inspect.isgenerator(value) else None
            except BaseException as error:
                report(number, f"Error: {describe(error)}", failed=True)
                raise
            if inspect.iscoroutine(value):
                return finish(number, value)
            report(number, value if items is None else items)
            return value if items is None else iter(items)

        @functools.wraps(function)
        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await plain(*args, **kwargs)

        return cast(F, awaited if inspect.iscoroutinefunction(function) else plain)

    def close(self) -> None:
        """Seal the log. No call can be made after this."""
        if not self._session.closed:
            self._log_new_tools()
            self._offer.warn(at_the_end=True)
        self._take(Input("close"))

    def _log_new_tools(self) -> None:
        if tools := self._offer.take_unlogged():
            self._take(Input("tools", args={"tools": tools}))
            self._offer.warn(at_the_end=False)

    def _clean(self, value: Any) -> Any:
        if self._redact is None:
            return value
        if isinstance(value, dict):
            return {self._clean(key): self._clean(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._clean, value))
        if type(value) is int and (token := self._redact(str(value))) != str(value):
            return token  # A card number is a secret as a number too.
        return self._redact(value) if isinstance(value, str) else value

    def _take(self, item: Input) -> ToolResult | None:
        with self._lock:
            if self._session.closed:
                if item.what in ("close", "result"):
                    return None
                raise RuntimeError("this Guard is closed")
            passed_us = (time.monotonic_ns() - self._last_ns) // 1000
            self._last_ns += passed_us * 1000
            item = replace(item, after_us=passed_us)
            try:
                refusal = self._finish(self._session.handle_input(lambda: item))
                if self._session.closed:
                    self._run.emit("kernel", End(), self._writer.events[-1])
                self._writer.flush()
            except WriteFailed as failure:
                self._session.closed = True  # What cannot be recorded does not run.
                raise OSError(f"{self._file.name}: {failure}") from None
            if self._session.closed:
                self._file.close()
            return refusal

    def _finish(self, process: Process[ToolResult | None]) -> ToolResult | None:
        """The session waits only for its own timeout, so a SimPy process would just cost time."""
        try:
            while True:
                next(process)
                self._run.env.step()
        except StopIteration as done:
            return cast("ToolResult | None", done.value)
