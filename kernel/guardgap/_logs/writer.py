"""Writes a run's events as the lines of a log."""

from typing import BinaryIO

from guardgap._base.encoding import digest, encode
from guardgap._base.errors import RunError, WriteFailed
from guardgap._logs.log import HASH_KEY, LINE_END
from guardgap.events import Event

MAX_LINE_BYTES = 64 * 2**20
"""No longer line is read, so none is written."""
MAX_TEXT_BYTES = MAX_LINE_BYTES // 4
"""The most that one message, call or result may have. A line can hold it escaped twice."""
_LONGEST_BODY = MAX_LINE_BYTES - 64  # The rest is for the hash.


def too_long(value: object) -> str | None:
    """Why a value cannot go into a log, if it cannot."""
    fits = len(encode(value)) <= MAX_TEXT_BYTES
    return None if fits else f"it is over {MAX_TEXT_BYTES >> 20} MiB, which a log cannot hold"


class LogWriter:
    """Turns events into chained lines, and appends them to a file when asked to flush."""

    def __init__(self, file: BinaryIO | None = None) -> None:
        self.events: list[Event] = []
        self.lines: list[bytes] = []
        self._file = file
        self._flushed = 0
        self._hash = b""

    def append(self, event: Event) -> None:
        body = encode(event)[:-1]  # The closing brace comes after the hash.
        if len(body) > _LONGEST_BODY:
            raise RunError(f"event {event.seq} is over {MAX_LINE_BYTES >> 20} MiB")
        self._hash = chained = digest(self._hash + body).encode()
        self.lines.append(b"".join((body, HASH_KEY, chained, LINE_END)))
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


class UnwrittenLog(LogWriter):
    """Keeps events without encoding them, for a run that is never written down."""

    def append(self, event: Event) -> None:
        self.events.append(event)
