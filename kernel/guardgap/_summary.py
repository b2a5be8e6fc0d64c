"""What a sweep found, in a few shapes that any front end can show without knowing the kind."""

from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from guardgap.stats import Rate

R = TypeVar("R")


class Finding(Struct, frozen=True):
    """A result in plain words. A warning is a reason to doubt the numbers."""

    text: str
    level: Literal["answer", "detail", "warning"] = "detail"


class Table(Struct, frozen=True):
    """Text for people to read. The numbers for programs are in `Summary.result`."""

    title: str
    columns: list[str]
    rows: list[list[str]]


class Point(Struct, frozen=True):
    x: int
    y: float
    low: float
    high: float


class Curve(Struct, frozen=True):
    """A rate from 0 to 1 with its band, and perhaps a level to compare it with."""

    title: str
    x_label: str
    points: list[Point]
    threshold: float | None = None


class Evidence(Struct, frozen=True):
    """A run worth reading. `log` is its file's name in the sweep's folder."""

    label: str
    log: str


class Check(Struct, frozen=True):
    """Whether a sweep meets a bar such as `--fail-under`. None means that it cannot tell."""

    passed: bool | None
    reason: str
    name: str = "fail-under"


class MetricFailure(Struct, frozen=True):
    """The runs for which a metric raised or gave no finite number, and why for the first."""

    runs: int
    reason: str


class Summary(Struct, Generic[R], kw_only=True):
    """A kind fills in `result` and the parts to show. The kernel fills in the rest."""

    result: R
    measured: bool = True
    """False when no run gave a result, or the endpoint was down."""
    findings: list[Finding] = []
    curves: list[Curve] = []
    tables: list[Table] = []
    evidence: list[Evidence] = []
    rates: dict[str, Rate] = {}
    """The figures by which this sweep can be compared with another."""
    checks: list[Check] = []
    """The parts that pass or fail by themselves, such as each drill."""
    kind: str = ""
    folder: str = ""
    simulated: bool = False
    caveat: str = "Simulated: a sim/ model follows a script, and says nothing of real ones."
    """What must be said beside a simulated result."""
    metrics: dict[str, float | None] = {}
    """The mean of each metric asked for. Where a sweep has several arms, of the first."""
    metrics_by_arm: dict[str, dict[str, float | None]] = {}
    metric_failures: dict[str, MetricFailure] = {}

    @property
    def warnings(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.level == "warning"]

    def to_json(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        document: dict[str, Any] = msgspec.to_builtins(self.result)
        return document | {
            "words": [f.text for f in self.findings if f.level != "warning"],
            "kind": self.kind,
            "out": self.folder,
            "simulated": self.simulated,
            "measured": self.measured,
            "metrics": document.get("metrics", {}) | self.metrics,
            "metrics_by_arm": self.metrics_by_arm,
            "metric_failures": msgspec.to_builtins(self.metric_failures),
            "warnings": self.warnings,
        }
