"""Turns some drills and a controls file into a plan of runs."""

from collections.abc import Iterable

import msgspec

import guardgap as gg
from guardgap import kit
from guardgap_scenarios.drills._config import FLEET_PARAMS, Config
from guardgap_scenarios.drills._drill import Drill, DrillSpec
from guardgap_scenarios.drills._reference import REFERENCE

BUILT_IN = (
    "kill_switch",
    "containment_breach",
    "runaway_replication",
    "quarantine_response",
    "resource_exhaustion",
    "cascading_failure",
)
_PERIODS = ("work_ms", "retry_ms", "replicate_ms")
_AGENTS_PER_WEIGHT = 10
"""A drill of this many agents is about as much work as one short conversation."""


def plan(
    drills: Iterable[str | Drill] = BUILT_IN,
    config: Config | None = None,
    *,
    trials: int = 1,
    controls: kit.Controls = REFERENCE,
    seed: int = 0,
) -> kit.Plan:
    """Plan `trials` runs of each drill, to pass to `guardgap.sweep`.

    A drill is a name or a `Drill`. By default the six built-in drills run against the reference
    controls, so pass `controls` to test your own. Raises `InputError` if `config` has a value out
    of range, or a parameter that neither the fleet nor these drills have, or if two drills
    share a name.
    """
    if trials < 1:
        raise gg.InputError(f"trials must be 1 or more, not {trials}")
    uses: dict[str, kit.Use] = {}
    for use in (kit.use("drills", drill) for drill in drills):
        if uses.setdefault(use.used.name, use).plugin is not use.plugin:
            raise gg.InputError(
                f'two drills are named "{use.used.name}". Give each a name of its own.'
            )
    own = {key: value for use in uses.values() for key, value in use.plugin.params.items()}
    config = _validate_config(config or Config(), FLEET_PARAMS | own)
    specs = []
    for name, use in uses.items():
        params = FLEET_PARAMS | dict(use.plugin.params)
        params = {key: float(config.params.get(key, value)) for key, value in params.items()}
        specs.append(DrillSpec(name, msgspec.structs.replace(config, params=params)))
    return kit.Plan(
        kind="drill",
        name="drill",
        work=specs,
        runs=len(specs) * trials,
        spec=specs,
        seed=seed,
        controls=kit.load_controls(controls),
        uses=list(uses.values()),
        stem="drill",
        weight=max(1, config.agents // _AGENTS_PER_WEIGHT),
    )


def _validate_config(config: Config, known: dict[str, float]) -> Config:
    try:
        config = msgspec.convert(msgspec.to_builtins(config), Config)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise gg.InputError(f"bad {field.rstrip('`').removesuffix('[...]')}: {problem}") from None
    for key, value in config.params.items():
        if key not in known:
            raise gg.InputError(f'unknown parameter "{key}". {kit.suggest(key, known)}')
        if key in _PERIODS and value < 1:
            raise gg.InputError(f"{key} must be 1 or more, not {value:g}")
        if key == "message_loss" and value > 1:
            raise gg.InputError(f"{key} is a chance from 0 to 1, not {value:g}")
    return config
