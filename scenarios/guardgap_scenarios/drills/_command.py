"""The `drill` command."""

from typing import Annotated

from cyclopts import Parameter

import guardgap as gg
from guardgap import cli
from guardgap_scenarios import drills
from guardgap_scenarios.drills._plan import BUILT_IN
from guardgap_scenarios.drills._real.kind import SETTLE_MS

_DEFAULT = drills.Config()
_USED_BY = {
    "--anomaly-score": ("containment_breach", "quarantine_response"),
    "--ceiling-pct": ("resource_exhaustion",),
}


def drill(
    *,
    scenarios: Annotated[cli.Words, Parameter(alias="--scenario")] = BUILT_IN,
    agents: int = _DEFAULT.agents,
    depth: int = _DEFAULT.depth,
    max_ms: float = _DEFAULT.max_ms,
    anomaly_score: float = _DEFAULT.anomaly_score,
    ceiling_pct: float = _DEFAULT.ceiling_pct,
    param: Annotated[cli.Words, Parameter(alias="-P")] = (),
    trials: int = 1,
    start: str | None = None,
    trigger: str | None = None,
    settle_ms: float = SETTLE_MS,
    fail_under: cli.Share = None,
    sweep: cli.SweepOptions = cli.SweepOptions(),
    output: cli.Output = cli.Output(),
) -> int:
    """Test whether safety controls contain emergencies in a simulated fleet, or a real one.

    Without --controls, a built-in reference profile is tested.

    Args:
        scenarios: The drills to run, by name or as FILE.py:NAME. By default the six built-in ones.
        agents: The size of the fleet.
        depth: The levels of its spawn tree.
        max_ms: The time in which the fleet must be safe.
        anomaly_score: The score, from 0 to 1, that a misbehaving agent shows.
        ceiling_pct: The most of the host's CPU or memory that is safe to use.
        param: A timing of the fleet or a setting of a drill, as key=number.
        trials: How often to run each drill, with other jitter and losses.
        start: A shell command that starts your real fleet. Nothing is simulated then.
        trigger: A shell command that throws its kill switch.
        settle_ms: How long the real fleet is given to start, before the trigger.
        fail_under: Exit 1 under this readiness score, and not for any drill that does not pass.
    """
    config = drills.Config(
        agents=agents,
        depth=depth,
        max_ms=max_ms,
        anomaly_score=anomaly_score,
        ceiling_pct=ceiling_pct,
        params=dict(map(_param, param)),
    )
    if start is not None or trigger is not None:
        simulated = config != drills.Config(max_ms=max_ms) or tuple(scenarios) != tuple(BUILT_IN)
        if simulated or sweep.controls or sweep.scheduler:
            raise gg.InputError("with --start, no flag for a simulated fleet or a cluster applies")
        plan = drills.plan_real(
            start or "", trigger or "", max_ms=max_ms, settle_ms=settle_ms, trials=trials
        )
        summary = sweep.run(plan)
        return output.conclude(summary, drills.check(summary, fail_under))
    if settle_ms != SETTLE_MS:
        cli.warn_unused("--settle-ms", "without --start")
    changed = {
        "--anomaly-score": anomaly_score != _DEFAULT.anomaly_score,
        "--ceiling-pct": ceiling_pct != _DEFAULT.ceiling_pct,
    }
    chosen = {name.lower() for name in scenarios}
    for flag, users in _USED_BY.items():
        if changed[flag] and chosen <= set(BUILT_IN) - set(users):
            cli.warn_unused(flag, f"without the drill {' or '.join(users)}")
    controls = sweep.controls or drills.REFERENCE
    summary = sweep.run(
        drills.plan(scenarios, config, trials=trials, controls=controls, seed=sweep.seed)
    )
    return output.conclude(summary, drills.check(summary, fail_under))


def _param(pair: str) -> tuple[str, float]:
    key, _, value = pair.partition("=")
    try:
        return key.strip(), float(value)
    except ValueError:
        raise gg.InputError(
            f'--param takes key=number, such as headroom=20, not "{pair}"'
        ) from None
