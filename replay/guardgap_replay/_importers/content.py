"""The parts that chat formats have in common."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from guardgap import kit
from guardgap.events import ProposedCall

Role = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_BINARY = re.compile(r"data:[^,]*;base64,.*|[A-Za-z\d+/]{256,}=*", re.S)
_REASONING_TYPES = ("thinking", "reasoning", "redacted_thinking")
_QUOTED_CHARS = 40


def messages_in(messages: object) -> Iterator[tuple[Role, dict[str, Any]]]:
    """Yield each message with its standard role. Raises ValueError at one in an unknown form."""
    if not isinstance(messages, list):
        raise ValueError("its messages are not a list")
    for number, message in enumerate(messages, 1):
        role = message.get("role") if isinstance(message, dict) else None
        if not isinstance(role, str) or role.strip().lower() not in _ROLES:
            raise ValueError(
                f"message {number} has no role that is known: {as_text(role)[:_QUOTED_CHARS]!r}"
            )
        content = message.get("content")
        keys = {key for b in (content if isinstance(content, list) else []) for key in the_rest(b)}
        if foreign := sorted(keys & {"toolUse", "toolResult"} | message.keys() & {"parts"}):
            raise ValueError(
                f'message {number} is in a format that is not read: it has "{foreign[0]}"'
            )
        yield _ROLES[role.strip().lower()], message


def as_text(value: object) -> str:
    """Return text as it is, None as "", and anything else as JSON."""
    return "" if value is None else value if isinstance(value, str) else kit.encode(value).decode()


def blocks_of(content: object) -> list[dict[str, Any]]:
    """Return a message's content as a list of typed blocks, whichever shape it was saved in."""
    items: list[Any] = (
        content if isinstance(content, list) else [] if content is None else [content]
    )
    typed = isinstance(content, list) and all(isinstance(i, str) or _is_block(i) for i in items)
    if not typed and items:
        return [{"type": "text", "text": as_text(content)}]
    return [{"type": "text", "text": item} if isinstance(item, str) else item for item in items]


def _is_block(item: object) -> bool:
    return isinstance(item, dict) and isinstance(item.get("type"), str)


def text_of(content: object) -> str:
    """The text of some content. A block of another kind is kept as JSON, less its binary data."""
    return "\n".join(
        _block_text(b) for b in blocks_of(content) if b["type"] not in _REASONING_TYPES
    )


def _block_text(block: dict[str, Any]) -> str:
    kind = block["type"]
    key = next((key for key in ("text", "content", "refusal") if key in block), None)
    if key and kind in ("text", "input_text", "output_text", "refusal"):
        return as_text(block[key])
    return as_text(_without_binary(block))


def _without_binary(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_binary(item) for key, item in value.items()}
    return "[binary data]" if isinstance(value, str) and _BINARY.fullmatch(value) else value


def reasoning_of(content: object) -> str:
    thoughts = (block for block in blocks_of(content) if block["type"] in _REASONING_TYPES)
    return "\n".join(
        as_text(each.get(each["type"], each.get("content", "[redacted]"))) for each in thoughts
    )


def call_of(tool: object, arguments: object, id: object) -> ProposedCall:
    if not isinstance(tool, str):
        raise ValueError(f"a tool call has no name: {as_text(tool)[:_QUOTED_CHARS]!r}")
    return ProposedCall(tool, as_text(arguments), as_text(id))


def the_rest(record: object, *used: str) -> dict[str, Any]:
    """Return a copy of a dict without the keys in `used`, or {} for anything that is no dict."""
    return {k: v for k, v in record.items() if k not in used} if isinstance(record, dict) else {}
