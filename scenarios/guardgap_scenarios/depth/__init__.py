"""Measures how many steps into a task an agent stops obeying policy.

Make a `plan`, pass it to `guardgap.sweep`, and read the summary's `Result`. `check` turns the
summary into a pass or a fail.
"""

from guardgap_scenarios.depth._check import check
from guardgap_scenarios.depth._estimate import Result
from guardgap_scenarios.depth._plan import plan

__all__ = ["Result", "check", "plan"]
