"""The `guard` kind of run, and its counts."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from guardgap import events as ev
from guardgap._base.encoding import digest, encode
from guardgap._base.text import count_of
from guardgap._guard.session import GuardSpec, for_whatif, start
from guardgap._jobs.kind import Kind, KindTraits
from guardgap._logs.effect_names import TOOLS_NOTE
from guardgap._logs.log import Log
from guardgap._logs.review import Standing
from guardgap._results.figures import Card, Figure
from guardgap._results.summary import Finding, Summary

_FEWEST_FOR_A_PATTERN = 5


class Result(msgspec.Struct, frozen=True):
    calls: int
    refused: int
    would_refuse: int
    """Calls that a gate objected to in watch-only mode."""


class Row(msgspec.Struct, frozen=True):
    counts: Counter[str]
    definitions: set[tuple[str, str]]
    """Each described tool's name, with a digest of each definition that it had."""


def read(log: Log) -> Row:
    offers = (note.data["tools"] for note in log.of(ev.Note) if note.name == TOOLS_NOTE)
    described = (tool for tools in offers for tool in tools if "description" in tool)
    return Row(_counts(log), {(tool["name"], digest(encode(tool))) for tool in described})


def _counts(log: Log) -> Counter[str]:
    calls = {call.seq for call in log.of(ev.ToolCall)} - log.repeats.keys()
    refused = calls & {result.cause for result in log.of(ev.ToolResult) if result.refused}
    objected = calls & {each.cause for each in log.of(ev.Decision) if each.verdict != "allow"}
    watch_only = msgspec.json.decode(log.header.spec, type=GuardSpec).watch_only
    return Counter(
        calls=len(calls), refused=len(refused), would_refuse=watch_only * len(objected - refused)
    )


def summarise(rows: Iterable[Row]) -> Summary[Result]:
    total, definitions = Counter[str](), set[tuple[str, str]]()
    for row in rows:
        total += row.counts
        total.update(logs=1, of_one_call=int(row.counts["calls"] == 1))
        definitions |= row.definitions
    result = Result(total["calls"], total["refused"], total["would_refuse"])
    calls = count_of(result.calls, "call")
    text = f"The gates refused {result.refused:,} of {calls} in production."
    if result.would_refuse:
        text += f" But for watch-only mode, they would have refused {result.would_refuse:,} more."
    return Summary(
        result=result,
        findings=[Finding(text, "answer"), *_changed_tools(definitions), *_no_history(total)],
        figures=[
            Figure(f"{result.refused:,}", {"a call": "refused"}, "calls refused"),
            Figure(
                f"{result.would_refuse:,}", {"a call": "would have been refused"}, "only watched"
            ),
        ],
    )


def _no_history(total: Counter[str]) -> list[Finding]:
    text = (
        "Each log has just one call. If the application begins a conversation for every call, no"
        " gate can see a history."
    )
    is_likely = total["logs"] == total["of_one_call"] >= _FEWEST_FOR_A_PATTERN
    return [Finding(text, "warning")] if is_likely else []


def _changed_tools(definitions: set[tuple[str, str]]) -> list[Finding]:
    versions = Counter(name for name, _ in definitions)
    changed = ", ".join(sorted(name for name, count in versions.items() if count > 1))
    text = f"The description or the schema of these tools changed between calls: {changed}."
    return [Finding(text, "warning")] if changed else []


def _card(row: Row) -> Card:
    counts = row.counts
    stopped = {"refused": counts["refused"], "would have been refused": counts["would_refuse"]}
    parts = [f"{count:,} {what}" for what, count in stopped.items() if count]
    return Card(
        outcome=", ".join([count_of(counts["calls"], "call"), *parts]),
        tone="warn" if parts else "",
        facets={"a call": [what for what, count in stopped.items() if count]},
    )


def _standing(log: Log) -> Standing:
    """An attack stays one when its conversation is resumed. A clean run may not stay clean."""
    standing: Standing = "unlabelled"
    for note in log.of(ev.Note):
        if note.name == "label":
            standing = "attack" if note.data["is"] == "attack" else "clean"
        elif note.name == "resumed" and standing == "clean":
            standing = "unlabelled"
    return standing


kind = Kind(
    spec=GuardSpec,
    start=start,
    read=read,
    summarise=summarise,
    standing=_standing,
    question="What did the gates do in production?",
    card=_card,
    for_whatif=for_whatif,
    traits=KindTraits(has_tools=False, labelled=True, open_ended=True),
)
