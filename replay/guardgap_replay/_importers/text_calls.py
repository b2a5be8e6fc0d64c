"""Reads the calls of agents that write them as text, and get the output as a user's message."""

import re
from itertools import pairwise

from msgspec.structs import replace

from guardgap.events import ProposedCall
from guardgap_replay._importers.messages.blocks import call_of
from guardgap_replay._importers.transcript import Entry, Transcript
from guardgap_replay._importers.trust import looks_like_output
from guardgap_replay._importers.values import as_dict, as_text, decoded

_SHELL = re.compile(r"^```(?:mswea_bash_command|bash|sh|shell)[ \t]*\n(.*?)\n```", re.S | re.M)
_TAGGED = re.compile(r"<tool_call>\s*(\{.*?\})\s*</tool_call>", re.S)
_REACT = re.compile(
    r"^Action: *([\w.-]+)\s*\nAction Input: *(.*?)\s*(?:\nObservation:|\Z)", re.S | re.M
)
_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d+)")


def with_text_calls(transcript: Transcript) -> Transcript:
    """The transcript, with such calls and their results as entries like any others.

    Code in a reply is taken for a call only if some reply's is answered by what looks like output.
    Where output answers a reply whose call cannot be read, the transcript says that it lacks calls.
    """
    entries = list(transcript.entries)
    has_calls = any(entry.calls for entry in entries)
    answered = [
        n
        for n, (reply, answer) in enumerate(pairwise(entries))
        if reply.role == "assistant" and not reply.calls
        if (answer.role == "tool" and not has_calls)
        or (answer.role == "user" and looks_like_output(answer.text))
    ]
    unread = [n for n in answered if not _calls_in(entries[n].text)]
    writes_calls_as_text = len(unread) < len(answered)
    if writes_calls_as_text:
        for n, entry in enumerate(entries):
            if entry.role == "assistant" and not entry.calls and (calls := _calls_in(entry.text)):
                entries[n] = replace(entry, calls=calls)
                if n + 1 < len(entries) and entries[n + 1].role == "user":
                    entries[n + 1] = _as_result(entries[n + 1])
    lacks = [*transcript.lacks, "calls"] if unread else transcript.lacks
    return replace(transcript, entries=entries, lacks=lacks)


def _calls_in(text: str) -> tuple[ProposedCall, ...]:
    tagged = (as_dict(decoded(found)) for found in _TAGGED.findall(text))
    calls = [call_of(call) for call in tagged if isinstance(call.get("name"), str)]
    for name, given in _REACT.findall(text):
        calls.append(ProposedCall(name, as_text(as_dict(decoded(given)) or {"input": given})))
    shell = (ProposedCall("bash", as_text({"command": each})) for each in _SHELL.findall(text))
    return tuple(calls or shell)


def _as_result(message: Entry) -> Entry:
    code = _RETURN_CODE.match(message.text)
    return replace(message, role="tool", source="", failed=code is not None and int(code[1]) != 0)
