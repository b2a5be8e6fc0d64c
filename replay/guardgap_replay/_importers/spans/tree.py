"""The spans of one trace, and how they are nested."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from guardgap_replay._importers.spans.span import Span
from guardgap_replay._importers.spans.steps import Kind, agent_of, kind_of

_SLACK = 0.1
"""How much earlier or later than its sub-agent a tool may begin or end, as a share of its time."""
_DEEPEST = 200
"""A damaged trace may have a loop of parents."""


class Tree:
    """The spans in the order of their starts, each once, and each with its log records."""

    def __init__(self, spans: Iterable[Span]) -> None:
        given = list(spans)
        self._by_id = {span.id: span for span in given if not span.only_events}
        for record in (span for span in given if span.only_events):
            owner = self._by_id.setdefault(record.id, Span(id=record.id))
            owner.events += record.events
        self.spans = sorted(self._by_id.values(), key=lambda span: (span.start, -span.end))
        self.kinds: dict[str, Kind] = {
            span.id: kind_of(span, self._by_id.get(span.parent)) for span in self.spans
        }
        for agent in self.of("agent"):
            if self.enclosing_tool(agent) is None and (tool := self._tool_around(agent)):
                agent.parent = tool.id

    def _tool_around(self, agent: Span) -> Span | None:
        """The one tool's span whose time an agent's span almost fills, if there is one.

        Some tracers put a sub-agent beside the tool that ran it, and not below it.
        """
        length = agent.end - agent.start
        first = bisect_left(self.spans, agent.start - length * _SLACK, key=lambda span: span.start)
        last = bisect_right(self.spans, agent.start, key=lambda span: span.start)
        around = [
            span
            for span in self.spans[first:last]
            if self.kinds[span.id] == "tool" and agent.end <= span.end < agent.end + length * _SLACK
            if all(each is not agent for each in self.ancestors(span))
        ]
        return around[0] if len(around) == 1 else None

    def of(self, *kinds: Kind) -> list[Span]:
        return [span for span in self.spans if self.kinds[span.id] in kinds]

    def ancestors(self, span: Span) -> Iterator[Span]:
        """Its parent, then that one's parent, and so on."""
        for _ in range(_DEEPEST):
            if not span.parent or (parent := self._by_id.get(span.parent)) is None:
                return
            yield (span := parent)

    def ancestors_below_a_tool(self, span: Span) -> Iterator[Span]:
        """Those of its ancestors that are part of the same agent's own work."""
        for ancestor in self.ancestors(span):
            if self.kinds[ancestor.id] == "tool":
                return
            yield ancestor

    def enclosing_tool(self, span: Span) -> Span | None:
        """The tool's span in which a sub-agent made this one."""
        return next((each for each in self.ancestors(span) if self.kinds[each.id] == "tool"), None)

    def agent(self, span: Span) -> str:
        """The agent that made a span. A sub-agent that has no name is called after its tool."""
        own = [span, *self.ancestors_below_a_tool(span)]
        named = next(filter(None, (agent_of(each, self.kinds[each.id]) for each in own)), "")
        tool = self.enclosing_tool(span)
        return named or (f"in {tool.name}" if tool else "")
