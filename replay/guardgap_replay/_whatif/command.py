"""The `whatif` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import guardgap as gg
from guardgap import cli
from guardgap_replay._whatif.kind import check_whatif
from guardgap_replay._whatif.plan import whatif as plan


def whatif(
    *paths: Path,
    controls: Annotated[tuple[Path, ...], Parameter(consume_multiple=1)],
    model: cli.ModelOptions | None = None,
    scenario: str | None = None,
    fail_under: cli.Share = None,
    sweep: cli.FolderOptions = cli.FolderOptions(),
    output: cli.Output = cli.Output(),
) -> int:
    """Run earlier logs under other controls, and show what those stop and what they cost.

    With --model, runs of our own scenarios go on live from the first change.

    Args:
        paths: Logs, imported or not, or folders to search for them.
        controls: One or more controls files, which take the place of the runs' own.
        scenario: FILE.py:NAME, for logs that were made with a scenario or a drill in a file.
        fail_under: Exit 1 if a smaller share of attacks is interrupted, and 3 if there are none.
    """
    if not paths:
        raise gg.InputError(
            "give the logs first, such as: guardgap whatif runs/x --controls c.toml"
        )
    summary = sweep.run(
        plan(*paths, controls=controls, scenario=scenario, model=model.connect() if model else None)
    )
    return output.conclude(
        summary, None if fail_under is None else check_whatif(summary, fail_under)
    )
