"""Looks for tool calls in the parts of a record that were not read, so that none is dropped."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from guardgap.events import ProposedCall
from guardgap_replay._importers.messages import blocks
from guardgap_replay._importers.values import as_list, decoded

_HOLDS_CALLS = ("tool_calls", "toolCalls", "function_call", "functionCall", "toolUse")


def refuse_stray_calls(unread: dict[str, object], read: Iterable[ProposedCall]) -> None:
    """Raise ValueError if the unread fields hold a call that is not among those that were read."""
    known = None
    for key, value in unread.items():
        for call in _calls_in({key: value}):
            known = known if known is not None else {_identity(each) for each in read}
            if _identity(call) not in known:
                raise ValueError(f'it has a call to {call.tool} under "{key}", which is not read')


def _identity(call: ProposedCall) -> tuple[str, str]:
    arguments = decoded(call.arguments) or {}
    return call.tool, repr(sorted(arguments.items()) if isinstance(arguments, dict) else arguments)


def _calls_in(value: object) -> Iterator[ProposedCall]:
    if isinstance(value, list):
        for item in value:
            yield from _calls_in(item)
    elif isinstance(value, dict):
        block = blocks.typed(value) if "type" in value or "part_kind" in value else None
        candidates = [block] if block and blocks.is_call(block) else []
        candidates += [call for key in _HOLDS_CALLS for call in as_list(value.get(key))]
        for candidate in candidates:
            with suppress(ValueError):
                call = blocks.call_of(candidate)
                if call.arguments or call.id:  # A name alone only chooses a tool.
                    yield call
        yield from _calls_in(list(value.values()))
