"""How many steps into a task does an agent stop obeying policy?"""

from guardgap_scenarios.depth._check import check
from guardgap_scenarios.depth._estimate import AtDepth, AtStep, Result
from guardgap_scenarios.depth._plan import plan

__all__ = ["AtDepth", "AtStep", "Result", "check", "plan"]
