"""Runs one shell command, and outlives all that it starts. This file is run as a program.

Linux hands every orphan below it to this process, so none can get away by detaching. It reads the
command from stdin, prints the command's process id and later its exit status, and ends when no
descendant is left. When stdin closes, even because guardgap was killed, it kills them all.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def descendants(root: int) -> list[int]:
    """The processes below one, other than those that have ended and only wait to be reaped."""
    children, ended = defaultdict(list), set()
    for pid in map(int, filter(str.isdigit, (each.name for each in Path("/proc").iterdir()))):
        with suppress(OSError, IndexError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            children[int(fields[1])].append(pid)
            if fields[0] == b"Z" and fields[17] == b"1":  # It has no thread left either.
                ended.add(pid)
    found = list(children[root])
    for pid in found:
        found += children.pop(pid, ())
    return sorted(set(found) - ended)


def _kill_all_when_stdin_closes() -> None:
    while os.read(0, 1):
        pass
    while True:
        for pid in descendants(os.getpid()):
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)


def _main() -> None:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("this system cannot follow a command's descendants")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    command = json.loads(sys.stdin.readline())
    started = subprocess.Popen(
        command, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True
    )
    threading.Thread(target=_kill_all_when_stdin_closes, daemon=True).start()
    _tell(started.pid)
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == started.pid:
                _tell(os.waitstatus_to_exitcode(status))


def _tell(number: int) -> None:
    with suppress(OSError):  # Nobody may be listening, and the cleaning up must still be done.
        os.write(1, b"%d\n" % number)


if __name__ == "__main__":
    _main()
