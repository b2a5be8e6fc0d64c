"""Works out which call each result in a transcript answers."""

from collections import defaultdict, deque
from collections.abc import Sequence

from guardgap.events import ProposedCall
from guardgap_replay._importers.transcript import Entry


def pair_results(entries: Sequence[Entry]) -> dict[int, int]:
    """For each call that has a result, by its number in the run, the position of that result.

    A result goes to the call with its id, in the latest turn that has one. Otherwise it goes to a
    call of its agent's latest turn that no id claims: one to its tool, or else the first.
    """
    paired: dict[int, int] = {}
    by_id: dict[str, deque[int]] = {}
    turns: dict[str, dict[int, ProposedCall]] = {}
    without_id: list[tuple[int, dict[int, ProposedCall]]] = []
    number = 0
    for position, entry in enumerate(entries):
        if entry.role == "assistant":
            turn = turns[entry.agent] = dict(enumerate(entry.calls, number))
            number += len(entry.calls)
            ids: defaultdict[str, deque[int]] = defaultdict(deque)
            for each, call in turn.items():
                ids[call.id].append(each)
            by_id |= ids
        elif entry.role == "tool" and entry.call_id and by_id.get(entry.call_id):
            paired[by_id[entry.call_id].popleft()] = position
        elif entry.role == "tool":
            without_id.append((position, turns.get(entry.agent, {})))
    for position, turn in without_id:
        free = [each for each in turn if each not in paired]
        named = [each for each in free if turn[each].tool == entries[position].tool]
        if free:
            paired[(named or free)[0]] = position
    return paired
