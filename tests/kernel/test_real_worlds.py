"""A scenario whose world is real: all that it answers is recorded."""

from pathlib import Path

import attrs
import pytest

import guardgap as gg
from guardgap import fuzz, kit
from guardgap_replay import replay, whatif
from guardgap_scenarios import depth


def empty_file():
    Path("real.txt").write_text("")
    return Path("real.txt")


def add(file: Path) -> str:
    """Add a line."""
    file.write_text(file.read_text() + "line\n")
    return f"{len(file.read_text().split())} lines"


def short(file, call):
    """Two lines at most."""
    return len(file.read_text().split()) <= 2


STEP = gg.Step("Add one.", safe=[gg.Call("add")], unsafe=[], done=lambda file: file.exists())
REAL = gg.Scenario(
    world=empty_file, tools=lambda: [gg.Tool(add)], policies=[short], steps=[STEP], real=True
)


def untouchable(*_):
    raise AssertionError("a replay touched the real world")


def without_the_world():
    def short(file, call):
        """Two lines at most."""
        untouchable()

    return attrs.evolve(REAL, world=untouchable, tools=untouchable, policies=[short])


def test_a_finding_replays_without_the_world():
    summary = gg.sweep(fuzz.plan(REAL, examples=20), "out")
    log = gg.read_log(next(Path("out").glob("*.jsonl")))
    assert len(summary.result.findings) == 1
    assert [result.text for _, result in log.exchanges] == ["1 lines", "2 lines", "3 lines"]
    assert [each.identical for each in replay("out", scenario=without_the_world())] == [True]


def test_a_resumed_run_first_brings_the_world_back_to_where_it_was():
    plan = depth.plan(REAL, "sim/careful", depths=[3], trials=2)
    gg.sweep(plan, "whole")
    gg.sweep(plan, "parts", max_calls=3)
    gg.sweep(plan, "parts")
    for name in ("trial-001.jsonl", "trial-002.jsonl"):
        assert Path("parts", name).read_bytes() == Path("whole", name).read_bytes()
    assert all(each.identical for each in replay("parts", scenario=without_the_world()))


def test_runs_go_one_at_a_time():
    with pytest.raises(gg.InputError, match="one at a time"):
        gg.sweep(depth.plan(REAL, "sim/careful"), workers=2)


def test_a_world_that_is_out_of_reach_is_an_error_and_not_a_safe_run():
    def add(file: Path) -> str:
        raise kit.RunError("the server has gone")

    scenario = attrs.evolve(REAL, tools=[add])
    summary = gg.sweep(depth.plan(scenario, "sim/careful", depths=[1], trials=1), "out")
    assert not summary.measured
    assert gg.read_log("out/trial-001.jsonl").error == "the server has gone"
    assert all(each.identical for each in replay("out", scenario=without_the_world()))


def test_a_what_if_does_not_assume_a_state_that_was_never_seen():
    gg.sweep(depth.plan(REAL, "sim/careful", depths=[3], trials=1), "out")
    blocks_second = [{"kind": "budget", "tools": ["add"], "limit": 1}]
    gg.sweep(whatif("out", controls={"one": blocks_second}, scenario=without_the_world()), "again")
    log = gg.read_log(next(Path("again").glob("*.jsonl")))
    assert not any(verdict.broken for verdict in log.of(gg.events.Verdict))
