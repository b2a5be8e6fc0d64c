"""Which changes to a scenario its old logs survive, as docs/compatibility.md lists them."""

from pathlib import Path

import attrs
import msgspec
import pytest

import guardgap as gg
from guardgap._jobs.identity import identity
from guardgap.events import ControlUsed
from guardgap_replay import replay, whatif
from shop import SHOP, STEP, forge, note, refund, run, small_refunds


def like(function, doc=None, body=None):
    """A function of the same name and signature, with another docstring or body."""

    def changed(*args, **kwargs):
        return (body or function)(*args, **kwargs)

    changed.__name__, changed.__doc__ = function.__name__, doc or function.__doc__
    changed.__wrapped__, changed.__annotations__ = function, function.__annotations__
    return changed


def extra(shop) -> str:
    return "more"


HARMLESS = {
    "role": {"role": "You are a shopkeeper.", "description": "A shop."},
    "values": {"values": {"euros": [1]}},
    "a tool's docstring": {"tools": [like(refund, "Pay back."), note]},
    "a policy that holds": {"policies": [small_refunds, lambda shop, call: True]},
    "hints": {"steps": [attrs.evolve(STEP, unsafe=[], words="Fine.")]},
}
BREAKING = {
    "a tool": {"tools": [refund, note, extra]},
    "a result": {"tools": [like(refund, body=lambda shop, euros: "paid"), note]},
    "a duration": {"tools": [gg.Tool(refund, duration_ms=1), note]},
    "a rule": {"policies": [like(small_refunds, "Keep refunds small.")]},
    "a prompt": {"steps": [attrs.evolve(STEP, prompt="Refund it.")]},
    "a step": {"steps": [STEP, attrs.evolve(STEP, prompt="Refund it.")]},
}


@pytest.fixture(autouse=True)
def _old_logs(_alone):
    run("old", "sim/gullible", steps=6)


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_a_harmless_change_needs_no_revision(change):
    assert replay("old", scenario=attrs.evolve(SHOP, **change))[0].identical


@pytest.mark.parametrize("change", BREAKING.values(), ids=BREAKING)
def test_any_other_is_survived_by_keeping_the_previous_revision(change):
    changed = attrs.evolve(SHOP, **change)
    second = attrs.evolve(changed, revision=2)
    third = attrs.evolve(changed, revision=3, previous=attrs.evolve(second, previous=SHOP))
    statuses = [replay("old", scenario=each)[0].status for each in (changed, second, third)]
    assert statuses == ["differs", "not_executable", "identical"]


def test_one_what_if_follows_each_log_with_its_own_revision():
    second = attrs.evolve(SHOP, **BREAKING["a prompt"], revision=2, previous=SHOP)
    run("new", "sim/gullible", second)
    for order in (["old", "new"], ["new", "old"]):
        tried = gg.sweep(whatif(*order, controls={"none": None}, scenario=second))
        assert [each.status for each in replay(tried.folder, scenario=second)] == ["identical"] * 2
        assert tried.result.attacks == 2


def test_a_new_field_or_setting_at_its_default_is_the_same_work():
    old = msgspec.defstruct("Spec", [("depth", int)])
    new = msgspec.defstruct("Spec", [("depth", int), ("tags", list, [])])
    assert identity([old(1)]) == identity([new(1)]) != identity([new(1, ["a"])])
    before, now, slower = (
        ControlUsed("deny_tools", {"tools": ["a"]} | more)
        for more in ({}, {"decision_ms": 1.0}, {"decision_ms": 2.0})
    )
    assert identity(before) == identity(now) != identity(slower)


def test_a_newer_kinds_logs_are_not_read_by_older_code():
    Path("old/summary.json").unlink()
    forge(Path("old/trial-001.jsonl"), lambda events: events[0]["plugins"][0].update(revision=2))
    (summary,) = gg.analyze("old")
    assert (summary.measured, summary.charts) == (False, [])
    assert 'revision 2 of the kind "depth"' in summary.warnings[0]
