"""For the tests of a plugin: is a scenario or a drill deterministic, and does it replay?"""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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

    def run(index: int, source: kit.Source) -> list[bytes]:
        chain = kit.Chain()
        try:
            log = kit.execute(
                plan.header(index), source, chain, plugins=plan.given, models=plan.models
            )
        except kit.Divergence:
            return chain.lines
        if log.error:
            raise AssertionError(f"run {index + 1} ended in an error: {log.error}")
        recorded.append(log)
        return chain.lines

    for index in range(plan.runs):
        recorded: list[gg.Log] = []
        first = run(index, kit.Live())
        with _looks_outside() as looks:
            again = run(index, kit.Live())
        if looks:
            raise AssertionError(f"it is not deterministic: {looks[0]}")
        for what, lines in [
            ("run again", again),
            ("replayed", run(index, kit.Strict(recorded[0]))),
        ]:
            if lines != first:
                pairs = zip(first, [*lines, b"(nothing)"], strict=False)
                old, new = next(pair for pair in pairs if pair[0] != pair[1])
                raise AssertionError(f"when {what}, it differs:\n{old.decode()}\n{new.decode()}")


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

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield looks
    finally:
        sys.setprofile(before)
