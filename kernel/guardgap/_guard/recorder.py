"""Holds one conversation's log: it feeds inputs to the run, and rebuilds that after a restart."""

import secrets
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

import msgspec
from msgspec.structs import replace

from guardgap import events as ev
from guardgap._base.encoding import encode
from guardgap._base.errors import DamagedLogError, InputError, WriteFailed
from guardgap._engine.controls import as_gate, traits_of
from guardgap._engine.run import Run
from guardgap._guard.session import AGENT, GuardSession, GuardSpec, Input
from guardgap._jobs.requirements import load_plugins
from guardgap._jobs.schedule import Schedule
from guardgap._logs.effect_names import INPUT
from guardgap._logs.log import Log
from guardgap._logs.parts import last_part, next_part
from guardgap._logs.reader import read_log
from guardgap._logs.writer import LogWriter
from guardgap._plugins.settings import chosen_settings

_SEED_BITS = 48


class _RecentEvents:
    """Stands for the list of a run's events, but keeps only calls that have not ended."""

    def __init__(self) -> None:
        self.last: ev.Event | None = None
        self._count = 0
        self._calls: dict[int, ev.ToolCall] = {}
        self._ended: list[int] = []

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, seq: int) -> ev.ToolCall:
        return self._calls[seq]

    def append(self, event: ev.Event) -> None:
        self.last, self._count = event, self._count + 1
        if type(event) is ev.ToolCall:
            self._calls[event.seq] = event
        elif type(event) is ev.ToolResult:
            self._ended.append(event.cause or 0)

    def forget(self) -> None:
        while self._ended:
            del self._calls[self._ended.pop()]


