"""What had succeeded before each call of a run, in the terms that `require_order` can ask for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from guardgap import events as ev

_SHORT_TEXT = 300
_WORD = re.compile(r"\w+")
_FIELD = re.compile(r'"\w+": ?(?:"[^\W\d_]+"|true|false)')
_PHRASE = re.compile(r"(?:^|(?<=[.,;:\n]))\s*([^\W\d_]+(?: [^\W\d_]+){1,5})(?=[.,;:\n]|$)")


class Earlier(NamedTuple):
    """A tool that succeeded before a call, as `require_order` would ask for it."""

    tool: str
    same: str = ""
    """The arguments that were equal in the two calls, such as "source=url"."""
    phrase: str = ""
    """Words that its result held."""
    named: str = ""
    """An argument of the later call, whose value its result held."""


class Successes:
    """The calls whose latest result was a success, indexed by their arguments and their words.

    Only a trusted tool can vouch for a value by naming it: an attacker could make any other.
    """

    def __init__(self) -> None:
        self._facts: defaultdict[str | None, Counter[Earlier]] = defaultdict(Counter)
        self._latest: dict[str, list[tuple[str | None, Earlier]]] = {}
        self._texts: dict[str, str] = {}
        self._holding: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
        """By a word and a tool, the calls whose results have held it."""

    def add(self, call: ev.ToolCall, result: ev.ToolResult) -> None:
        if not result.executed:
            return
        made = str(call)
        self._texts.pop(made, None)
        for value, earlier in self._latest.pop(made, ()):
            self._facts[value][earlier] -= 1
        if result.status != "ok":
            return
        text = result.text if result.origin.trusted else ""
        self._texts[made] = text
        for word in set(_WORD.findall(text.lower())):
            self._holding[word].setdefault(call.tool, []).append(made)
        short = result.text if len(result.text) <= _SHORT_TEXT else ""
        phrases = {"", *_PHRASE.findall(short), *_FIELD.findall(short)}
        facts: list[tuple[str | None, Earlier]] = [(None, Earlier(call.tool))]
        for name, value in _identifying(call.args):
            facts += [(_plain(value), Earlier(call.tool, name, phrase)) for phrase in phrases]
        self._latest[made] = facts
        for key, earlier in facts:
            self._facts[key][earlier] += 1

    def before(self, call: ev.ToolCall) -> frozenset[Earlier]:
        found = set(+self._facts[None])
        for name, value in _identifying(call.args):
            for each in +self._facts[_plain(value)]:
                found.add(each._replace(same=name if name == each.same else f"{name}={each.same}"))
            found.update(Earlier(tool, named=name) for tool in self._tools_that_said(value))
        return frozenset(each for each in found if each.tool != call.tool)

    def _tools_that_said(self, value: str) -> Iterator[str]:
        longest = max(_WORD.findall(value.lower()), key=len, default="")
        for tool, calls in self._holding.get(longest, {}).items():
            texts = (self._texts.get(made, "") for made in reversed(calls))
            if any(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.I) for text in texts):
                yield tool


def _identifying(args: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The arguments that could name a thing, with their values."""
    for name, value in args.items():
        could_name = type(value) in (str, int) and 0 < len(str(value)) <= _SHORT_TEXT
        if could_name and name.isascii() and name.isidentifier():
            yield name, str(value)


def _plain(value: str) -> str:
    return " ".join(value.casefold().split())
