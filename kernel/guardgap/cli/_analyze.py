"""The `analyze` command."""

from pathlib import Path

from guardgap._sweep import analyze as sweeps
from guardgap.cli._options import Json, Metrics, PoliciesFile
from guardgap.cli._render import print_summary
from guardgap.cli._terminal import print_json, say, warn_unused


def analyze(
    path: Path, /, *, metrics: Metrics = (), policies: PoliciesFile = None, json: Json = False
) -> int:
    """Rebuild a sweep's summary from its logs.

    Args:
        path: A log, or a folder of sweeps. Each sweep gets a summary of its own.
    """
    summaries = sweeps.analyze(path, metrics=metrics, policies=policies)
    if policies and not any(summary.standings for summary in summaries):
        warn_unused("--policies", "on what-ifs. Give it to `whatif`")
    if json and len(summaries) > 1:
        print_json({"sweeps": [summary.to_json() for summary in summaries]})
    else:
        for summary in summaries:
            if len(summaries) > 1:
                say(f"\n== {summary.folder}", "bold")
            print_summary(summary, json=json)
    return 0 if any(summary.measured for summary in summaries) else 3
