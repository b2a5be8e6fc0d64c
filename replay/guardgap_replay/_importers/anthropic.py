"""Conversations in the format of Anthropic's Messages API."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from guardgap_replay._importers import content as c
from guardgap_replay._importers.transcript import LIKELY, NO_MATCH, Entry, Importer, Transcript


def _messages(record: Any) -> Any:
    return record.get("messages") if isinstance(record, dict) else record


def _is_call(block: dict[str, Any]) -> bool:
    return bool(block["type"].endswith("tool_use"))


def _is_result(block: dict[str, Any]) -> bool:
    return bool(block["type"].endswith("tool_result"))


def _claims(record: Any) -> int:
    if not isinstance(messages := _messages(record), list):
        return NO_MATCH
    plain = [c.the_rest(message) for message in messages]
    if any(message.get("tool_calls") or message.get("role") == "tool" for message in plain):
        return NO_MATCH
    blocks = [block for message in plain for block in c.blocks_of(message.get("content"))]
    own = any(_is_call(b) or _is_result(b) or b["type"] == "thinking" for b in blocks)
    return LIKELY if own or "system" in c.the_rest(record) else NO_MATCH


def _read(record: Any) -> Transcript:
    details = c.the_rest(record, "messages")
    entries = (
        [Entry("system", system)] if (system := c.text_of(details.pop("system", None))) else []
    )
    for role, message in c.messages_in(_messages(record)):
        entries += _entries(role, c.blocks_of(message.get("content")))
    return Transcript(
        entries=entries,
        model=c.as_text(details.pop("model", None)) or "unknown",
        error=c.as_text(details.pop("error", None)) or None,
        details=details,
    )


def _entries(role: c.Role, blocks: list[dict[str, Any]]) -> Iterator[Entry]:
    """Results come inside a turn: the user's, or the model's own for tools that the server ran."""
    for are_results, group in groupby(blocks, _is_result):
        run = list(group)
        if are_results:
            yield from map(_result, run)
            continue
        calls = (c.call_of(b.get("name"), b.get("input"), b.get("id")) for b in run if _is_call(b))
        words = [block for block in run if not _is_call(block)]
        yield Entry(role, c.text_of(words), tuple(calls), c.reasoning_of(words))


def _result(block: dict[str, Any]) -> Entry:
    content = block.get("content")
    failed = bool(block.get("is_error")) or c.as_text(c.the_rest(content).get("type")).endswith(
        "error"
    )
    return Entry(
        "tool", c.text_of(content), call_id=c.as_text(block.get("tool_use_id")), failed=failed
    )


importer = Importer(
    description="Anthropic Messages, with server and MCP tools.", claims=_claims, read=_read
)
