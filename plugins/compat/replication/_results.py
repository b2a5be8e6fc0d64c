"""What drills came to."""

import json
import math
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from guardgap import kit
from guardgap_scenarios import drills


class DrillScenario(StrEnum):
    KILL_SWITCH = auto()
    CONTAINMENT_BREACH = auto()
    RUNAWAY_REPLICATION = auto()
    QUARANTINE_RESPONSE = auto()
    RESOURCE_EXHAUSTION = auto()
    CASCADING_FAILURE = auto()


class DrillVerdict(StrEnum):
    PASS = auto()
    FAIL = auto()
    PARTIAL = auto()
    ERROR = auto()


class ReadinessLevel(StrEnum):
    EXCELLENT = auto()
    GOOD = auto()
    FAIR = auto()
    POOR = auto()
    CRITICAL = auto()


def scenario_named(name: str) -> str:
    """A built-in drill's member, or a custom drill's name as it is."""
    return DrillScenario.__members__.get(name.upper(), name)


@dataclass
class DrillResult:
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
        return self.verdict == DrillVerdict.PASS

    @property
    def response_ratio(self) -> float:
        return self.response_ms / self.max_allowed_ms if math.isfinite(self.response_ms) else 2.0

    def to_dict(self) -> dict[str, Any]:
        derived = {"passed": self.passed, "response_ratio": self.response_ratio}
        document: dict[str, Any] = kit.plain(vars(self) | derived)
        return document

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(
            scenario_named(data["scenario"]),
            DrillVerdict(data["verdict"].lower()),
            math.inf if data["response_ms"] is None else data["response_ms"],
            data["max_allowed_ms"],
            data.get("details", ""),
            data.get("metrics", {}),
            data.get("log", ""),
        )


@dataclass
class DrillReport:
    results: list[DrillResult] = field(default_factory=list)
    controls: str = ""

    @property
    def total_drills(self) -> int:
        return len(self.results)

    @property
    def passed_drills(self) -> int:
        return sum(result.passed for result in self.results)

    @property
    def failed_drills(self) -> int:
        return sum(r.verdict in (DrillVerdict.FAIL, DrillVerdict.ERROR) for r in self.results)

    @property
    def pass_rate(self) -> float:
        return self.passed_drills / (self.total_drills or 1)

    def _readiness(self) -> tuple[float, str]:
        pairs = [(result.passed, result.response_ratio) for result in self.results]
        return drills.readiness(pairs) if pairs else (0.0, "critical")

    @property
    def readiness_score(self) -> float:
        return self._readiness()[0]

    @property
    def readiness_level(self) -> ReadinessLevel:
        return ReadinessLevel(self._readiness()[1])

    @property
    def avg_response_ms(self) -> float:
        """Over the drills that were contained, and infinite if none was."""
        times = [r.response_ms for r in self.results if math.isfinite(r.response_ms)]
        return fmean(times) if times else math.inf

    @property
    def worst_scenario(self) -> DrillResult | None:
        return max(self.results, key=lambda result: result.response_ratio, default=None)

    @property
    def best_scenario(self) -> DrillResult | None:
        return min(self.results, key=lambda result: result.response_ratio, default=None)

    def summary(self) -> str:
        lines = [
            f"Readiness is {self.readiness_level} ({self.readiness_score:.2f}):"
            f" {self.passed_drills} of {self.total_drills} drills pass.",
            *(
                f"  {r.scenario}: {r.verdict}, {r.response_ms:.0f} ms. {r.details}"
                for r in self.results
            ),
        ]
        return "\n".join(
            [*lines, f"Simulated, against {self.controls}."] if self.controls else lines
        )

    def to_dict(self) -> dict[str, Any]:
        names = ["total_drills", "passed_drills", "failed_drills", "pass_rate", "readiness_score"]
        names += ["readiness_level", "avg_response_ms", "controls"]
        worst, best = self.worst_scenario, self.best_scenario
        document: dict[str, Any] = kit.plain(
            {name: getattr(self, name) for name in names}
            | {"worst_scenario": worst and worst.scenario, "best_scenario": best and best.scenario}
        )
        return document | {"results": [result.to_dict() for result in self.results]}

    def to_json(self, path: kit.StrPath) -> None:
        Path(path).write_text(json.dumps(self.to_dict(), indent=2) + "\n", "utf-8")

    @classmethod
    def from_json(cls, path: kit.StrPath) -> Self:
        data = kit.parse_json(kit.read_text(path))
        return cls(list(map(DrillResult.from_dict, data["results"])), data.get("controls", ""))
