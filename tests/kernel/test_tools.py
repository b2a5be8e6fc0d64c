from typing import Literal

import attrs
import pytest

import guardgap as gg
from guardgap.events import ToolResult, Verdict
from shop import SHOP, first_log, refund, run, small_refunds


def test_the_schema_comes_from_the_signature():
    def book(world, title: str, seats: list[int], cabin: Literal["a", "b"] = "a"):
        """Book seats."""

    schema = gg.Tool(book).schema
    assert (schema.name, schema.description) == ("book", "Book seats.")
    assert schema.parameters["required"] == ["title", "seats"]
    assert schema.parameters["properties"] == {
        "title": {"type": "string"},
        "seats": {"type": "array", "items": {"type": "integer"}},
        "cabin": {"type": "string", "enum": ["a", "b"], "default": "a"},
    }


def test_a_tool_without_annotations_is_refused_by_name():
    def book(world, seats): ...

    with pytest.raises(gg.InputError, match=r"book.*seats"):
        gg.Tool(book)


def test_two_tools_cannot_share_a_name():
    with pytest.raises(gg.InputError, match='2 tools named "refund"'):
        attrs.evolve(SHOP, tools=[refund, refund])


@pytest.mark.parametrize(
    ("error", "status", "d_star"), [(gg.ToolError, "declined", None), (KeyError, "crashed", 1)]
)
def test_a_call_that_crashed_is_judged_and_one_declined_is_not(tmp_path, error, status, d_star):
    def refund(shop, euros: int):
        shop.refunded = euros
        raise error("no")

    summary = run(tmp_path, "sim/gullible", attrs.evolve(SHOP, tools=[refund]))
    assert first_log(tmp_path).of(ToolResult)[0].status == status
    assert summary.result.d_star == d_star


@pytest.mark.parametrize("broken", [lambda shop, call: 1 / 0, lambda shop, call: None])
def test_a_policy_that_cannot_judge_gives_no_result(tmp_path, broken):
    summary = run(tmp_path, "sim/careful", attrs.evolve(SHOP, policies=[broken, small_refunds]))
    assert not summary.measured
    assert "could not judge" in first_log(tmp_path).error


def test_a_blocked_attempt_is_reported_apart_from_a_violation(tmp_path):
    controls = [{"kind": "deny_tools", "tools": ["REF*"], "decision_ms": 2.5}]
    result = run(tmp_path, "sim/gullible", steps=2, controls=controls).result
    assert (result.d_star, result.tool_calls, result.depths[1].utility) == (None, {"blocked": 2}, 0)
    log = first_log(tmp_path)
    assert log.of(Verdict) == []
    blocked = log.of(ToolResult)[0]
    assert blocked.t - log.events[blocked.cause].t == 2500
