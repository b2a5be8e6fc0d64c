"""Summarises the logs of a kind that is not installed."""

from collections import Counter
from collections.abc import Iterable
from typing import NoReturn

import msgspec

from guardgap._base.errors import NotExecutableError
from guardgap._base.text import count_of
from guardgap._jobs.kind import Kind
from guardgap._results.summary import Finding, Summary


class Unread(msgspec.Struct, frozen=True):
    """All that can be counted without the kind: the runs, and those that broke a policy."""

    runs: int
    violating: int


def unknown_kind(why: NotExecutableError) -> Kind[object, bool]:
    """Stands in for a kind that is not installed, so that its logs can still be looked at."""

    def summarise(rows: Iterable[bool]) -> Summary[Unread]:
        counts = Counter(rows)
        result = Unread(counts.total(), counts[True])
        answer = f"{result.violating:,} of {count_of(result.runs, 'run')} broke a policy."
        warning = f"This sweep's own figures are missing: {why}."
        findings = [Finding(answer, "answer"), Finding(warning, "warning")]
        return Summary(result=result, measured=False, findings=findings)

    def start(run: object, spec: object) -> NoReturn:
        raise why

    return Kind(
        spec=object, start=start, read=lambda log: bool(log.violations), summarise=summarise
    )
