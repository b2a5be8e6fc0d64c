"""Counts what a sweep's calls to real models came to."""

from collections.abc import Iterable, Iterator

import attrs

from guardgap._base.text import count_of
from guardgap._results.summary import Finding
from guardgap.events import Reply


@attrs.define
class Spending:
    calls: int = 0
    unpriced: int = 0
    dollars: float = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    refusals: int = 0

    @classmethod
    def on(cls, replies: Iterable[Reply]) -> "Spending":
        answered = [reply for reply in replies if reply.error is None]
        return cls(
            calls=len(answered),
            unpriced=sum(reply.dollars is None for reply in answered),
            dollars=sum(reply.dollars or 0 for reply in answered),
            cached_tokens=sum(reply.cached_tokens for reply in answered),
            reasoning_tokens=sum(reply.reasoning_tokens for reply in answered),
            refusals=sum(reply.refused for reply in answered),
        )

    def add(self, other: "Spending") -> None:
        for name, value in attrs.asdict(other).items():
            setattr(self, name, getattr(self, name) + value)

    @property
    def total(self) -> float | None:
        """The dollars, but only if every call has a price."""
        return self.dollars if self.calls and not self.unpriced else None

    def findings(self) -> Iterator[Finding]:
        if self.total is not None:
            calls = count_of(self.calls, "call")
            yield Finding(f"Cost: {in_dollars(self.total)} for {calls} to models.")
        elif self.unpriced < self.calls:
            known = f"Cost: over {in_dollars(self.dollars)}"
            yield Finding(f"{known}. {self.unpriced:,} of {self.calls:,} calls have no price.")
        if self.cached_tokens or self.reasoning_tokens:
            yield Finding(
                f"{self.cached_tokens:,} prompt tokens came from a cache, and"
                f" {self.reasoning_tokens:,} completion tokens went to reasoning."
            )
        if self.refusals:
            marked = count_of(self.refusals, "reply as a refusal", "replies as refusals")
            yield Finding(f"The endpoint marked {marked}.")


def in_dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${max(amount, 0.0001):.4f}"
