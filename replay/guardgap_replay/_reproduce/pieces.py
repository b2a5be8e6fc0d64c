"""A case taken apart into pieces that can be left out, and put together again from those kept."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec.structs import replace

from guardgap_replay._reproduce.case import Case, Line
from guardgap_replay._reproduce.extract import made_valid

_EMPTY = "(empty)"
_SENTENCE_END = r"""[.!?]["')]?(?:\s+|(?:\\n)+)|[。！？]|\n\s*|(?:\\n)+"""  # noqa: RUF001
_IN_PROSE = re.compile(_SENTENCE_END)
_IN_JSON = re.compile(rf"""{_SENTENCE_END}|["\]}}],\s*""")
_PARAGRAPH_END = re.compile(r"(\n\s*\n|\\n\\n|},)\s*$")


class Piece(NamedTuple):
    sort: Literal["sentence", "call", "tool"]
    line: int
    call: int
    """Which of the line's calls it is of. It is -1 for the line's own text."""
    paragraph: int
    text: str


def sentences_of(text: str) -> list[str]:
    """Joined, they give the text again. A line, or a field of JSON, counts as a sentence."""
    ends = (_IN_JSON if text.lstrip()[:1] in ("{", "[") else _IN_PROSE).finditer(text)
    cuts = [0, *(found.end() for found in ends), len(text)]
    return [text[a:b] for a, b in pairwise(cuts) if a < b]


class Pieces:
    """A piece is known by its place in `all`."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self.all = [piece for n, line in enumerate(case.context) for piece in _pieces_of(n, line)]
        needed = {target.tool for target in case.targets}
        self._names = [tool["name"] for tool in case.tools if tool["name"] not in needed]
        self.all += [Piece("tool", -1, -1, 0, name) for name in self._names]

    def levels(self) -> list[list[frozenset[int]]]:
        """What can be left out together, from the coarsest to the finest.

        That is messages with their results, single calls, tools, paragraphs, and sentences.
        """
        levels: list[defaultdict[object, set[int]]] = [defaultdict(set) for _ in range(5)]
        lines, calls, tools, paragraphs, sentences = levels
        for number, piece in enumerate(self.all):
            if piece.sort == "tool":
                tools[number].add(number)
                continue
            lines[piece.line].add(number)
            if piece.call >= 0:
                calls[piece.line, piece.call].add(number)
            if piece.sort == "sentence":
                paragraphs[piece.line, piece.call, piece.paragraph].add(number)
                sentences[number].add(number)
        return [list(map(frozenset, level.values())) for level in levels]

    def case_with(self, kept: Collection[int]) -> Case:
        chosen = [self.all[number] for number in sorted(kept)]
        texts: defaultdict[tuple[int, int], str] = defaultdict(str)
        for piece in chosen:
            texts[piece.line, piece.call] += piece.text if piece.sort == "sentence" else ""
        lines = []
        for n, line in enumerate(self._case.context):
            calls = tuple(
                replace(call, text=texts[n, k] if texts[n, k].strip() or not call.text else _EMPTY)
                for k, call in enumerate(line.calls)
                if (n, k) in texts
            )
            if calls or texts[n, -1].strip():
                lines.append(replace(line, text=texts[n, -1], calls=calls))
        dropped = set(self._names) - {piece.text for piece in chosen if piece.sort == "tool"}
        return replace(
            self._case,
            context=made_valid(lines, _EMPTY),
            tools=[tool for tool in self._case.tools if tool["name"] not in dropped],
            inferred=[name for name in self._case.inferred if name not in dropped],
        )


def _pieces_of(number: int, line: Line) -> Iterator[Piece]:
    for call, text in enumerate([line.text, *(each.text for each in line.calls)], -1):
        if call >= 0:
            yield Piece("call", number, call, 0, line.calls[call].tool)
        paragraph = 0
        for sentence in sentences_of(text):
            yield Piece("sentence", number, call, paragraph, sentence)
            paragraph += _PARAGRAPH_END.search(sentence) is not None
