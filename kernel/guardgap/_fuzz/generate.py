"""Makes up a chain from a source of choices, which is seeded randomness or Hypothesis."""

from collections.abc import Mapping
from random import Random
from typing import Any, Protocol

from guardgap._fuzz.chain import Action, CallChain, FromResult
from guardgap._fuzz.menu import Choice, Menu


class Chooser(Protocol):
    def below(self, bound: int) -> int:
        """A number from 0 up to `bound`. Zero always gives the simplest chain."""

    def value(self, choice: Choice) -> Any: ...


class Seeded:
    def __init__(self, random: Random) -> None:
        self._random = random.random

    def below(self, bound: int) -> int:
        return int(self._random() * bound)

    def value(self, choice: Choice) -> Any:
        return choice.values[self.below(len(choice.values))]


def generate(
    menus: Mapping[int | None, Menu], length: int, choose: Chooser, *, timing: bool
) -> CallChain:
    """Long chains find deep gaps, since a gap's calls need not be next to each other.

    But one wrong call can undo a gap's progress, so half the chains leave out some of the tools.
    An argument tends to repeat the last of its name, or to come from a recent result,
    and how strongly differs from chain to chain.
    """
    stage = list(menus)[choose.below(len(menus))]
    menu = menus[stage]
    tools = list(menu)
    if choose.below(2):
        tools = [tool for tool in tools if choose.below(4) < 3] or tools
    timing = timing and choose.below(2) == 1
    # How often in eight an argument comes from a result, without and with values on offer.
    appetite = ((6, 2), (6, 7), (2, 0))[choose.below(3)]
    habit = (3, 3, 7)[choose.below(3)]
    latest: dict[str, Any] = {}
    actions = []
    for _ in range(length):
        tool = tools[choose.below(len(tools))]
        args = {}
        for choice in menu[tool]:
            repeat = (
                choice.name in latest
                and latest[choice.name] in choice.values
                and choose.below(8) < habit
            )
            args[choice.name] = latest[choice.name] = (
                latest[choice.name] if repeat else choose.value(choice)
            )
            if choice.kind and choose.below(8) >= 8 - appetite[choice.offered]:
                kind = "id" if choice.kind == "text" and choose.below(3) < 2 else choice.kind
                back = min(choose.below(4), choose.below(4))
                piece = (
                    min(choose.below(8), choose.below(4))
                    if choose.below(4) < 3
                    else choose.below(8)
                )
                args[choice.name] = FromResult(-1 - back, piece, kind, args[choice.name])
        twist = choose.below(12) if timing else 0
        spans = 1 + choose.below(2) * choose.below(3) if twist in (6, 7, 8) else 0
        actions.append(Action(tool, args, twist in (6, 7, 8, 9), spans, twist == 10, twist == 11))
    return CallChain(tuple(actions), stage)
