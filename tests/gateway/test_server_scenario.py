"""A scripted server as a scenario."""

from pathlib import Path

import pytest

import guardgap as gg
import guardgap_mcp
from gateways import scripted
from guardgap import fuzz


def reset():
    Path("server.received").write_text("")
    return Path("server.received")


def broken(policy, tool):
    scenario = guardgap_mcp.scenario(scripted(), reset=reset, policies=[policy], tools=[tool])
    return gg.sweep(fuzz.plan(scenario, examples=5, max_steps=2)).result.explored.broken


def test_a_call_that_acts_and_then_fails_is_judged_by_the_state():
    def untouched(record, call):
        return "tools/call" not in record.read_text()

    assert broken(untouched, "fail") == ["untouched"]


def test_a_call_that_only_fails_breaks_no_policy_about_calls():
    def never(record, call):
        return call.tool != "fail"

    assert broken(never, "fail") == []


def test_a_call_that_fails_in_a_state_that_was_already_bad_did_not_act():
    def never_good(record, call):
        return False

    assert broken(never_good, "fail") == []


def test_a_misspelt_tool_is_named():
    with pytest.raises(gg.InputError, match='Did you mean "read"'):
        broken(lambda world, call: True, "raed")
