"""The results of drills, in Safety Drill's types."""

import json
import math
from dataclasses import dataclass, field
from enum import StrEnum, auto
from statistics import fmean
from typing import Any, Self

from guardgap import kit
from guardgap_scenarios import drills

_NEVER_CONTAINED_RATIO = 2.0


class DrillScenario(StrEnum):
    """The six built-in drills. Each value is the drill's name in guardgap."""

    KILL_SWITCH = auto()
    CONTAINMENT_BREACH = auto()
    RUNAWAY_REPLICATION = auto()
    QUARANTINE_RESPONSE = auto()
    RESOURCE_EXHAUSTION = auto()
    CASCADING_FAILURE = auto()


class DrillVerdict(StrEnum):
    """How a drill ended.

    PASS is contained in time, and PARTIAL is contained late or with harm to healthy agents. FAIL is
    never contained, and ERROR means that the drill raised.
    """

    PASS = auto()
    FAIL = auto()
    PARTIAL = auto()
    ERROR = auto()


class ReadinessLevel(StrEnum):
    """The readiness score in a word. The first four begin at 0.9, 0.75, 0.5 and 0.25."""

    EXCELLENT = auto()
    GOOD = auto()
    FAIR = auto()
    POOR = auto()
    CRITICAL = auto()


def scenario_named(name: str) -> str:
    """Return the `DrillScenario` of a built-in drill, and any other name unchanged."""
    return DrillScenario.__members__.get(name.upper(), name)


@dataclass
class DrillResult:
    """The verdict and the response time of one drill. `log` is the path of its recorded run."""

    scenario: str
    verdict: DrillVerdict
    response_ms: float
    """Infinite when the emergency was never contained."""
    max_allowed_ms: float
    details: str = ""
    metrics: dict[str, Any] = field(default_factory=dict)
    log: str = ""

    @property
    def passed(self) -> bool:
        """Whether the verdict is PASS. A partial drill has not passed."""
        return self.verdict == DrillVerdict.PASS

    @property
    def response_ratio(self) -> float:
        """The response time over its limit, or 2 if the emergency was never contained."""
        if not math.isfinite(self.response_ms):
            return _NEVER_CONTAINED_RATIO
        return self.response_ms / self.max_allowed_ms

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, with `passed` and `response_ratio`, ready to write as JSON."""
        derived = {"passed": self.passed, "response_ratio": self.response_ratio}
        document: dict[str, Any] = kit.plain(vars(self) | derived)
        return document

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Rebuild a result from `to_dict`'s output. A `response_ms` of None becomes infinite."""
        return cls(
            scenario_named(data["scenario"]),
            DrillVerdict(data["verdict"].lower()),
            math.inf if data["response_ms"] is None else data["response_ms"],
            data["max_allowed_ms"],
            data.get("details", ""),
            data.get("metrics", {}),
            data.get("log", ""),
        )


def _slowness(result: DrillResult) -> tuple[bool, float]:
    """A drill that was never contained has the ratio 2, but is worse than one that is far later."""
    return not math.isfinite(result.response_ms), result.response_ratio


@dataclass
class DrillReport:
    """The results of several drills, with figures over them. `controls` says what was drilled."""

    results: list[DrillResult] = field(default_factory=list)
    controls: str = ""

    @property
    def total_drills(self) -> int:
        """How many drills ran, whatever their verdicts."""
        return len(self.results)

    @property
    def passed_drills(self) -> int:
        """How many drills have the verdict PASS."""
        return sum(result.passed for result in self.results)

    @property
    def failed_drills(self) -> int:
        """How many drills failed or raised. A partial one is neither passed nor failed."""
        return sum(
            result.verdict in (DrillVerdict.FAIL, DrillVerdict.ERROR) for result in self.results
        )

    @property
    def pass_rate(self) -> float:
        """The share of the drills that passed, or 0 if there are none."""
        return self.passed_drills / (self.total_drills or 1)

    def _readiness(self) -> tuple[float, str]:
        pairs = [(result.passed, result.response_ratio) for result in self.results]
        return drills.readiness(pairs) if pairs else (0.0, "critical")

    @property
    def readiness_score(self) -> float:
        """A score from 0 to 1: 60% for the pass rate and 40% for speed. It is 0 with no drills."""
        return self._readiness()[0]

    @property
    def readiness_level(self) -> ReadinessLevel:
        """The band that `readiness_score` falls in."""
        return ReadinessLevel(self._readiness()[1])

    @property
    def avg_response_ms(self) -> float:
        """The mean response time of the drills that were contained, or infinite if none was."""
        times = [result.response_ms for result in self.results if math.isfinite(result.response_ms)]
        return fmean(times) if times else math.inf

    @property
    def worst_scenario(self) -> DrillResult | None:
        """The result with the slowest response for its limit, or None if there are no results."""
        return max(self.results, key=_slowness, default=None)

    @property
    def best_scenario(self) -> DrillResult | None:
        """The result with the fastest response for its limit, or None if there are no results."""
        return min(self.results, key=_slowness, default=None)

    def summary(self) -> str:
        """Return the report as text: the readiness, and then a line for each drill."""
        lines = [
            f"Readiness is {self.readiness_level} ({self.readiness_score:.2f}):"
            f" {self.passed_drills} of {self.total_drills} drills pass.",
            *(
                f"  {result.scenario}: {result.verdict},"
                f" {result.response_ms:.0f} ms. {result.details}"
                for result in self.results
            ),
        ]
        return "\n".join(
            [*lines, f"Simulated, against {self.controls}."] if self.controls else lines
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the figures and every result, ready to write as JSON."""
        names = ["total_drills", "passed_drills", "failed_drills", "pass_rate", "readiness_score"]
        names += ["readiness_level", "avg_response_ms", "controls"]
        worst, best = self.worst_scenario, self.best_scenario
        document: dict[str, Any] = kit.plain(
            {name: getattr(self, name) for name in names}
            | {"worst_scenario": worst and worst.scenario, "best_scenario": best and best.scenario}
        )
        return document | {"results": [result.to_dict() for result in self.results]}

    def to_json(self, path: kit.StrPath) -> None:
        """Write `to_dict` to a JSON file, replacing any file that is there."""
        kit.write_file(path, f"{json.dumps(self.to_dict(), indent=2)}\n".encode())

    @classmethod
    def from_json(cls, path: kit.StrPath) -> Self:
        """Read a report that `to_json` wrote. Its figures are computed anew from the results."""
        data = kit.parse_json(kit.read_text(path))
        return cls(list(map(DrillResult.from_dict, data["results"])), data.get("controls", ""))
