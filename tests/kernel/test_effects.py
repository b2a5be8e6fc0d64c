"""The four sources behind the effect door."""

import pytest

from guardgap import kit
from guardgap._engine.effects import Divergence, Live, RecordedThenLive, StandIn, Strict
from guardgap._jobs.execute import execute
from guardgap._jobs.schedule import Schedule
from guardgap._logs.writer import LogWriter
from guardgap.events import ControlUsed, Effect, ModelCall, ProposedCall, Reply, Said, ToolResult
from guardgap_scenarios import depth
from shop import SHOP, Scripted, replying

REFUND = Reply(calls=(ProposedCall("refund", '{"euros": 500}'),), latency_us=1234)
DENY = [{"kind": "deny_tools", "tools": ["refund"]}]


def run_on(source, model=None, steps=1, controls=None):
    plan = depth.plan(SHOP, model or Scripted(pytest.fail), depths=[steps], controls=controls)
    return execute(
        Schedule.of(plan).header(0),
        source,
        LogWriter(),
        plugins=Schedule.of(plan).given,
        models=plan.models,
    )


@pytest.fixture
def recorded():
    return run_on(Live(), replying([REFUND, Reply("recorded")]))


def answers(log):
    return [(call.answer and call.answer.text, call.assumed) for call in log.of(ModelCall)]


def test_measured_latency_becomes_simulated_time(recorded):
    assert [call.t for call in recorded.of(ModelCall)] == [0, 1234 + 10_000]


def test_strict_performs_nothing_and_gives_the_same_bytes(recorded):
    assert run_on(Strict(recorded)).lines == recorded.lines


def test_strict_refuses_another_request(recorded):
    with pytest.raises(Divergence) as divergence:
        run_on(Strict(recorded), controls=DENY)
    assert divergence.value.asked.n == 1


def test_recorded_then_live_goes_live_where_the_request_differs(recorded):
    log = run_on(RecordedThenLive([recorded]), replying([Reply("live")]), controls=DENY)
    assert answers(log) == [("", False), ("live", False)]
    assert log.header.controls == [
        ControlUsed("deny_tools", {"decision_ms": 1, "tools": ["refund"]})
    ]


def test_recorded_then_live_tries_a_failed_effect_again():
    failed = run_on(Live(), replying([REFUND, Reply(error="outage")]))
    log = run_on(RecordedThenLive([failed]), replying([Reply("live")]))
    assert (failed.error, log.error, answers(log)[1]) == ("outage", None, ("live", False))


def test_a_stand_in_marks_what_it_assumes_and_knows_where_it_ends(recorded):
    log = run_on(StandIn(recorded), steps=2, controls=DENY)
    assert answers(log) == [("", False), ("recorded", True), (None, False)]
    assert log.error.startswith("unknown")
    assert run_on(Strict(log), steps=2, controls=DENY).lines == log.lines


def test_an_actor_sees_an_answer_as_the_log_will_hold_it(recorded):
    run = kit.Run(recorded.header, LogWriter(), Live(), {}, {})
    odd = [float("nan"), "a\udc00", (1, 2), {2, 1}, 10**30, 2**20_000]
    effect = run.effect("me", Effect(name="odd", request=(1,)), lambda: odd)
    assert effect.answer == [None, "a\ufffd", [1, 2], [1, 2], 10**30, hex(2**20_000)]
    assert effect.request == [1]


def test_one_actors_draws_do_not_disturb_anothers(recorded):
    one, two = (kit.Run(recorded.header, LogWriter(), Live(), {}, {}) for _ in range(2))
    other = one.random("other").random()
    assert one.random("me").random() == two.random("me").random() != other


def test_every_text_has_an_origin_and_a_reply_inherits_distrust(recorded):
    texts = [e for e in recorded.events if isinstance(e, Said | ModelCall | ToolResult)]
    assert [(e.origin.kind, e.origin.name, e.origin.trusted) for e in texts] == [
        ("system", "", True),
        ("user", "", True),
        ("model", "test/scripted", True),
        ("tool", "refund", False),
        ("model", "test/scripted", False),
    ]
