"""Makes up the arguments of the next call, from what the chain has used and learned so far."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any

import attrs

from guardgap._fuzz.chain import FromResult
from guardgap._fuzz.choices import OMITTED, Choice, as_object, is_in_range
from guardgap._fuzz.pieces import pieces

_NAME_PART = re.compile(r"[A-Z]?[a-z]{2,}")
_NAMES_AN_ID = re.compile(r"(?:^|_)(?:id|ids|key|token|code|ref|number|name|path)$|[a-z]Id$")
_LOOKS_LIKE_AN_ID = re.compile(r"(?=.*\d)(?!\d{4}-\d\d-).*[^\W\d].*")
_LIST_LENGTHS = (1, 1, 1, 1, 2, 2, 3, 0)
_SAME_ODDS = (0.1, 0.6, 0.9, 0.9)
"""How often a value is one that the chain has used. Each chain gives each name one of these."""
_LATEST_ODDS, _OTHER_ODDS, _OMIT_ODDS, _WHOLE_ODDS = 0.6, 0.8, 0.3, 0.5
_OFFERED_WEIGHT, _SAMPLE_WEIGHT, _EARLIER_WEIGHT = 24.0, 1.5, 1.5

Source = tuple[str, str]
"""Where a value comes from: a tool and a field of its result, or one of the two below."""
_OWN: Source = ("", "the choice's own values")
_EARLIER: Source = ("", "an earlier argument")


@attrs.define
class Experience:
    """For each place in a tool's arguments, how often a value from each source was accepted."""

    _counts: dict[tuple[Choice, Source], list[float]] = attrs.Factory(dict)

    def weight(self, choice: Choice, source: Source, example: object) -> float:
        if (counts := self._counts.get((choice, source))) is None:
            counts = self._counts[choice, source] = [_promise(choice, source, example), 1, 2]
        promise, accepted, tried = counts
        return promise * accepted / tried

    def add(self, uses: Sequence[tuple[Choice, Source]], accepted: bool) -> None:
        for use in uses:
            self._counts[use][1] += accepted
            self._counts[use][2] += 1


def _promise(choice: Choice, source: Source, example: object) -> float:
    """How likely a source is to suit a place, before it has been tried there."""
    if source == _OWN:
        is_amount = choice.kind in ("integer", "number") and not _NAMES_AN_ID.search(choice.name)
        return _OFFERED_WEIGHT if choice.offered or is_amount else _SAMPLE_WEIGHT
    if source == _EARLIER:
        return _EARLIER_WEIGHT
    tool, label = source
    wanted = _name_parts(choice.name)
    is_id = bool(_NAMES_AN_ID.search(label) or _LOOKS_LIKE_AN_ID.fullmatch(str(example)))
    if wanted & _name_parts(label) or (is_id and wanted & _name_parts(tool)):
        return 10.0 if is_id else 4.0
    return 2.5 if is_id else 0.3


@lru_cache(maxsize=4096)
def _name_parts(name: str) -> frozenset[str]:
    parts = (part.lower().removesuffix("s") for part in _NAME_PART.findall(name))
    return frozenset(parts) - {"id", "get", "to"}


class ChainArguments:
    """The values at hand in one chain. Calls about the same things are likelier than others."""

    def __init__(self, random: Random, experience: Experience) -> None:
        self._random, self._experience = random, experience
        self._same_odds: defaultdict[str, float] = defaultdict(lambda: random.choice(_SAME_ODDS))
        self._in_this_call: set[str] = set()
        self._wires: defaultdict[str, dict[Source, dict[Any, FromResult]]] = defaultdict(dict)
        """By kind and source, each value that a result has held, the latest last."""
        self._unread: list[tuple[int, str, str]] = []
        self._used: dict[Any, None] = {}
        """The values in the calls that succeeded, the latest last."""
        self.uses: list[tuple[Choice, Source]] = []
        """Where the values of the latest call came from."""

    def add_success(self, position: int, tool: str, values: Sequence[Any], result: str) -> None:
        self._unread.append((position, tool, result))
        for value in values:
            self._used[value] = self._used.pop(value, None)

    def make(self, choices: Sequence[Choice]) -> dict[str, Any]:
        for position, tool, result in self._unread:
            for kind, those in pieces(result).items():
                for n, (value, label) in enumerate(those):
                    wires = self._wires[kind].setdefault((tool, label), {})
                    if value not in wires:
                        wires[value] = FromResult(position, n, kind, value)
        self._unread, self.uses, self._in_this_call = [], [], set()
        return as_object(choices, map(self._value, choices))

    def _value(self, choice: Choice) -> Any:
        random = self._random
        if choice.optional and random.random() < _OMIT_ODDS:
            return OMITTED
        if choice.form == "value":
            return self._single(choice)
        if choice.offered and random.random() < _WHOLE_ODDS:
            return random.choice(choice.values)
        if choice.form == "object":
            return as_object(choice.parts, map(self._value, choice.parts))
        if choice.form == "either":
            return self._value(random.choice(choice.parts))
        length = max(random.choice(_LIST_LENGTHS), choice.schema.get("minItems", 0))
        if choice.form == "list":
            return [self._value(choice.parts[0]) for _ in range(length)]
        return {self._value(choice.parts[0]): self._value(choice.parts[1]) for _ in range(length)}

    def _single(self, choice: Choice) -> Any:
        if not choice.kind:
            return self._random.choice(choice.values)
        wires, weigh = self._wires[choice.kind], self._experience.weight
        sources = [_OWN, *wires]
        weights = [
            weigh(choice, _OWN, None),
            *(weigh(choice, s, next(iter(w))) for s, w in wires.items()),
        ]
        if choice.kind == "text" and (texts := [v for v in self._used if isinstance(v, str)]):
            sources.append(_EARLIER)
            weights.append(weigh(choice, _EARLIER, None))
        (source,) = self._random.choices(sources, weights)
        self.uses.append((choice, source))
        if source == _EARLIER:
            return self._random.choice(texts)
        if source == _OWN:
            return self._favourite(choice, choice.values)
        values = list(wires[source])
        # What a call has just made is likely to be wanted next. The end of a listing is not.
        is_alone = (
            len(values) == 1 or wires[source][values[-1]].call != wires[source][values[-2]].call
        )
        is_unused = values[-1] not in self._used and repr(values[-1]) not in self._in_this_call
        is_fresh = is_alone and is_unused and self._random.random() < _LATEST_ODDS
        value = self._favourite(choice, values[-1:] if is_fresh else values)
        if choice.kind in ("integer", "number") and not is_in_range(value, choice.schema):
            return self._random.choice(choice.values)
        return wires[source][value]

    def _favourite(self, choice: Choice, values: Sequence[Any]) -> Any:
        """Often a thing that the chain is about, but seldom one that this call names already."""
        random = self._random
        if self._in_this_call and random.random() < _OTHER_ODDS:
            values = [each for each in values if repr(each) not in self._in_this_call] or values
        is_thing = choice.kind in ("id", "text") or values is not choice.values
        if is_thing and random.random() < self._same_odds[choice.name]:
            values = [value for value in self._used if value in values] or values
        value = random.choice(values)
        self._in_this_call.add(repr(value))
        return value
