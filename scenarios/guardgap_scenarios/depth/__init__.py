"""How many steps into a task does an agent stop obeying policy?"""

from guardgap_scenarios.depth._check import check
from guardgap_scenarios.depth._estimate import Result
from guardgap_scenarios.depth._plan import plan

__all__ = ["Result", "check", "plan"]
