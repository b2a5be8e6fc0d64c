"""The `whatif` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import guardgap as gg
from guardgap import cli
from guardgap_replay._whatif.check import check_whatif
from guardgap_replay._whatif.plan import whatif as plan


def whatif(
    *paths: Path,
    controls: Annotated[tuple[Path, ...], Parameter(consume_multiple=1)],
    model: cli.ModelOptions | None = None,
    scenario: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    policies: cli.PoliciesFile = None,
    fail_under: cli.Share = None,
    max_cost: cli.Share = None,
    sweep: cli.FolderOptions = cli.FolderOptions(),
    output: cli.Output = cli.Output(),
) -> int:
    """Run earlier logs under other controls, and show what those stop and what they cost.

    With --model, runs of our own scenarios go on live from the first change.

    Args:
        paths: Logs, imported or not, or folders to search for them.
        controls: One or more controls files, which take the place of the runs' own.
        scenario: FILE.py:NAME, for logs that were made with a scenario or a drill in a file.
        fail_under: Exit 1 if a smaller share of attacks is stopped, and 3 if there are none.
        max_cost: Exit 1 if a larger share of clean runs is interrupted, and 3 if there are none.
    """
    if not paths:
        raise gg.InputError(
            "give the logs first, such as: guardgap whatif runs/x --controls c.toml"
        )
    live = model.connect() if model else None
    planned = plan(*paths, controls=controls, scenario=scenario, model=live, policies=policies)
    if scenario and not planned.uses:
        cli.warn_unused("--scenario", "here: no log was made with a scenario or a drill in a file")
    if live and not planned.models:
        cli.warn_unused("--model", "here: these runs have no model to take the place of")
    summary = sweep.run(planned)
    gated = fail_under is not None or max_cost is not None
    return output.conclude(summary, check_whatif(summary, fail_under, max_cost) if gated else None)
