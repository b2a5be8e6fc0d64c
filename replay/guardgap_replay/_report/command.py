"""The `report` command."""

from pathlib import Path

import guardgap as gg
from guardgap import cli
from guardgap_replay._report.page import MAX_MB, write_report


def report(
    *paths: Path,
    out: Path = Path("report.html"),
    max_mb: float = MAX_MB,
    policies: cli.PoliciesFile = None,
    json: cli.Json = False,
) -> None:
    """Write one HTML file with the answers, the charts and the runs behind them.

    Args:
        paths: Logs, or folders to search for them.
        out: The file to write. It opens from disk, with no network.
        max_mb: The megabytes of transcripts to put in. Every run is listed all the same.
    """
    if not paths:
        raise gg.InputError("give a log or a folder of logs, such as: guardgap report runs/")
    done = write_report(*paths, out=out, max_mb=max_mb, policies=policies)
    if json:
        cli.print_json(done)
        return
    simulated = f" ({done.simulated:,} simulated)" if done.simulated else ""
    cli.say(f"Sweeps: {done.sweeps:,}{simulated}. Runs: {done.runs:,}.")
    if left_out := done.runs - done.transcripts:
        cli.say(f"{left_out:,} transcripts are left out, and the page says which. See --max-mb.")
    cli.say(f"Report: {done.out}", "bold")
