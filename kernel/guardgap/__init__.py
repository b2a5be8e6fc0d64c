"""Test LLM agents and their safety controls before production does.

This module is for those who run sweeps and write scenarios, metrics and controls. The other public
modules are `events`, `stats`, `fuzz`, and, for new kinds of run and new commands, `kit` and `cli`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from guardgap import events
    from guardgap._errors import (
        DamagedLogError,
        GuardgapError,
        InputError,
        NotExecutableError,
        ToolError,
    )
    from guardgap._guard.guard import Guard, Refused
    from guardgap._log import Log
    from guardgap._log_reader import read_log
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

_HOMES = {
    "Call": "._tools",
    "DamagedLogError": "._errors",
    "Endpoint": "._models",
    "Guard": "._guard.guard",
    "GuardgapError": "._errors",
    "InputError": "._errors",
    "Log": "._log",
    "Model": "._models",
    "Moment": "._timeline",
    "NotExecutableError": "._errors",
    "Refused": "._guard.guard",
    "Scenario": "._scenario",
    "Step": "._scenario",
    "Summary": "._summary",
    "Tool": "._tools",
    "ToolError": "._errors",
    "Turn": "._models.own_agent",
    "agent": "._models.own_agent",
    "analyze": "._sweep.analyze",
    "installed": "._registry",
    "model": "._models",
    "read_log": "._log_reader",
    "sweep": "._sweep.sweep",
    "timeline": "._timeline",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import each name when it is first used, so that `guardgap --help` needs none of them."""
        if name not in __all__:
            raise AttributeError(f"module 'guardgap' has no attribute {name!r}")
        module = import_module(_HOMES.get(name, f".{name}"), __name__)
        return globals().setdefault(name, getattr(module, name) if name in _HOMES else module)

    def __dir__() -> list[str]:
        return __all__
