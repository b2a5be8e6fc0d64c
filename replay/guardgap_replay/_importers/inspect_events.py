"""Finds in an Inspect sample's events what its messages leave out.

The calls of a sub-agent are only there, and so are the times and the tools' schemas.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from guardgap_replay._importers.messages.blocks import call_of, result_of
from guardgap_replay._importers.messages.message import entries_of
from guardgap_replay._importers.messages.request import responses_in
from guardgap_replay._importers.messages.tools import tools_in
from guardgap_replay._importers.transcript import Entry
from guardgap_replay._importers.values import as_dict, as_list, as_text, as_time

Event = dict[str, Any]


class SampleEvents:
    """The events of one sample, in order."""

    def __init__(self, sample: dict[str, Any]) -> None:
        listed = sample.get("events") or as_dict(sample.get("transcript")).get("events")
        self._events = list(_flattened(listed, ""))
        self._spans = {as_text(each.get("id")): each for each in self._of("span_begin")}
        self._ran = {as_text(each.get("id")): each for each in self._of("tool")}
        # A tool's span begins just before its event.
        self._call_in_span = {
            as_text(before.get("id")): as_text(event.get("id"))
            for before, event in pairwise(self._events)
            if (before.get("event"), event.get("event")) == ("span_begin", "tool")
        }
        # An agent behind Inspect's bridge runs its own tools, so its results are only in prompts.
        prompts = [event.get("input") for event in self._of("model")]
        prompts.append(as_dict(sample.get("events_data")).get("messages"))
        self._answers = {
            as_text(message.get("tool_call_id")): message
            for prompt in prompts
            for message in map(as_dict, as_list(prompt))
            if message.get("role") == "tool"
        }
        self.tools = tools_in(*(event.get("tools") for event in self._of("model")))

    def complete(self, entries: list[Entry]) -> list[Entry]:
        """The messages' entries with their times, and with every call that only the events have."""
        listed = {(call.id, call.tool) for entry in entries for call in entry.calls}
        after: defaultdict[str, list[Entry]] = defaultdict(list)
        """What the messages lack, by the id of the last call before it that they do have."""
        latest, waiting = "", set[str]()
        for event in self._events:
            for turn in self._turns(event, waiting):
                hidden = tuple(call for call in turn.calls if (call.id, call.tool) not in listed)
                if hidden:
                    after[latest].append(replace(turn, calls=hidden))
                    after[latest] += self._unrun_results(turn)
                else:
                    latest = turn.calls[-1].id
            call = call_of(event) if event.get("event") == "tool" else None
            if call and (call.id, call.tool) not in listed:
                after[latest].append(self._placed(result_of(event), event, "completed"))
        return list(self._merged(entries, after))

    def _of(self, kind: str) -> list[Event]:
        return [event for event in self._events if event.get("event") == kind]

    def _turns(self, event: Event, waiting: set[str]) -> Iterator[Entry]:
        """The calls that an event is the first to show.

        `waiting` has those asked for and not run.
        """
        if event.get("event") == "model":
            for turn in entries_of(list(responses_in(event.get("output")))):
                if turn.calls:
                    waiting.update(call.id for call in turn.calls)
                    yield self._placed(turn, event, "completed")
        elif event.get("event") == "tool":
            call = call_of(event)
            if call.id not in waiting:
                yield self._placed(Entry("assistant", "", (call,)), event, "timestamp")
            waiting.discard(call.id)

    def _unrun_results(self, turn: Entry) -> Iterator[Entry]:
        for call in turn.calls:
            if call.id not in self._ran and call.id in self._answers:
                for result in entries_of([self._answers[call.id]]):
                    yield replace(result, agent=turn.agent, inside=turn.inside)

    def _placed(self, entry: Entry, event: Event, when: str) -> Entry:
        """An entry with its event's time, its agent, and the call that the agent works for."""
        agent, inside = "", event["inside"]
        span_id, passed = as_text(event.get("span_id")), set()
        while span_id in self._spans and span_id not in passed:
            passed.add(span_id)
            span = self._spans[span_id]
            if span.get("type") in ("agent", "scorer"):
                agent = agent or as_text(span.get("name"))
            elif agent and span.get("type") == "tool":
                inside = inside or self._call_in_span.get(span_id, "")
            span_id = as_text(span.get("parent_id"))
        agent = agent or ("sub-agent" if inside else "")
        return replace(entry, time=as_time(event.get(when)), agent=agent, inside=inside)

    def _merged(self, entries: list[Entry], after: dict[str, list[Entry]]) -> Iterator[Entry]:
        pending: list[Entry] = []
        for entry in entries:
            if entry.role == "assistant":
                yield from [*after.pop("", ()), *pending]
                pending = [each for call in entry.calls for each in after.pop(call.id, ())]
                first = self._ran.get(entry.calls[0].id, {}) if entry.calls else {}
                entry = replace(entry, time=as_time(first.get("timestamp")))
            elif entry.role == "tool":
                # A sub-agent's work comes before the result of the call that it works for.
                if any(each.inside == entry.call_id for each in pending):
                    yield from pending
                    pending = []
                entry = replace(
                    entry, time=as_time(self._ran.get(entry.call_id, {}).get("completed"))
                )
            else:
                yield from pending
                pending = []
            yield entry
        yield from pending
        yield from (entry for rest in after.values() for entry in rest)


def _flattened(events: object, inside: str) -> Iterator[Event]:
    """Older logs nest a sub-agent's events in those of the tool that ran it."""
    for event in map(as_dict, as_list(events)):
        yield event | {"inside": inside}
        is_call = event.get("event") == "tool"
        yield from _flattened(event.get("events"), as_text(event.get("id")) if is_call else inside)
