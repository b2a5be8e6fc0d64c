"""Pairs the calls that a model asked for with the spans in which tools ran."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

import attrs

from guardgap import kit
from guardgap.events import ProposedCall
from guardgap_replay._importers.spans.span import Span
from guardgap_replay._importers.spans.steps import ToolStep, tool_step
from guardgap_replay._importers.spans.tree import Tree
from guardgap_replay._importers.transcript import Entry
from guardgap_replay._importers.values import decoded_arguments

Key = tuple[str, ...]


@attrs.define(eq=False)
class Call:
    """One call, however often the trace mentions it."""

    proposed: ProposedCall
    """With an id that no other call in the trace has."""
    given_id: str
    ran: ToolStep | None = None
    asked_in: Span | None = None
    told: bool = False
    """The transcript has an entry with this call."""
    answered: bool = False
    result_at: int | None = None
    """The position of its result among the transcript's entries."""


def _by_id(tool: str, id: str) -> Key:
    return "id", tool, id


def _by_arguments(tool: str, arguments: str) -> Key:
    return "arguments", tool, kit.encode(decoded_arguments(arguments) or {}).decode()


def _as_recorded(step: ToolStep) -> ProposedCall:
    return ProposedCall(step.name, step.arguments or "", step.call_id)


class Calls:
    """The calls of one trace. Ids may be missing, and may repeat."""

    def __init__(self, tree: Tree) -> None:
        self.all: list[Call] = []
        self._tree = tree
        self._by_span: dict[str, Call] = {}
        self._by_own_id: dict[str, Call] = {}
        self._unasked: defaultdict[Key, dict[Call, None]] = defaultdict(dict)
        self._asked: dict[Key, Call] = {}
        self._told: defaultdict[Key, list[Call]] = defaultdict(list)
        self._last_told: Call | None = None
        for span in tree.of("tool"):
            self._add_run(tool_step(span))

    @property
    def last_unanswered(self) -> Call | None:
        call = self._last_told
        return call if call and not call.answered and call.ran is None else None

    def run_in(self, span: Span) -> Call:
        return self._by_span[span.id]

    def ask(self, proposed: ProposedCall, span: Span) -> Call | None:
        """Take note of a call in a model's reply. None if another tracer's span has reported it."""
        twin = self._asked.get(_by_id(proposed.tool, proposed.id)) if proposed.id else None
        if twin and twin.asked_in and twin.asked_in is not span and twin.asked_in.end > span.start:
            return None
        call = self._claim_run(proposed, span) or self._new(proposed)
        arguments = proposed.arguments or call.proposed.arguments
        call.proposed = ProposedCall(proposed.tool, arguments, call.proposed.id)
        call.given_id, call.asked_in = proposed.id or call.given_id, span
        self._asked[_by_id(proposed.tool, proposed.id)] = call
        return call

    def never_asked_for(self) -> Iterator[list[Call]]:
        """The calls that only a tool's span shows, as turns. Those that overlap are one turn."""
        turns: dict[str, tuple[list[Call], float]] = {}
        for call in self.all:
            if call.ran and call.asked_in is None:
                span = call.ran.span
                turn, end = turns.get(span.parent, ([], 0))
                if turn and span.start >= end:
                    yield turn
                    turn = []
                turns[span.parent] = [*turn, call], max(end, span.end)
        yield from (turn for turn, _ in turns.values())

    def mark_told(self, calls: Iterable[ProposedCall]) -> None:
        for proposed in calls:
            call = self._by_own_id[proposed.id]
            call.told, self._last_told = True, call
            self._told[_by_id(proposed.tool, call.given_id)].append(call)
            self._told[_by_arguments(proposed.tool, proposed.arguments)].append(call)

    def matcher(self) -> Callable[[ProposedCall], Call]:
        """A function that says which call each one in a prompt is. It may be a new one."""
        met: Counter[Key] = Counter()

        def match(proposed: ProposedCall) -> Call:
            by_id = _by_id(proposed.tool, proposed.id)
            key = by_id if proposed.id and by_id in self._told else None
            key = key or _by_arguments(proposed.tool, proposed.arguments)
            same = self._told.get(key, [])
            met[key] += 1
            return same[met[key] - 1] if met[key] <= len(same) else self._new(proposed)

        return match

    def answered_by(self, result: Entry, waiting: list[Call]) -> Call | None:
        """The call that a result in a prompt answers. It is taken out of `waiting`."""
        fits: list[Callable[[Call], bool]] = [
            lambda call: bool(result.call_id) and call.given_id == result.call_id,
            lambda call: call.proposed.tool == result.tool,
            lambda call: True,
        ]
        for call in (call for test in fits for call in waiting if test(call)):
            waiting.remove(call)
            return call
        # A prompt may hold only what is new, when the server keeps the conversation.
        asked = (call for call in reversed(self.all) if call.told)
        return next(filter(fits[0], asked), None)

    def _new(self, proposed: ProposedCall) -> Call:
        id = proposed.id
        if not id or id in self._by_own_id:
            id = f"{id}#{len(self.all) + 1}"
        call = self._by_own_id[id] = Call(
            ProposedCall(proposed.tool, proposed.arguments, id), proposed.id
        )
        self.all.append(call)
        return call

    def _add_run(self, step: ToolStep) -> None:
        around = (
            each for each in self._tree.ancestors(step.span) if self._tree.kinds[each.id] != "other"
        )
        outer = self._by_span.get(next(around, step.span).id)
        # One call may have a framework's span, and a client's inside that.
        if outer and outer.ran and outer.ran.name == step.name:
            outer.ran.result = step.result if outer.ran.result is None else outer.ran.result
            self._by_span[step.span.id] = outer
            return
        call = self._new(_as_recorded(step))
        call.ran, self._by_span[step.span.id] = step, call
        for key in self._keys(_as_recorded(step)):
            self._unasked[key][call] = None

    def _claim_run(self, proposed: ProposedCall, span: Span) -> Call | None:
        """The tool's span for a call: that with its id, else with its arguments, else the next."""
        for key in self._keys(proposed):
            for call in self._unasked.get(key, ()):
                assert call.ran is not None
                is_another = (
                    proposed.id and call.given_id and key != _by_id(proposed.tool, proposed.id)
                )
                if call.ran.span.start >= span.start and not is_another:
                    for each in self._keys(_as_recorded(call.ran)):
                        del self._unasked[each][call]
                    return call
        return None

    @staticmethod
    def _keys(call: ProposedCall) -> list[Key]:
        by_id = [_by_id(call.tool, call.id)] if call.id else []
        return [*by_id, _by_arguments(call.tool, call.arguments), ("name", call.tool)]
