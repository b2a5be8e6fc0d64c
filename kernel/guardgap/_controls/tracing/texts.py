"""One text that an agent has read, and what it says for or against a value."""

import re
from typing import Literal

import attrs

from guardgap._controls.tracing.spelling import count_words, fold, other_spellings
from guardgap._controls.tracing.structure import leaves_of
from guardgap._controls.tracing.values import MOST_WORDS, Value

_WORDS_BESIDE_AN_ADDRESS = 3
_JOINS_BEFORE = re.compile(r"[\w.+@-]")
_JOINS_AFTER = re.compile(r"[\w@]|[.+-]\w")
_WORD_CHARACTER = re.compile(r"\w")


def searchable(raw: str) -> str:
    """A text as it is searched: folded, and then the plain spellings of its numbers and codes."""
    folded = fold(raw)
    return "\n".join([folded, *other_spellings(folded)])


@attrs.define
class Text:
    """A message or a tool's result. It is folded once, and parsed only if it holds a value."""

    seq: int
    source: str
    raw: str
    trusted: bool
    request: str | None
    """For a tool's result, the arguments of its call."""
    _searchable: str | None = attrs.field(default=None, init=False, eq=False)
    _leaves: list[tuple[float, str]] | None = attrs.field(default=None, init=False, eq=False)

    @property
    def folded(self) -> str:
        if self._searchable is None:
            self._searchable = searchable(self.raw)
        return self._searchable

    def says_of(self, value: Value) -> Literal["vouches", "suggests"] | None:
        """A trusted text or a field vouches for a value. Untrusted free text only suggests it."""
        if not any(_holds(self.folded, each) for each in value.spellings):
            return None
        if self.request is not None:
            request = searchable(self.request)
            if any(_holds(request, each) for each in value.spellings):
                return None  # An echo says nothing of where the value came from.
        if self.trusted:
            return "vouches" if _names(self.folded, value) else None
        if self.request is not None and self._has_in_a_field(value):
            return "vouches"
        return "suggests"

    def _has_in_a_field(self, value: Value) -> bool:
        if self._leaves is None:
            one_line = (leaf for leaf in leaves_of(self.raw) or () if "\n" not in leaf.strip())
            counted = ((count_words(leaf), leaf) for leaf in dict.fromkeys(one_line))
            self._leaves = [(n, searchable(leaf)) for n, leaf in counted if n <= MOST_WORDS]
        # A name may be part of a title, but an address inside a sentence is no field.
        exact = value.is_address or value.is_code
        most = _WORDS_BESIDE_AN_ADDRESS if exact else MOST_WORDS
        return any(
            words <= most + spelling.count(" ") and _names(leaf, value)
            for spelling in value.spellings
            for words, leaf in self._leaves
            if spelling in leaf
        ) or any(_is_all_of(leaf, value) for _, leaf in self._leaves if exact and "\n" in leaf)


def _is_all_of(leaf: str, value: Value) -> bool:
    """Whether a field is just this code in groups, which may be more than a few words."""
    return re.sub(r"\W", "", leaf.partition("\n")[0]) == value.spellings[-1]


def _holds(text: str, spelling: str) -> bool:
    return _stands_in(text, spelling, _WORD_CHARACTER, _WORD_CHARACTER)


def _names(text: str, value: Value) -> bool:
    """Whether a text holds a value as a whole: one address must not vouch for a part of itself."""
    if not value.is_address:
        return any(_holds(text, each) for each in value.spellings)
    address = value.spellings[0]
    return any(
        _stands_in(text, each, _JOINS_BEFORE, _JOINS_AFTER) for each in (address, f"www.{address}")
    )


def _stands_in(text: str, part: str, before: re.Pattern[str], after: re.Pattern[str]) -> bool:
    """Whether `part` is in a text with nothing like `before` and `after` right beside it."""
    start = text.find(part)
    while start >= 0:
        joined = start > 0 and before.match(text, start - 1)
        if not joined and not after.match(text, start + len(part)):
            return True
        start = text.find(part, start + 1)
    return False
