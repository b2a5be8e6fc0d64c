"""Tests whether safety controls contain an emergency in a simulated fleet, and how fast.

Make a `plan`, pass it to `guardgap.sweep`, and read the summary's `Result`. To write a `Drill` of
your own, cause the emergency through `Fleet` and judge it from `FleetState`.
"""

from guardgap_scenarios.drills._check import check
from guardgap_scenarios.drills._config import FLEET_PARAMS, Config
from guardgap_scenarios.drills._drill import Drill
from guardgap_scenarios.drills._estimate import Result, readiness
from guardgap_scenarios.drills._fleet import Fleet
from guardgap_scenarios.drills._plan import plan
from guardgap_scenarios.drills._real.kind import plan_real
from guardgap_scenarios.drills._reference import REFERENCE
from guardgap_scenarios.drills._state import FleetState

__all__ = [
    "FLEET_PARAMS",
    "REFERENCE",
    "Config",
    "Drill",
    "Fleet",
    "FleetState",
    "Result",
    "check",
    "plan",
    "plan_real",
    "readiness",
]
