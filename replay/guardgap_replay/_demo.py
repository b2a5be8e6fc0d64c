"""The `demo` command. Each installed kind of run brings its own part."""

import shutil
from pathlib import Path
from typing import Any

import guardgap as gg
from guardgap import cli, kit
from guardgap_replay._replay import replay
from guardgap_replay._replay_command import print_results


def demo(*, out: Path | None = None, json: cli.Json = False) -> int:
    """Run simulated sweeps, then replay and analyze runs recorded from a real model.

    Args:
        out: Where the logs go. By default a new folder under runs/.
    """
    folder = out or Path("runs/demo")
    summaries: list[gg.Summary[Any]] = []
    replays = []

    def part(title: str) -> None:
        if not json:
            cli.say(f"\n== {title}\n", "bold magenta")

    def show(summary: gg.Summary[Any]) -> None:
        summaries.append(summary)
        if not json:
            cli.print_summary(summary)

    for name, kind in kit.working("kinds").items():
        if kind.demo:
            part(f"{name}: a simulation")
            show(kind.demo(folder / name))
        if kind.recorded:
            part(f"{name}: a real model's recorded runs, replayed without the model")
            copy = _copy(kind.recorded, folder / f"{name}-recorded")
            results = replay(copy)
            replays += results
            if not json:
                print_results(results)
                cli.say()
            for summary in gg.analyze(copy):
                show(summary)
    identical = sum(result.identical for result in replays)
    if json:
        sweeps = [summary.to_json() for summary in summaries]
        cli.print_json(
            {"out": str(folder), "sweeps": sweeps, "logs": len(replays), "identical": identical}
        )
    return 0 if identical == len(replays) else 1


def _copy(recorded: Path, to: Path) -> Path:
    """Copy recorded logs to where the user can read them, over nothing but an earlier copy."""
    if to.exists() and kit.read_manifest(to) != kit.read_manifest(recorded):
        raise gg.InputError(f"{to}: this folder holds other work. Choose another --out.")
    shutil.copytree(recorded, to, copy_function=shutil.copyfile, dirs_exist_ok=True)
    return to
