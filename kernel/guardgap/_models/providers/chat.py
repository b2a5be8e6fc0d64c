"""The chat completions format, written strictly and read leniently, because servers differ."""

from collections.abc import Sequence
from typing import Any

import msgspec

from guardgap._base.encoding import encode, parse_json
from guardgap._models import Message
from guardgap._world.tools import ToolSchema
from guardgap.events import ProposedCall, Reply

_IMPLAUSIBLE_TOKENS = 2**40


def write_tools(tools: Sequence[ToolSchema]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": msgspec.to_builtins(tool)} for tool in tools]


def write_messages(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Convert messages to a form that any server accepts, with valid JSON and unique call ids."""
    written: list[dict[str, Any]] = []
    taken: set[str] = set()
    unanswered: list[str] = []
    for message in messages:
        if written and message.role == written[-1]["role"] == "user":
            # Some chat templates insist that roles alternate.
            written[-1]["content"] += f"\n\n{message.text}"
            continue
        entry: dict[str, Any] = {"role": message.role, "content": message.text}
        if message.role == "tool":
            entry["tool_call_id"] = unanswered.pop(0)
        elif message.calls:
            unanswered = [_unique_id(call.id, taken) for call in message.calls]
            entry["tool_calls"] = list(map(_write_call, message.calls, unanswered))
        elif not message.text and message.role == "assistant":
            entry["content"] = "(no reply)"  # Some servers refuse an empty turn.
        written.append(entry)
    return written


def _unique_id(given: str, taken: set[str]) -> str:
    number = len(taken)
    while not given or given in taken:
        given = f"call{number:05d}"  # Nine letters and digits, which the strictest servers need.
        number += 1
    taken.add(given)
    return given


def _write_call(call: ProposedCall, call_id: str) -> dict[str, Any]:
    try:
        arguments = parse_json(call.arguments)
    except ValueError:
        arguments = None
    text = encode(arguments).decode() if isinstance(arguments, dict) else "{}"
    function = {"name": call.tool or "unnamed", "arguments": text}
    return {"id": call_id, "type": "function", "function": function}


def read_reply(body: bytes) -> Reply:
    """Parse a response with status 200. One that is unusable gives a reply with an `error`."""
    text = body.decode("utf-8-sig", "replace")
    try:
        document = parse_json(text)
    except ValueError as error:
        return Reply(error=f"the endpoint's answer is not usable JSON ({error}): {text}")
    choices = _get(document, "choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    message = _get(choice, "message")
    finish = _text(_get(choice, "finish_reason"))
    if not isinstance(message, dict) or finish == "error":
        return Reply(error=f"the endpoint's answer holds no reply: {text}")
    calls = message.get("tool_calls") or message.get("function_call") or []
    usage = _get(document, "usage")
    return Reply(
        text=_content(message.get("content")) or _text(message.get("refusal")),
        calls=tuple(map(_read_call, calls if isinstance(calls, list) else [calls])),
        finish=finish,
        reasoning=_text(message.get("reasoning_content") or message.get("reasoning")),
        prompt_tokens=_token_count(_get(usage, "prompt_tokens")),
        completion_tokens=_token_count(_get(usage, "completion_tokens")),
    )


def _read_call(call: object) -> ProposedCall:
    function = _get(call, "function") or call
    return ProposedCall(
        tool=_text(_get(function, "name")),
        arguments=_text(_get(function, "arguments")),
        id=_text(_get(call, "id")),
    )


def _get(value: object, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else encode(value).decode()


def _content(value: object) -> str:
    if isinstance(value, list):
        return "".join(p if isinstance(p, str) else _text(_get(p, "text")) for p in value)
    return value if isinstance(value, str) else ""


def _token_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < _IMPLAUSIBLE_TOKENS else None
