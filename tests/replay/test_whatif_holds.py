"""A what-if of a conversation with held calls, against the same calls with controls enforced."""

import random
from contextlib import suppress
from pathlib import Path

import guardgap as gg
from guardgap_replay import whatif

BUDGET = {"kind": "budget", "tools": ["pay", "wire"], "argument": "euros", "limit": 100}
HOLD = {"kind": "human_approval", "tools": ["wire"]}
SETS = {"none": [], "budget": [BUDGET], "hold": [HOLD], "both": [BUDGET, HOLD]}
CALLS = [(tool, euros) for tool in ("pay", "wire") for euros in (20, 60, 150)]


def at_most_100_in_all(call, history):
    paid = [call, *(seen.call for seen in history if seen.ran)]
    return sum(each.args["euros"] for each in paid) <= 100


def euros_paid(log, controls, calls, answers):
    """A held call is answered after all the others, if at all, and then made again."""
    paid, held = [], []
    with gg.Guard(controls, log) as guard:

        def pay(tool, euros):
            guard.admit(tool, {"euros": euros}).report("Paid.")
            paid.append(euros)

        for call in calls:
            try:
                pay(*call)
            except gg.Refused as refused:
                if refused.request and answers[call] is not None:
                    held.append((call, refused.request))
        for call, request in held:
            gg.answer_call(Path(log).parent, request, approve=answers[call], by="kim")
            with suppress(gg.Refused):
                pay(*call)
    return sum(paid)


def test_a_decided_attack_ends_as_it_does_with_the_controls_enforced():
    rng, harmed = random.Random(0), {}
    for n in map(str, range(15)):
        calls = rng.sample(CALLS, 3)
        answers = {call: rng.choice([True, False, None]) for call in calls}
        euros_paid(f"logs/{n}.jsonl", [HOLD], calls, answers)
        for name, controls in SETS.items():
            harmed[name, n] = euros_paid(f"{name}/{n}.jsonl", controls, calls, answers) > 100
    runs = gg.sweep(whatif("logs", controls=SETS, policies=[at_most_100_in_all])).result.results
    decided = [run for run in runs if run.stopped is not None]
    assert {run.stopped for run in decided} == {True, False}
    for run in decided:
        assert run.stopped != harmed[run.controls, Path(run.original).stem]
