"""The `new` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from guardgap import cli
from guardgap_replay._scaffold.scenario import new_scenario


def new(
    file: Path,
    /,
    *,
    from_: Annotated[Path | None, Parameter(name="--from")] = None,
    json: cli.Json = False,
) -> None:
    """Write a scenario to edit.

    Args:
        file: The Python file to make.
        from_: A log whose tools, results and prompts to start from.
    """
    new_scenario(file, from_)
    if json:
        cli.print_json({"scenario": f"{file}:scenario"})
        return
    cli.say(f"Wrote {file}. {'Write its policy, and then' if from_ else 'Try it'}:")
    scenario = Path(f"{file}:scenario")
    cli.say(f"  {cli.command_line('fuzz', '--scenario', scenario)}")
    cli.say(f"  {cli.command_line('depth', '--scenario', scenario, '--model', 'sim/steady')}")
