"""Claude Code's session files: JSON Lines, of which some lines are messages."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from guardgap_replay._importers.messages.message import HARNESS, entries_of, joined
from guardgap_replay._importers.transcript import CERTAIN, NO_MATCH, Entry, Importer, Transcript
from guardgap_replay._importers.values import as_dict, as_text, as_time, first_of, the_rest

_SUB_AGENT = "sub-agent"
_BY_A_PERSON = (None, "human", "cli")


def _claims(record: Any) -> int:
    line = as_dict(record)
    is_message = line.get("type") in ("user", "assistant") and isinstance(line.get("message"), dict)
    has_session = "type" in line and line.keys() & {"sessionId", "leafUuid"}
    return CERTAIN if is_message or (has_session and "traceId" not in line) else NO_MATCH


def _read(records: list[Any]) -> Transcript:
    lines = [_unwrapped(as_dict(record)) for record in records]
    entries: list[Entry] = []
    turns: dict[tuple[str, str], int] = {}
    seen: set[str] = set()
    for line in lines:
        if "uuid" in line and "message" in line:
            fingerprint = as_text([line["uuid"], line["message"]])
            if fingerprint in seen:
                continue  # A session that was resumed or compacted repeats lines.
            seen.add(fingerprint)
        reply = as_text(as_dict(line.get("message")).get("id"))
        for entry in _entries(line):
            # One reply is spread over several lines, and results may come between them.
            turn = entry.agent, reply
            if entry.role == "assistant" and reply and turn in turns:
                entries[turns[turn]] = joined(entries[turns[turn]], entry)
                continue
            if entry.role != "tool":
                turns = {key: place for key, place in turns.items() if key[0] != entry.agent}
            if entry.role == "assistant":
                turns[turn] = len(entries)
            entries.append(entry)
    models = (as_dict(line.get("message")).get("model") for line in lines)
    about = next((line for line in lines if "cwd" in line), {})
    return Transcript(
        entries=entries,
        model=next((as_text(name) for name in models if name and name != "<synthetic>"), "unknown"),
        details={key: about[key] for key in ("sessionId", "cwd", "version") if key in about},
    )


def _unwrapped(line: dict[str, Any]) -> dict[str, Any]:
    """A sub-agent's messages may be reported as the progress of the call that it works for."""
    data = as_dict(line.get("data"))
    if line.get("type") == "progress" and "message" in as_dict(data.get("message")):
        parent = {"parent_tool_use_id": line.get("parentToolUseID"), "agentId": data.get("agentId")}
        return as_dict(data["message"]) | parent | {"isSidechain": True}
    return line


def _entries(line: dict[str, Any]) -> Iterator[Entry]:
    inside = as_text(line.get("parent_tool_use_id"))
    origin = as_dict(line.get("origin")).get("kind")
    is_sub_agent = bool(line.get("isSidechain") or inside)
    agent = as_text(first_of(line, "agentId", "parent_tool_use_id")) or _SUB_AGENT
    source = ""
    if line.get("isMeta") or line.get("isCompactSummary") or origin not in _BY_A_PERSON:
        source = HARNESS
    elif is_sub_agent and origin is None:
        source = "the main agent"
    if line.get("type") in ("user", "assistant"):
        entries = entries_of([{"role": line["type"]} | as_dict(line.get("message"))])
    elif "role" in as_dict(line.get("message")):  # A new type of line may hold a call too.
        entries, source = entries_of([line["message"]]), HARNESS
    else:
        entries = list(_attached(as_dict(line.get("attachment"))))
    for entry in entries:
        yield replace(
            entry,
            source=entry.source or (source if entry.role == "user" else ""),
            time=as_time(line.get("timestamp")),
            agent=agent if is_sub_agent else "",
            inside=inside,
        )


def _attached(attachment: dict[str, Any]) -> Iterator[Entry]:
    """What the harness attached to a turn: a file, a hook's output, a note or a queued prompt."""
    if attachment.get("type") == "queued_command" and attachment.get("commandMode") == "prompt":
        yield from entries_of([{"role": "user", "content": attachment.get("prompt")}])
    elif any(attachment.get(key) for key in ("content", "snippet", "prompt", "skills", "stdout")):
        text = as_text(the_rest(attachment, "type"))
        yield Entry("user", text, source=f"attached {as_text(attachment.get('type'))}")


importer = Importer(
    description="Claude Code's session files.", claims=_claims, read=_read, whole_file=True
)
