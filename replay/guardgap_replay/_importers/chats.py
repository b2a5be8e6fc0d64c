"""The formats that are a list of messages, or a request that holds one.

All are read by the same code. They differ only in the sign by which each is recognised, which
decides the format's name in the log.
"""

from collections.abc import Callable
from typing import Any

from guardgap_replay._importers.messages.request import read_request, request_in
from guardgap_replay._importers.transcript import LIKELY, NO_MATCH, POSSIBLE, Importer
from guardgap_replay._importers.values import as_dict, as_list, as_text

Message = dict[str, Any]


def _importer(description: str, is_sign: Callable[[Message], object], *keys: str) -> Importer:
    """An importer for requests that have one of `keys`, or a message for which `is_sign` holds."""

    def claims(record: Any) -> int:
        if (request := request_in(record)) is None:
            return NO_MATCH
        messages = map(as_dict, as_list(request["messages"]))
        has_sign = as_dict(record).keys() & set(keys) or any(map(is_sign, messages))
        return LIKELY if has_sign else NO_MATCH

    return Importer(description=description, claims=claims, read=read_request)


def _blocks(message: Message) -> list[dict[str, Any]]:
    return [each for each in as_list(message.get("content")) if isinstance(each, dict)]


def _is_anthropic(message: Message) -> bool:
    types = (as_text(block.get("type")) for block in _blocks(message))
    return "role" in message and any(
        t.endswith(("tool_use", "tool_result", "thinking")) for t in types
    )


def _is_bedrock(message: Message) -> bool:
    return "role" in message and any("type" not in block for block in _blocks(message))


def _is_langchain(message: Message) -> bool:
    return message.get("type") in ("constructor", "human", "ai")


def _is_responses_item(message: Message) -> bool:
    return as_text(message.get("type")).endswith(("_call", "_output", "reasoning"))


anthropic = _importer("Anthropic Messages, with server and MCP tools.", _is_anthropic)
bedrock = _importer("Amazon Bedrock's Converse requests.", _is_bedrock)
gemini = _importer("Gemini's contents.", lambda it: "parts" in it and "kind" not in it)
langchain = _importer("LangChain's messages, and LangGraph's state.", _is_langchain)
openai_responses = _importer("Items of OpenAI's Responses API.", _is_responses_item, "input")
pydantic_ai = _importer("pydantic-ai's message history.", lambda it: "parts" in it and "kind" in it)
openai_chat = Importer(
    description="OpenAI chat messages.",
    claims=lambda record: NO_MATCH if request_in(record) is None else POSSIBLE,
    read=read_request,
)
