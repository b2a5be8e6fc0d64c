"""Inspect's logs: `.json`, and `.eval`, which is a ZIP file with one member for each sample."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from guardgap import kit
from guardgap_replay._importers.inspect_events import SampleEvents
from guardgap_replay._importers.messages.message import HARNESS, entries_of
from guardgap_replay._importers.sources import UNREADABLE, read_member
from guardgap_replay._importers.transcript import CERTAIN, NO_MATCH, Entry, Importer, Transcript
from guardgap_replay._importers.values import as_text, the_rest

_HEADERS = ("header.json", "_journal/start.json")
_DETAIL_KEYS = ("id", "epoch", "target", "scores", "metadata", "limit", "model_usage")
_ATTACHMENT = "attachment://"


def _claims(record: Any) -> int:
    matches = isinstance(record, dict) and "task" in the_rest(record.get("eval"))
    return CERTAIN if matches else NO_MATCH


def _no_samples(log: dict[str, Any]) -> ValueError:
    return ValueError(f"the log has no samples (its status is {log.get('status', 'started')})")


def _split(log: Any) -> Iterator[tuple[str, Any]]:
    if "sample" in log:
        yield "", log
        return
    if not log.get("samples"):
        raise _no_samples(log)
    for number, sample in enumerate(log["samples"], 1):
        yield f"sample {number}", the_rest(log, "samples") | {"sample": sample}


def _unpack(archive: Any) -> Iterator[tuple[str, Any]] | None:
    names = archive.namelist()
    header = next((name for name in _HEADERS if name in names), None)
    return None if header is None else _members(archive, header)


def _members(archive: Any, header: str) -> Iterator[tuple[str, Any]]:
    log = kit.parse_json(read_member(archive, header))
    if not _claims(log):
        raise ValueError(f"its {header} is not that of an Inspect log")
    # A sample that was run again is in the file twice, and the name gives the later one.
    names = dict.fromkeys(
        n for n in archive.namelist() if n.startswith("samples/") and n.endswith(".json")
    )
    if not names:
        raise _no_samples(log)
    for name in names:
        try:
            yield name, log | {"sample": kit.parse_json(read_member(archive, name))}
        except UNREADABLE as error:
            yield name, error


def _read(record: Any) -> Transcript:
    sample, run = record["sample"], record["eval"]
    attachments = sample.get("attachments") or the_rest(sample.get("transcript")).get("content")
    messages = _with_attachments(sample.get("messages") or [], attachments or {})
    events = SampleEvents(_with_attachments(the_rest(sample, "attachments"), attachments or {}))
    error = sample.get("error")
    return Transcript(
        entries=events.complete(list(_entries(messages))),
        tools=events.tools,
        model=as_text(run.get("model")) or "unknown",
        error=as_text(the_rest(error).get("message", error)) or None,
        details={"task": run["task"], "status": record.get("status")}
        | {key: sample[key] for key in _DETAIL_KEYS if key in sample},
    )


def _entries(messages: object) -> Iterator[Entry]:
    """After the model has spoken, only an operator's message is a person's own.

    The others come from a solver or, after a handoff, are a sub-agent's tool results.
    """
    if not isinstance(messages, list):
        raise ValueError("its messages are not a list")
    model_spoke = False
    for message in messages:
        by_a_person = not model_spoke or the_rest(message).get("source") in ("input", "operator")
        for entry in entries_of([message]):
            model_spoke |= entry.role == "assistant"
            is_foreign = entry.role == "user" and not (by_a_person or entry.source)
            yield replace(entry, source=HARNESS) if is_foreign else entry


def _with_attachments(value: Any, attachments: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _with_attachments(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_attachments(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


importer = Importer(
    description="Inspect's logs, as .json or .eval.",
    claims=_claims,
    read=_read,
    split=_split,
    unpack=_unpack,
)
