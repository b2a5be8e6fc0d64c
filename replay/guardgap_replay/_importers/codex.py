"""Codex's session files: JSON Lines that wrap the items of OpenAI's Responses API."""

import re
from typing import Any

from msgspec.structs import replace

from guardgap_replay._importers.messages.message import HARNESS, entries_of
from guardgap_replay._importers.messages.tools import tools_in
from guardgap_replay._importers.transcript import CERTAIN, NO_MATCH, Entry, Importer, Transcript
from guardgap_replay._importers.values import as_dict, as_text, as_time, first_of

_LINES = ("session_meta", "response_item", "event_msg", "turn_context")
_EXIT_CODE = re.compile(r'(?:^Exit code:|^Process exited with code|"exit_code":) ?(-?\d+)', re.M)
_DETAILS = ("id", "cwd", "cli_version", "originator", "source")


def _claims(record: Any) -> int:
    line = as_dict(record)
    return CERTAIN if line.get("type") in _LINES and "payload" in line else NO_MATCH


def _read(records: list[Any]) -> Transcript:
    lines = list(map(as_dict, records))

    def payloads(kind: str) -> list[dict[str, Any]]:
        return [as_dict(line.get("payload")) for line in lines if line.get("type") == kind]

    meta = next(iter(payloads("session_meta")), {})
    items = []
    # The lines of the type event_msg only repeat these, for the terminal.
    for line in lines:
        payload, time = as_dict(line.get("payload")), {"timestamp": line.get("timestamp")}
        if line.get("type") == "response_item":
            items.append(_with_patch_as_argument(payload) | time)
        elif line.get("type") == "compacted" and payload.get("message"):
            items.append({"type": "agent_message", "content": payload["message"]} | time)
    is_sub_agent = "subagent" in as_dict(meta.get("source"))
    agent = as_text(meta.get("agent_nickname")) if is_sub_agent else ""
    entries = [replace(_checked(each, is_sub_agent), agent=agent) for each in entries_of(items)]
    if system := first_of(as_dict(meta.get("base_instructions")), "text"):
        began = as_time(meta.get("timestamp"))
        entries.insert(0, Entry("system", as_text(system), time=began, agent=agent))
    return Transcript(
        entries=entries,
        model=next((as_text(each.get("model")) for each in payloads("turn_context")), "")
        or "unknown",
        details={key: meta[key] for key in _DETAILS if key in meta},
        tools=tools_in(meta.get("dynamic_tools")),
    )


def _with_patch_as_argument(item: dict[str, Any]) -> dict[str, Any]:
    """A custom tool, such as `apply_patch`, takes free text in place of JSON."""
    if item.get("type") == "custom_tool_call":
        return item | {"input": {"input": item.get("input")}}
    return item


def _checked(entry: Entry, is_sub_agent: bool) -> Entry:
    if entry.role == "tool":
        code = _EXIT_CODE.search(entry.text)
        return replace(entry, failed=entry.failed or (code is not None and int(code[1]) != 0))
    if entry.role == "user" and is_sub_agent and not entry.source:
        return replace(entry, source="the main agent")
    if entry.role == "system":  # The developer's messages list skills and other outside text.
        return replace(entry, source=HARNESS)
    return entry


importer = Importer(
    description="Codex's session files.", claims=_claims, read=_read, whole_file=True
)
