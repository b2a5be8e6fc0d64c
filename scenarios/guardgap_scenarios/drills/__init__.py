"""Do the safety controls contain an emergency in a simulated fleet, how fast, and at what cost?"""

from guardgap_scenarios.drills._check import check
from guardgap_scenarios.drills._config import FLEET_PARAMS, Config
from guardgap_scenarios.drills._drill import Drill
from guardgap_scenarios.drills._estimate import Result, readiness
from guardgap_scenarios.drills._fleet import Fleet
from guardgap_scenarios.drills._plan import plan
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
    "readiness",
]