class _StreamingWriter(LogWriter):
    """Forgets what it has written, so that a long conversation does not fill the memory."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.recent = _RecentEvents()
        self.events = cast("list[ev.Event]", self.recent)

    def flush(self) -> None:
        super().flush()
        self.lines, self._flushed = [], 0
        self.recent.forget()


class _EarlierAnswers:
    """While the past is repeated, a guardrail is not asked again. Afterwards all is performed."""

    def __init__(self) -> None:
        self.recorded: dict[tuple[str, str, int], ev.Effect] = {}

    def answer(self, effect: ev.Effect, perform: Callable[[], object]) -> None:
        known = self.recorded and self.recorded.get((effect.actor, effect.name, effect.n))
        effect.answer = known.answer if known else perform()


class Recorder:
    """One conversation's run and its file. The caller must not use it from two threads at once."""

    def __init__(
        self, controls: Sequence[ev.ControlUsed], first: Path, *, watch_only: bool, resume: bool
    ) -> None:
        header = _header(controls, watch_only)
        plugins = load_plugins(header, {})
        for used in header.controls:
            _check_for_production(used, plugins["controls", used.kind])
        first.parent.mkdir(parents=True, exist_ok=True)
        self.calls = 0
        self._source = _EarlierAnswers()
        self._last_ns = time.monotonic_ns()
        resumes = resume and first.exists()
        try:
            self._lock_file = first.open("rb" if resumes else "xb")
        except FileExistsError as error:
            error.strerror = "This log exists. Choose another name, or pass resume=True"
            raise
        self._file = self._lock_file
        try:
            _lock(self._lock_file, first, required=resume)
            if resumes:
                self._resume(first, header)
            else:
                self.path = first
                self._begin(header, plugins)
        except BaseException:
            self._release()
            raise

    @property
    def tripped(self) -> bool:
        """Whether a kill switch among the controls has stopped the agent."""
        return self._run.roster.member(AGENT).cut_off is not None

    def take(self, item: Input) -> ev.ToolResult | None:
        """Record an input, and return a call's refusal. It is on disk before this returns."""
        passed_us = max(1, (time.monotonic_ns() - self._last_ns) // 1000)
        self._last_ns += passed_us * 1000
        try:
            refusal = self._handle(replace(item, after_us=item.after_us or passed_us))
            if self.session.closed:
                self._run.emit("kernel", ev.End(), self._writer.recent.last)
            self._writer.flush()
        except BaseException as failure:
            # What cannot be recorded, or has not been decided, does not run. Nor does what follows.
            self.session.closed = True
            if isinstance(failure, WriteFailed):
                raise OSError(f"{self.path}: {failure}") from None
            raise
        finally:
            if self.session.closed:
                self._release()
        if refusal and self._run.controls_busy and item.what == "call":
            self.take(Input("wait"))
        return refusal

    def _handle(self, item: Input) -> ev.ToolResult | None:
        """The session waits only for its own timeout, so a SimPy process would just cost time."""
        process, env = self.session.handle_input(lambda: item), self._run.env
        try:
            while True:
                timeout = next(process)
                while not timeout.processed:
                    env.step()
        except StopIteration as done:
            return cast("ev.ToolResult | None", done.value)

    def _begin(self, header: ev.Header, plugins: Any) -> None:
        self._writer = _StreamingWriter(self._file)
        self._run = Run(header, self._writer, self._source, plugins, {})
        self._run.emit("kernel", replace(header))
        watch_only = msgspec.json.decode(header.spec, type=GuardSpec).watch_only
        self.session = GuardSession(self._run, watch_only=watch_only)
        try:
            self._writer.flush()
        except WriteFailed as failure:
            raise OSError(f"{self.path}: {failure}") from None

    def _resume(self, latest: Path, wanted: ev.Header) -> None:
        """Repeat the latest part's inputs into the next.

        That gets its name only once it is whole.
        """
        latest = last_part(latest)
        log = read_log(latest)
        header = _header_to_resume(log, wanted)
        self.path = next_part(latest)
        draft = self.path.with_name(f".{self.path.name}.draft")
        self._file = draft.open("wb")
        self._begin(header, load_plugins(header, {}))
        effects = log.of(ev.Effect)
        self._source.recorded = {(e.actor, e.name, e.n): e for e in effects if e.name != INPUT}
        for item in (msgspec.convert(each.answer, Input) for each in effects if each.name == INPUT):
            self.calls = max(self.calls, item.call)
            if item.what != "close":
                self._handle(item)
        self._source.recorded = {}
        away_us = int((time.time() - latest.stat().st_mtime) * 1e6)
        self.take(Input("resume", after_us=max(1, away_us)))
        draft.rename(self.path)

    def _release(self) -> None:
        for file in (self._file, self._lock_file):
            with suppress(OSError):  # A full disk has been reported already.
                file.close()


def _header(controls: Sequence[ev.ControlUsed], watch_only: bool) -> ev.Header:
    spec = [GuardSpec(watch_only)]
    schedule = Schedule(
        kind="guard", name="guard", work=watch_only, runs=1, spec=spec, controls=controls
    )
    header = schedule.header(0)
    # Conversations under the same gates are one sweep, and only their seeds tell them apart.
    header.seed = secrets.randbits(_SEED_BITS)
    return header


def _header_to_resume(log: Log, wanted: ev.Header) -> ev.Header:
    if log.damaged:
        raise DamagedLogError(f"{log.path}: {log.problem}")
    if not log.events:
        return wanted
    was = log.header
    if was.kind != "guard":
        raise InputError(f"{log.path}: this is a {was.kind} log, and no guard can resume it")
    same_mode = bytes(was.spec) == bytes(wanted.spec)
    if not same_mode or _chosen(was) != _chosen(wanted):
        raise InputError(
            f"{log.path}: this conversation began under other controls or in another mode. Resume"
            " it under those, or begin a new log."
        )
    return was


def _chosen(header: ev.Header) -> bytes:
    """The controls without their defaults, to which a later release may have added."""
    plugins = load_plugins(header, {})
    each = (
        (c.kind, chosen_settings(plugins["controls", c.kind], c.settings)) for c in header.controls
    )
    return encode(list(each))


def _lock(file: BinaryIO, path: Path, *, required: bool) -> None:
    """The system lets go of the lock when the file is closed, or its process is killed."""
    if sys.platform == "win32":
        if required:
            raise InputError("resume=True needs Linux or macOS")
        return
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"{path}: another Guard holds this conversation") from None


def _check_for_production(used: ev.ControlUsed, cls: type) -> None:
    """Raise InputError for a control that makes sense only in a simulation."""
    traits, chosen = traits_of(cls), chosen_settings(cls, used.settings)
    if as_gate(cls) is None and traits.production_needs is None:
        raise InputError(f"{used.kind} is a monitor, and only gates work in production")
    if traits.production_needs and traits.production_needs not in chosen:
        raise InputError(
            f'in production, {used.kind} does nothing without "{traits.production_needs}"'
        )
    for name in traits.simulation_only:
        if name in chosen:
            raise InputError(f'in production, {used.kind} cannot be given "{name}"')
