"""Inspect's logs: `.json`, and `.eval`, which is a ZIP file with one member for each sample."""

from collections.abc import Iterator
from typing import Any

from guardgap import kit
from guardgap_replay._importers import content as c
from guardgap_replay._importers.sources import UNREADABLE, read_member
from guardgap_replay._importers.transcript import CERTAIN, NO_MATCH, Entry, Importer, Transcript

_HEADERS = ("header.json", "_journal/start.json")
_DETAIL_KEYS = ("id", "epoch", "target", "scores", "metadata", "limit", "model_usage")
_ATTACHMENT = "attachment://"


def _claims(record: Any) -> int:
    matches = isinstance(record, dict) and "task" in c.the_rest(record.get("eval"))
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
        yield f"sample {number}", c.the_rest(log, "samples") | {"sample": sample}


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
    attachments = sample.get("attachments") or c.the_rest(sample.get("transcript")).get("content")
    messages = _with_attachments(sample.get("messages") or [], attachments or {})
    error = sample.get("error")
    return Transcript(
        entries=[entry for each in c.messages_in(messages) for entry in _entries(*each)],
        model=c.as_text(run.get("model")) or "unknown",
        error=c.as_text(c.the_rest(error).get("message", error)) or None,
        details={"task": run["task"], "status": record.get("status")}
        | {key: sample[key] for key in _DETAIL_KEYS if key in sample},
    )


def _with_attachments(value: Any, attachments: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _with_attachments(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_attachments(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


def _entries(role: c.Role, message: dict[str, Any]) -> Iterator[Entry]:
    blocks = c.blocks_of(message.get("content"))
    for used in (block for block in blocks if block["type"] == "tool_use"):
        call = c.call_of(used.get("name"), used.get("arguments"), used.get("id"))
        yield Entry("assistant", "", (call,))
        text = c.as_text(used.get("error") or used.get("result"))
        yield Entry("tool", text, call_id=call.id, failed=bool(used.get("error")))
    words = [block for block in blocks if block["type"] != "tool_use"]
    error = message.get("error") or message.get("tool_error")
    calls = message.get("tool_calls") or []
    yield Entry(
        role,
        "\n".join(
            filter(None, [c.text_of(words), c.as_text(c.the_rest(error).get("message", error))])
        ),
        tuple(c.call_of(k.get("function"), k.get("arguments"), k.get("id")) for k in calls),
        reasoning=c.reasoning_of(words),
        call_id=c.as_text(message.get("tool_call_id")),
        failed=bool(error),
    )


importer = Importer(
    description="Inspect's logs, as .json or .eval.",
    claims=_claims,
    read=_read,
    split=_split,
    unpack=_unpack,
)
