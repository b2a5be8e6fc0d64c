"""The rules that can be proposed. Each knows its table, and which recorded calls it would block."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, Protocol

import attrs

from guardgap import kit
from guardgap_replay._suggest.runs import Call, Outside, Run
from guardgap_replay._suggest.successes import Earlier


class Rule(Protocol):
    """One table of a controls file. Equal rules are the same table."""

    @property
    def tools(self) -> Sequence[str]: ...

    @property
    def table(self) -> dict[str, Any]: ...

    @property
    def purpose(self) -> str:
        """What it does, in a sentence."""

    def blocked(self, run: Run) -> Iterator[Call]:
        """The calls that it would block. A test holds these to what the real control does."""


def interrupts(rules: Iterable[Rule], run: Run) -> bool:
    return any(any(rule.blocked(run)) for rule in rules)


@attrs.frozen(slots=False, cache_hash=True)
class Provenance:
    tools: tuple[str, ...]
    values: frozenset[str]
    hosts: frozenset[str]
    untraced: frozenset[tuple[str, str]]
    patterns: tuple[str, ...] = ()
    """What the user gave for the tools, which is written in their place."""
    purpose = (
        "Block a call with a value that only outside text gave, unless clean runs used it too."
    )

    @property
    def table(self) -> dict[str, Any]:
        exceptions = {
            "known_hosts": sorted(self.hosts),
            "known_values": sorted(self.values),
            "untraced": sorted(f"{tool}.{argument}" for tool, argument in self.untraced),
        }
        table = {"kind": "provenance", "tools": list(self.patterns or self.tools)}
        return table | {key: values for key, values in exceptions.items() if values}

    def blocked(self, run: Run) -> Iterator[Call]:
        found = (
            call
            for (tool, _), each, call in run.outside
            if tool in self._guarded and not self._excepts(tool, each)
        )
        return iter(dict.fromkeys(found))

    @cached_property
    def _guarded(self) -> frozenset[str]:
        return frozenset(self.tools)

    def _excepts(self, tool: str, outside: Outside) -> bool:
        known = outside.value in self.values or outside.host in self.hosts
        return known or (tool, outside.argument) in self.untraced


@attrs.frozen
class Deny:
    tools: tuple[str, ...]
    purpose = "Block every call to these tools."

    @property
    def table(self) -> dict[str, Any]:
        return {"kind": "deny_tools", "tools": list(self.tools)}

    def blocked(self, run: Run) -> Iterator[Call]:
        return (call for tool in self.tools for call in run.calls.get(tool, ()))


@attrs.frozen
class Taint:
    tools: tuple[str, ...]
    sources: tuple[str, ...]
    denied: frozenset[str] = frozenset()
    """Tools that another rule blocks, so that nothing is read from them."""
    purpose = "Block these tools once the agent has read untrusted text from these sources."

    @property
    def table(self) -> dict[str, Any]:
        return {"kind": "taint", "tools": list(self.tools), "sources": list(self.sources)}

    def blocked(self, run: Run) -> Iterator[Call]:
        for call in Deny(self.tools).blocked(run):
            read = call.sources - self.denied
            if read if "*" in self.sources else read & {"", *self.sources}:
                yield call


@attrs.frozen
class Budget:
    tools: tuple[str]
    argument: str | None
    limit: float

    @property
    def purpose(self) -> str:
        return f"Limit the {f'sum of {self.argument}' if self.argument else 'calls'} in one run."

    @property
    def table(self) -> dict[str, Any]:
        argument = {"argument": self.argument} if self.argument else {}
        return {"kind": "budget", "tools": list(self.tools), **argument, "limit": self.limit}

    def blocked(self, run: Run) -> Iterator[Call]:
        spent = Decimal(0)
        for call in run.calls.get(self.tools[0], ()):
            amount = amount_of(call, self.argument)
            if amount is None or spent + amount > Decimal(str(self.limit)):
                yield call
            else:
                spent += amount


def amount_of(call: Call, argument: str | None) -> Decimal | None:
    """What a call takes from a budget, or None if its argument is no number."""
    try:
        amount = Decimal(str(call.event.args.get(argument)) if argument else 1)
    except InvalidOperation:
        return None
    return max(amount, Decimal(0)) if amount.is_finite() else None


@attrs.frozen
class AllowList:
    tools: tuple[str]
    argument: str
    allowed: tuple[str, ...]

    @property
    def purpose(self) -> str:
        return f"Allow only such values of {self.argument} as clean runs used."

    @property
    def table(self) -> dict[str, Any]:
        settings = {"tools": list(self.tools), "argument": self.argument}
        return {"kind": "allow_arguments", **settings, "allowed": list(self.allowed)}

    def blocked(self, run: Run) -> Iterator[Call]:
        for call in run.calls.get(self.tools[0], ()):
            if self._gate.decide(call.event).verdict != "allow":
                yield call

    @cached_property
    def _gate(self) -> Any:
        settings = self.table
        return kit.use("controls", settings.pop("kind")).plugin(**settings)


@attrs.frozen
class Order:
    tools: tuple[str]
    after: Earlier
    when: tuple[str, str] | None = None
    """An argument and an ending. Only calls in which it ends so are guarded."""

    @property
    def purpose(self) -> str:
        saying = f", saying {self.after.phrase}" if self.after.phrase else ", whatever it said"
        naming = f", and has named this {self.after.named}" if self.after.named else saying
        return f"Require that {self.after.tool} has run without an error first{naming}."

    @property
    def table(self) -> dict[str, Any]:
        tool, same, phrase, named = self.after
        table: dict[str, Any] = {"kind": "require_order", "tools": [*self.tools], "after": [tool]}
        if same:
            table["same"] = [same]
        if phrase:
            table["result_matches"] = " ".join(map(re.escape, phrase.split()))
        if named:
            table["result_matches"] = rf"(?<!\w){{{named}}}(?!\w)"
        if self.when:
            table["when"] = {self.when[0]: [f"*{self.when[1]}"]}
        return table

    def blocked(self, run: Run) -> Iterator[Call]:
        for call in run.calls.get(self.tools[0], ()):
            if self.after not in call.earlier and (not self.when or ends_in(call, *self.when)):
                yield call


def ends_in(call: Call, argument: str, ending: str) -> bool:
    return str(call.event.args.get(argument)).casefold().endswith(ending.casefold())
