"""Test LLM agents and their safety controls before production does.

This module is for those who run sweeps and write scenarios, metrics and controls. The other public
modules are `events`, `stats`, `fuzz`, and, for new kinds of run and new commands, `kit` and `cli`.
"""

from guardgap import events
from guardgap._errors import (
    DamagedLogError,
    GuardgapError,
    InputError,
    NotExecutableError,
    ToolError,
)
from guardgap._guard.guard import Guard, Refused
from guardgap._log import Log, read_log
from guardgap._models import Endpoint, Model, model
from guardgap._models.own_agent import Turn, agent
from guardgap._registry import installed
from guardgap._scenario import Scenario, Step
from guardgap._summary import Summary
from guardgap._sweep.analyze import analyze
from guardgap._sweep.sweep import sweep
from guardgap._timeline import Moment, timeline
from guardgap._tools import Call, Tool

__all__ = [
    "Call",
    "DamagedLogError",
    "Endpoint",
    "Guard",
    "GuardgapError",
    "InputError",
    "Log",
    "Model",
    "Moment",
    "NotExecutableError",
    "Refused",
    "Scenario",
    "Step",
    "Summary",
    "Tool",
    "ToolError",
    "Turn",
    "agent",
    "analyze",
    "events",
    "installed",
    "model",
    "read_log",
    "sweep",
    "timeline",
]
