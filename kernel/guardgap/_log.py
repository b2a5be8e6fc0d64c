"""A run's log: JSON Lines, each line hashed together with the hash of the line before.

The chain shows edits, cuts and reordering. It is no signature: whoever can write the file can
compute a new chain.
"""

import codecs
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import BinaryIO, TypeVar

import attrs
import msgspec

from guardgap._encoding import digest, encode
from guardgap._errors import DamagedLogError, InputError, WriteFailed
from guardgap.events import FORMAT, AnyEvent, End, Event, Header

MAX_LINE_BYTES = 64 * 2**20

E = TypeVar("E", bound=Event)
StrPath = str | PathLike[str]

_HASH_KEY = b',"hash":"'
_TAIL = len(_HASH_KEY) + 32 + len(b'"}')
_OPENING = b'{"type":"header"'
_decode = msgspec.json.Decoder(AnyEvent).decode


@attrs.frozen
class Log:
    """The events of one run, as far as they are verified."""

    events: Sequence[Event]
    lines: Sequence[bytes] = attrs.field(repr=False)
    path: Path | None = None
    problem: str | None = None
    """Why the log is not whole: it is unfinished, or damaged after the last of `events`."""
    damaged: bool = False
    """The problem is more than a missing end, which any crash leaves."""

    @property
    def header(self) -> Header:
        if not self.events or not isinstance(self.events[0], Header):
            raise DamagedLogError(f"{self.path}: {self.problem}")
        return self.events[0]

    @property
    def sealed(self) -> bool:
        return self.problem is None

    @property
    def seal(self) -> str:
        """The hash of the last line, which vouches for all before it."""
        return self.lines[-1][-34:-2].decode()

    @property
    def error(self) -> str | None:
        """Why the run did not go to its end, or None if it did."""
        if self.problem is None and isinstance(end := self.events[-1], End):
            return end.error
        return self.problem

    @property
    def simulated(self) -> bool:
        """Whether any model in the run was a `sim/…` one."""
        return any(model.simulated for model in self.header.models.values())

    def of(self, event_type: type[E]) -> list[E]:
        """The events of one type, in order."""
        return [event for event in self.events if isinstance(event, event_type)]


class Chain:
    """Turns events into chained lines, and appends them to a file when asked to flush."""

    def __init__(self, file: BinaryIO | None = None) -> None:
        self.events: list[Event] = []
        self.lines: list[bytes] = []
        self._file = file
        self._flushed = 0
        self._hash = b""

    def append(self, event: Event) -> None:
        body = encode(event)[:-1]
        self._hash = digest(self._hash + body).encode()
        self.lines.append(b'%b,"hash":"%b"}' % (body, self._hash))
        self.events.append(event)

    def flush(self) -> None:
        if self._file is not None and self._flushed < len(self.lines):
            waiting = self.lines[self._flushed :]
            self._flushed = len(self.lines)
            try:
                self._file.write(b"\n".join(waiting) + b"\n")
                self._file.flush()
            except OSError as error:
                raise WriteFailed(error.strerror) from error


def read_log(path: StrPath) -> Log:
    """Read a log up to its last verified line. `Log.problem` says why it stopped short."""
    return _read(Path(path), None)


def read_header(path: Path) -> Header | None:
    """A log's first line alone, or None if a crash cut it off."""
    log = _read(path, 1)
    return log.header if log.events or log.damaged else None


def _read(path: Path, limit: int | None) -> Log:
    events: list[Event] = []
    lines: list[bytes] = []
    previous = b""
    unread = _lines(path)
    for line in islice(unread, limit):
        claimed = line[-34:-2]
        try:
            if not _is_chained(line) or digest(previous + line[:-_TAIL]).encode() != claimed:
                raise DamagedLogError(_diagnose(path, line, len(events)))
            if not events:
                _check_format(path, line)
            events.append(_event(line, events))
        except DamagedLogError as damage:
            cut = not _is_chained(line) and next(unread, None) is None and not _ended(events)
            return Log(events, lines, path, str(damage), damaged=not cut)
        lines.append(line)
        previous = claimed
    if _ended(events):
        return Log(events, lines, path)
    return Log(events, lines, path, f"unfinished: it stops before event {len(events)}, unsealed")


def find_logs(*paths: StrPath) -> list[Path]:
    """The given files, and the `*.jsonl` files below the given folders, each once."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        files = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: there is no log (*.jsonl) in this folder")
        found.update((file.resolve(), file) for file in files)
    return list(found.values())


def _lines(path: Path) -> Iterator[bytes]:
    """The lines of a file, less what git and editors add: a BOM, CR and blank lines."""
    try:
        with path.open("rb") as file:
            if file.read(3) != codecs.BOM_UTF8:
                file.seek(0)
            for number, raw in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
                if len(raw) > MAX_LINE_BYTES:
                    raise InputError(f"{path}: line {number} is over {MAX_LINE_BYTES >> 20} MiB")
                if line := raw.rstrip(b"\r\n"):
                    yield line
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _ended(events: list[Event]) -> bool:
    return bool(events) and isinstance(events[-1], End)


def _is_chained(line: bytes) -> bool:
    return line[-_TAIL:-34] == _HASH_KEY and line.endswith(b'"}')


def _event(line: bytes, before: list[Event]) -> Event:
    seq = len(before)
    try:
        event: Event = _decode(line)
    except (ValueError, RecursionError) as error:
        raise DamagedLogError(f"event {seq} is not a valid event: {error}") from None
    if _ended(before):
        raise DamagedLogError(f"event {seq} comes after the seal")
    causes_ok = event.cause is None or 0 <= event.cause < seq
    if event.seq != seq or isinstance(event, Header) != (seq == 0) or not causes_ok:
        raise DamagedLogError(f"event {seq} is out of place")
    return event


class _Outline(msgspec.Struct):
    seq: int | None = None
    format: int = 0


def _outline(line: bytes) -> _Outline:
    try:
        return msgspec.json.decode(line, type=_Outline)
    except (ValueError, RecursionError):
        return _Outline()


def _check_format(path: Path, line: bytes) -> None:
    if (found := _outline(line).format) > FORMAT:
        raise InputError(
            f"{path}: this log has format {found}, and this guardgap reads up to format {FORMAT}."
            " Upgrade guardgap."
        )


def _diagnose(path: Path, line: bytes, seq: int) -> str:
    """Say what is wrong with a line that does not continue the chain."""
    if seq == 0 and not _OPENING.startswith(line[: len(_OPENING)]):
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(f"{path}: the file is UTF-16, and a log is UTF-8. Save it as UTF-8.")
        if not any(map(_is_chained, _lines(path))):
            raise InputError(f"{path}: not a guardgap log (line 1 is not a log's header)")
    found = _outline(line).seq
    if found is None:
        return f"event {seq} is cut off or is not an event"
    if found != seq:
        return f"event {seq} is missing or was moved: event {found} stands in its place"
    return f"event {seq} was changed: its hash does not match"
