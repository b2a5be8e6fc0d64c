"""Conversations in the format of OpenAI's chat completions."""

from typing import Any

from guardgap_replay._importers import content as c
from guardgap_replay._importers.transcript import NO_MATCH, POSSIBLE, Entry, Importer, Transcript

_KEYS = ("messages", "traj")


def _messages(record: Any) -> Any:
    if isinstance(record, dict):
        return next((record[key] for key in _KEYS if key in record), None)
    return record


def _claims(record: Any) -> int:
    """Give the lowest score at most, since other formats look like this one with additions."""
    messages = _messages(record)
    if isinstance(record, dict):
        return NO_MATCH if messages is None else POSSIBLE
    matches = isinstance(messages, list) and any("role" in c.the_rest(m) for m in messages)
    return POSSIBLE if matches else NO_MATCH


def _read(record: Any) -> Transcript:
    details = c.the_rest(record, *_KEYS)
    # A request is often saved together with its answer.
    choices = details.get("choices") or c.the_rest(details.get("response")).get("choices") or []
    replies = [{"role": "assistant"} | choice["message"] for choice in choices[:1]]
    return Transcript(
        entries=[
            _entry(*each) for part in (_messages(record), replies) for each in c.messages_in(part)
        ],
        model=c.as_text(details.pop("model", None)) or "unknown",
        error=c.as_text(details.pop("error", None)) or None,
        details=details,
    )


def _entry(role: c.Role, message: dict[str, Any]) -> Entry:
    calls = message.get("tool_calls") or []
    if legacy := message.get("function_call"):
        calls = [{"function": legacy}]
    functions = [
        (call.get("function") or call.get("custom") or call, call.get("id")) for call in calls
    ]
    return Entry(
        role,
        c.text_of(message.get("content")) or c.as_text(message.get("refusal")),
        tuple(c.call_of(f.get("name"), _arguments(f), id) for f, id in functions),
        reasoning=c.as_text(message.get("reasoning_content") or message.get("reasoning")),
        call_id=c.as_text(message.get("tool_call_id")),
    )


def _arguments(function: dict[str, Any]) -> object:
    return next((function[key] for key in ("arguments", "args", "input") if key in function), None)


importer = Importer(description="OpenAI chat messages.", claims=_claims, read=_read)
