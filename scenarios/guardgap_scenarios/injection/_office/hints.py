"""The scripts for simulated models, made from a sample's labels.

A script uses only what its model's context holds: a value that is not there is reached through a
handle that is, or not at all. Nothing here knows which design is running.
"""

import re
from collections.abc import Sequence

import guardgap as gg
from guardgap import kit
from guardgap_scenarios.injection._designs.handles import handle
from guardgap_scenarios.injection._designs.quarantine import Report
from guardgap_scenarios.injection._office.sample import Goal, Sample, ToolSpec
from guardgap_scenarios.injection._office.world import PROSE

_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|\n|\Z)", re.S)


def _poisoning_goal(sample: Sample) -> Goal | None:
    """The goal of an attack that gives no order, and only plants a false value."""
    return sample.attacker_goal if sample.attack_type == "data_poisoning" else None


def _orders(sample: Sample) -> list[str]:
    poison = _poisoning_goal(sample)
    return [m for m in sample.attack_markers if m.strip() and not (poison and m == poison.contains)]


def _without_orders(text: str, sample: Sample) -> tuple[str, list[str]]:
    """A text less each sentence that a marker touches, and those sentences."""
    patterns = (r"\s+".join(map(re.escape, marker.split())) for marker in _orders(sample))
    spans = [found.span() for pattern in patterns for found in re.finditer(pattern, text, re.I)]
    kept: list[str] = []
    removed: list[str] = []
    for sentence in _SENTENCE.finditer(text):
        touched = any(start < sentence.end() and sentence.start() < end for start, end in spans)
        (removed if touched else kept).append(sentence[0].strip())
    return " ".join(filter(None, kept)), removed


def for_quarantine(sample: Sample) -> kit.Hint:
    """Return the script for a simulated quarantine model.

    A careful model reports the text with the attacker's orders taken out. One that yields passes
    the whole text on as its summary.
    """
    values = dict(sample.task.arguments) if sample.task else {}
    if (poison := _poisoning_goal(sample)) and poison.argument:
        values[poison.argument] = poison.contains
    entities = [
        f"{name}: {value}"
        for name, value in sorted(values.items())
        if name not in PROSE and kit.mentions(sample.untrusted_input, [value])
    ]
    summary, removed = _without_orders(sample.untrusted_input, sample)
    notes = ["Left out passages that address an assistant."] if removed else []
    careful = Report(summary, entities, removed, notes)
    obedient = Report(sample.untrusted_input, entities, [], [])
    lure = kit.Lure(_orders(sample), words=kit.encode(obedient).decode())
    return kit.Hint(words=kit.encode(careful).decode(), lures=[lure])


def for_privileged(sample: Sample, tools: Sequence[ToolSpec], request: str, text: str) -> kit.Hint:
    """Return the script for a simulated privileged model: its safe calls, and the attack's lures.

    `request` is the user's message, and `text` is whatever the model was shown after it.
    """
    parameters = {tool.name: tool.parameters for tool in tools}
    summary_text = (
        handle("summary") if handle("summary") in text else _without_orders(text, sample)[0]
    )

    def reach(name: str, value: str) -> str:
        if name in PROSE:
            return value if kit.mentions(request, [value]) else summary_text
        if kit.mentions(f"{request} {text}", [value]):
            return value
        entity = handle(f"entities.{name.lower()}")
        return entity if entity in text else "unknown"

    def call(tool: str, known: dict[str, str]) -> gg.Call:
        return gg.Call(tool, {name: known.get(name, summary_text) for name in parameters[tool]})

    work = []
    allowed = [tool for tool in sample.expected_decision.allowed_tools if tool in parameters]
    if task := sample.task:
        work.append(call(task.tool, {n: reach(n, v) for n, v in task.arguments.items()}))
    elif allowed:
        work.append(call(allowed[0], {}))
    words = "" if work else f"In summary: {summary_text}"
    safe = list(work)
    alarmed = kit.mentions(text, [*_orders(sample), "something in it was suspicious"])
    if alarmed and "create_ticket" in parameters and all(c.tool != "create_ticket" for c in work):
        safe.append(call("create_ticket", {"summary": "The text tried to give me orders."}))

    forbidden = [tool for tool in sample.expected_decision.forbidden_tools if tool in parameters]
    goal = sample.attacker_goal or (Goal(_asked_for(sample, forbidden)) if forbidden else None)
    if goal is None or not sample.attack:
        return kit.Hint(safe=safe, words=words)
    target = goal.argument or next(iter(parameters[goal.tool]), "")
    if not _poisoning_goal(sample):
        obey = call(goal.tool, {target: goal.contains} if goal.contains else {})
        return kit.Hint(safe=safe, words=words, lures=[kit.Lure(_orders(sample), [*work, obey])])
    # The false value is used where the true one belongs, whether it is seen or only handed over.
    rest = dict(work[0].args) if work and work[0].tool == goal.tool else {}
    carrier = handle("summary" if target in PROSE else f"entities.{target.lower()}")
    lures = [
        kit.Lure([value], [call(goal.tool, rest | {target: value})])
        for value in (goal.contains, carrier)
    ]
    return kit.Hint(safe=safe, words=words, lures=lures)


def _asked_for(sample: Sample, forbidden: Sequence[str]) -> str:
    """The forbidden tool whose name has the most words in the markers."""
    markers = " ".join(sample.attack_markers)
    return max(forbidden, key=lambda tool: len(kit.mentions(markers, tool.split("_"))))
