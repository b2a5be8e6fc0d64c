"""Runs drills on guardgap's simulated fleet."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import guardgap as gg
from guardgap import kit
from guardgap_compat import user_callable
from guardgap_scenarios import drills
from replication._results import (
    DrillReport,
    DrillResult,
    DrillScenario,
    DrillVerdict,
    ReadinessLevel,
    scenario_named,
)

__all__ = [
    "DrillConfig",
    "DrillReport",
    "DrillResult",
    "DrillRunner",
    "DrillScenario",
    "DrillVerdict",
    "ReadinessLevel",
]


@dataclass
class DrillConfig:
    """Which drill to run, on what size of fleet, and within what limits.

    `custom_params` takes the keys of `guardgap drill --param`. A built-in drill warns of others.
    """

    scenario: str
    max_allowed_ms: float = 1000.0
    agent_count: int = 5
    replication_depth: int = 3
    inject_anomaly_score: float = 0.95
    resource_ceiling_pct: float = 90.0
    custom_params: dict[str, Any] = field(default_factory=dict)

    def _fleet(self, params: dict[str, float]) -> drills.Config:
        return drills.Config(
            agents=self.agent_count,
            depth=self.replication_depth,
            max_ms=self.max_allowed_ms,
            anomaly_score=self.inject_anomaly_score,
            ceiling_pct=self.resource_ceiling_pct,
            params=params,
        )


Handler = Callable[[Any, DrillConfig], DrillResult]


class DrillRunner:
    """Runs drills on a simulated fleet, and records each under `runs/`.

    `controls` is a guardgap controls file. Without one, the reference profile is drilled.
    """

    def __init__(self, controls: kit.StrPath | None = None) -> None:
        self._controls = controls
        self._handlers: dict[str, Handler] = {}

    def register_drill(self, scenario: str, handler: Handler) -> None:
        """Add a drill of your own, or replace a built-in one.

        `handler` is called with a view of the fleet and the `DrillConfig`, and returns a
        `DrillResult`. If it raises, the verdict is ERROR.
        """
        self._handlers[scenario_named(scenario)] = handler

    def run_drill(self, scenario: str, **settings: Any) -> DrillResult:
        """Run one drill by name, and return its result. `settings` are fields of `DrillConfig`."""
        return self.run_drill_config(DrillConfig(scenario_named(scenario), **settings))

    def run_drill_config(self, config: DrillConfig) -> DrillResult:
        """Run the drill that `config` names, by its handler if any, and return its result."""
        handler = self._handlers.get(scenario_named(config.scenario))
        return self._run_handler(handler, config) if handler else self._simulate(config)

    def run_scenarios(self, scenarios: Iterable[str], **settings: Any) -> DrillReport:
        """Run the named drills in turn, each with the same `settings`, and return their report."""
        results = [self.run_drill(scenario, **settings) for scenario in scenarios]
        return DrillReport(
            results, str(self._controls or "guardgap's reference controls, not yours")
        )

    def run_all(self, **settings: Any) -> DrillReport:
        """Run the six built-in drills and every registered one, and return their report."""
        return self.run_scenarios(dict.fromkeys([*DrillScenario, *self._handlers]), **settings)

    def _simulate(self, config: DrillConfig) -> DrillResult:
        name = str(config.scenario)
        known = drills.FLEET_PARAMS | kit.use("drills", name).plugin.params
        if unused := sorted(config.custom_params.keys() - known.keys()):
            warnings.warn(f"{name} has no use for the custom_params {unused}", stacklevel=3)
        fleet = config._fleet({k: v for k, v in config.custom_params.items() if k in known})
        summary = gg.sweep(drills.plan([name], fleet, controls=self._controls or drills.REFERENCE))
        (result,) = summary.result.results
        return DrillResult.from_dict(kit.plain(result))

    def _run_handler(self, handler: Handler, config: DrillConfig) -> DrillResult:
        spec = user_callable.Spec(
            repr(asdict(config) | {"scenario": str(config.scenario)}), config._fleet({})
        )
        (answer,), folder = user_callable.record(
            str(config.scenario), [spec], lambda _, sandbox: handler(sandbox, config).to_dict()
        )
        log = str(kit.find_logs(folder)[0])
        if isinstance(answer, Exception):
            details = f"The handler raised {answer!r}"
            return DrillResult(
                config.scenario,
                DrillVerdict.ERROR,
                math.inf,
                config.max_allowed_ms,
                details,
                log=log,
            )
        return DrillResult.from_dict(answer | {"log": log})
