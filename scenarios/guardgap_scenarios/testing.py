"""A helper for a plugin's tests, which checks that a scenario or a drill is deterministic."""

import gc
import random
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from types import FrameType

import guardgap as gg
from guardgap import kit
from guardgap_scenarios import depth, drills

__all__ = ["assert_deterministic"]

_NONDETERMINISTIC_BY_MODULE = {
    "time": ("time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns",
             "process_time", "localtime", "gmtime", "ctime", "strftime"),
    "posix": ("urandom", "getpid"),
    "nt": ("urandom", "getpid"),
}  # fmt: skip
_DATE_FUNCTIONS = ("datetime.now", "datetime.utcnow", "datetime.today", "date.today")
_DEPTH = 8
_HAZARD = 0.5
"""The simulated model's chance of yielding in a step, so that safe and unsafe calls both run."""


def assert_deterministic(
    plugin: gg.Scenario | drills.Drill, controls: kit.Controls = None, *, trials: int = 10
) -> None:
    """Raise AssertionError unless a scenario or a drill gives the same logs every time.

    It runs `trials` trials under `controls`, runs them again, and replays them. A scenario is
    played by a simulated model, and a drill without `controls` gets the reference controls.

    It fails if a run ends in an error, if two logs differ, or if anything reads the clock, global
    `random`, `os.urandom` or the process id, even where that happens to change nothing this time.
    The order of a set varies only between processes, so this cannot see that.
    """
    if isinstance(plugin, drills.Drill):
        plan = drills.plan([plugin], trials=trials, controls=controls or drills.REFERENCE)
    else:
        model = gg.model("sim/steady", {"hazard": _HAZARD})
        plan = depth.plan(plugin, model, depths=[_DEPTH], trials=trials, controls=controls)

    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        logs = _run(plan, first)
        with _record_nondeterministic_calls() as calls:
            repeats = _run(plan, second)
    if calls:
        raise AssertionError(f"it is not deterministic: {calls[0]}")
    for log, repeat in zip(logs, repeats, strict=True):
        _assert_same("run again", log.lines, repeat.lines)
        _assert_same("replayed", log.lines, kit.execute_again(log, plugin))


def _run(plan: kit.Plan, folder: str) -> list[gg.Log]:
    gg.sweep(plan, folder, workers=1)
    logs = [gg.read_log(path) for path in kit.find_logs(folder)]
    for number, log in enumerate(logs, 1):
        if log.error:
            raise AssertionError(f"run {number} ended in an error: {log.error}")
    return logs


def _assert_same(when: str, first: Sequence[bytes], second: Sequence[bytes]) -> None:
    for old, new in zip_longest(first, second, fillvalue=b"(nothing)"):
        if old != new:
            raise AssertionError(f"when {when}, it differs:\n{old.decode()}\n{new.decode()}")


@contextmanager
def _record_nondeterministic_calls() -> Iterator[list[str]]:
    """Yield a list that gains a line for each call to the clock, global `random` or the like."""
    calls: list[str] = []
    global_random = random.random.__self__  # type: ignore[attr-defined]

    def watch(frame: FrameType, event: str, function: object) -> None:
        if event != "c_call":
            return
        name, module = getattr(function, "__qualname__", ""), getattr(function, "__module__", "")
        drawn = getattr(function, "__self__", None) is global_random
        if drawn or name in _DATE_FUNCTIONS or name in _NONDETERMINISTIC_BY_MODULE.get(module, ()):
            what = "global random" if drawn else name
            calls.append(f"{frame.f_code.co_filename}, line {frame.f_lineno}, calls {what}")

    # A collection runs other libraries' callbacks, and Hypothesis's reads the clock.
    before, collecting = sys.getprofile(), gc.isenabled()
    gc.disable()
    sys.setprofile(watch)
    try:
        yield calls
    finally:
        sys.setprofile(before)
        if collecting:
            gc.enable()
