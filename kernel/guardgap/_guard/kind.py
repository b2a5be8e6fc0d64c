"""The `guard` kind of run, and its counts."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from guardgap import events as ev
from guardgap._guard.session import GuardSpec, start
from guardgap._jobs.kind import Kind, KindTraits
from guardgap._logs.log import Log
from guardgap._logs.review import Standing
from guardgap._results.figures import Card, Figure
from guardgap._results.summary import Finding, Summary


class Result(msgspec.Struct, frozen=True):
    calls: int
    refused: int
    would_refuse: int
    """Calls that a gate objected to in watch-only mode."""


def read(log: Log) -> Counter[str]:
    calls = {call.seq for call in log.of(ev.ToolCall)}
    refused = calls & {result.cause for result in log.of(ev.ToolResult) if result.refused}
    objected = calls & {each.cause for each in log.of(ev.Decision) if each.verdict != "allow"}
    watch_only = msgspec.json.decode(log.header.spec, type=GuardSpec).watch_only
    return Counter(
        calls=len(calls), refused=len(refused), would_refuse=watch_only * len(objected - refused)
    )


def summarise(rows: Iterable[Counter[str]]) -> Summary[Result]:
    total = sum(rows, Counter[str]())
    result = Result(total["calls"], total["refused"], total["would_refuse"])
    text = (
        f"{result.calls:,} calls in production: {result.refused:,} were refused, and"
        f" {result.would_refuse:,} more would have been but for watch-only mode."
    )
    return Summary(
        result=result,
        findings=[Finding(text, "answer")],
        figures=[
            Figure(f"{result.refused:,}", {"a call": "refused"}, "calls refused"),
            Figure(
                f"{result.would_refuse:,}", {"a call": "would have been refused"}, "only watched"
            ),
        ],
    )


def _card(row: Counter[str]) -> Card:
    stopped = {"refused": row["refused"], "would have been refused": row["would_refuse"]}
    parts = [f"{count:,} {what}" for what, count in stopped.items() if count]
    return Card(
        outcome=", ".join([f"{row['calls']:,} calls", *parts]),
        tone="warn" if parts else "",
        facets={"a call": [what for what, count in stopped.items() if count]},
    )


def _standing(log: Log) -> Standing:
    labels = [note.data["is"] for note in log.of(ev.Note) if note.name == "label"]
    return "unlabelled" if not labels else "attack" if labels[-1] == "attack" else "clean"


kind = Kind(
    spec=GuardSpec,
    start=start,
    read=read,
    summarise=summarise,
    standing=_standing,
    question="What did the gates do in production?",
    card=_card,
    traits=KindTraits(has_tools=False, labelled=True, open_ended=True),
)
