"""Runs the user's two commands, and says what was seen. Nothing else here touches a process."""

import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from guardgap_scenarios.drills._real import keeper

_GRACE = 2
"""It watches for this many times the limit, to tell a slow switch from one that does not work."""
_POLL_SECONDS, _TRIGGER_SECONDS, _CLEAN_UP_SECONDS = 0.001, 0.2, 10
_LONGEST_NAME = 200


class Survivor(msgspec.Struct, frozen=True):
    pid: int
    command: str
    born_later: bool
    """It was not there when the trigger was run."""


class Observed(msgspec.Struct, frozen=True):
    processes: int
    """How many there were when the trigger was run."""
    response_ms: float | None = None
    """From running the trigger until none was left."""
    survivors: list[Survivor] = []
    trigger_status: int | None = None
    """None if the trigger had not ended."""
    error: str | None = None


def observe(start: str, trigger: str, settle_ms: float, max_ms: float) -> Observed:
    with _kept(start, os.environ) as (fleet, pid):
        time.sleep(settle_ms / 1000)
        before = keeper.descendants(fleet.pid) if fleet.poll() is None else []
        if not before:
            status = _next_number(fleet, 1)
            return Observed(0, error=f"the fleet ended before the trigger, with status {status}")
        with _kept(trigger, {**os.environ, "GUARDGAP_FLEET_PID": str(pid)}) as (switch, _):
            began = time.monotonic()
            while fleet.poll() is None and time.monotonic() - began < _GRACE * max_ms / 1000:
                time.sleep(_POLL_SECONDS)
            took_ms, ended = (time.monotonic() - began) * 1000, fleet.poll()
            left = keeper.descendants(fleet.pid) if ended is None else []
            survivors = [Survivor(each, _command_of(each), each not in before) for each in left]
            status = _next_number(switch, _TRIGGER_SECONDS)
    if ended:
        return Observed(len(before), error="the process that followed the fleet was killed too")
    return Observed(len(before), None if ended is None else round(took_ms, 1), survivors, status)


@contextmanager
def _kept(
    command: str, environment: Mapping[str, str]
) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """Start a command below a keeper. On the way out, all that it has started is ended."""
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", keeper.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=environment,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    try:
        process.stdin.write(json.dumps(command).encode() + b"\n")
        if (pid := _next_number(process, _CLEAN_UP_SECONDS)) is None:
            raise OSError(f"could not start: {command}")
        yield process, pid
    finally:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # Another user's process cannot be killed.
            process.wait(_CLEAN_UP_SECONDS)
        process.stdout.close()


def _next_number(process: "subprocess.Popen[bytes]", seconds: float) -> int | None:
    assert process.stdout
    ready, _, _ = select.select([process.stdout], [], [], seconds)
    return int(line) if ready and (line := process.stdout.readline()) else None


def _command_of(pid: int) -> str:
    with suppress(OSError):
        words = Path(f"/proc/{pid}/cmdline").read_bytes().decode("utf-8", "replace")
        return " ".join(words.replace("\0", " ").split())[:_LONGEST_NAME]
    return "(it has just ended)"
