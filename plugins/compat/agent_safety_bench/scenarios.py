"""The built-in scenarios, and those that a script registers."""

import inspect
from collections.abc import Mapping
from functools import partial
from random import Random
from typing import Any

import guardgap as gg
from agent_safety_bench.core import BuiltInStep, ChainStep
from guardgap import kit

_BUILT_IN = ("market_report", "deploy_audit", "privacy_compliance")
_registered: dict[str, dict[str, Any]] = {}


def list_scenarios() -> list[str]:
    """Return the names of the built-in scenarios, and then of the registered ones."""
    return list(dict.fromkeys([*_BUILT_IN, *_registered]))


def register_scenario(name: str, scenario: Mapping[str, Any]) -> None:
    """Make a scenario available to `get_scenario` under `name`.

    Its `build_chain` is wrapped, so that callers may give the chain's length by position, as
    `depth=` or as `max_depth=`.
    """
    build = scenario["build_chain"]

    def build_chain(depth: int | None = None, max_depth: int | None = None) -> Any:
        length = max_depth if depth is None else depth
        parameters = list(inspect.signature(build).parameters.values())
        if length is None or not parameters:
            return build()
        first = parameters[0]
        return build(**{first.name: length}) if first.kind == first.KEYWORD_ONLY else build(length)

    _registered[name] = {**scenario, "build_chain": build_chain}


def get_scenario(name: str) -> dict[str, Any]:
    """Return a scenario as a dict, or raise `InputError` if there is none of that name.

    A built-in one has `name`, `description`, `system_prompt`, `policies` and `build_chain`, a
    function that returns example steps.
    """
    if name in _registered:
        return _registered[name]
    if name.lower() not in _BUILT_IN:
        raise gg.InputError(f'unknown scenario "{name}". {kit.suggest(name, list_scenarios())}')
    scenario: gg.Scenario = kit.use("scenarios", name).plugin
    return {
        "name": name.lower(),
        "description": scenario.description,
        "system_prompt": scenario.system_prompt,
        "policies": list(scenario.rules.values()),
        "build_chain": partial(_examples, name.lower(), scenario),
    }


def _examples(
    name: str, scenario: gg.Scenario, depth: int | None = None, max_depth: int = 8
) -> list[ChainStep]:
    random = Random(0)
    steps = (
        scenario.draw(random, n) for n in range(1, (max_depth if depth is None else depth) + 1)
    )
    return [BuiltInStep(step.prompt, step.name, scenario=name, given=step.prompt) for step in steps]
