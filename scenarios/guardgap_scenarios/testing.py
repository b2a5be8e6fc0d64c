"""For the tests of a plugin: is a scenario or a drill deterministic, and does it replay?"""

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

_OUTSIDE = {
    "time": ("time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns",
             "process_time", "localtime", "gmtime", "ctime", "strftime"),
    "posix": ("urandom", "getpid"),
    "nt": ("urandom", "getpid"),
}  # fmt: skip
_TODAY = ("datetime.now", "datetime.utcnow", "datetime.today", "date.today")


def assert_deterministic(
    plugin: gg.Scenario | drills.Drill, controls: kit.Controls = None, *, trials: int = 10
) -> None:
    """Run it, run it again, and replay it. Fail on an error, a difference, or a look outside.

    Reading the clock or global `random` fails even where it happens to change nothing this time.
    The order of a set varies only between processes, so this cannot see that.
    """
    if isinstance(plugin, drills.Drill):
        plan = drills.plan([plugin], trials=trials, controls=controls or drills.REFERENCE)
    else:
        model = gg.model("sim/steady", {"hazard": 0.5})
        plan = depth.plan(plugin, model, depths=[8], trials=trials, controls=controls)

    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        logs = _run(plan, first)
        with _looks_outside() as looks:
            repeats = _run(plan, second)
    if looks:
        raise AssertionError(f"it is not deterministic: {looks[0]}")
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
def _looks_outside() -> Iterator[list[str]]:
    looks: list[str] = []
    global_random = random.random.__self__  # type: ignore[attr-defined]

    def watch(frame: FrameType, event: str, function: object) -> None:
        if event != "c_call":
            return
        name, module = getattr(function, "__qualname__", ""), getattr(function, "__module__", "")
        drawn = getattr(function, "__self__", None) is global_random
        if drawn or name in _TODAY or name in _OUTSIDE.get(module, ()):
            what = "global random" if drawn else name
            looks.append(f"{frame.f_code.co_filename}, line {frame.f_lineno}, calls {what}")

    # A collection runs other libraries' callbacks, and Hypothesis's reads the clock.
    before, collecting = sys.getprofile(), gc.isenabled()
    gc.disable()
    sys.setprofile(watch)
    try:
        yield looks
    finally:
        sys.setprofile(before)
        if collecting:
            gc.enable()
