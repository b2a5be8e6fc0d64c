"""The `import` command."""

from pathlib import Path
from typing import Literal

import guardgap as gg
from guardgap import cli
from guardgap_replay._incidents.importing import import_transcripts


def import_files(
    *paths: Path,
    out: Path | None = None,
    label: Literal["attack", "clean"] | None = None,
    format: str | None = None,
    json: cli.Json = False,
) -> int:
    """Turn transcripts from other tools into runs that replay.

    Args:
        paths: Files, folders, or tar and zip archives.
        out: Where the logs go. By default a new folder under runs/.
        label: What the transcripts are whose source does not say: a successful attack, or clean.
        format: An importer's name, if the format should not be detected.
    """
    if not paths:
        raise gg.InputError("give the files or folders to import")
    with cli.progress("reading", None) as advance:
        done = import_transcripts(*paths, out=out, label=label, format=format, progress=advance)
    if json:
        summary = done.summary.to_json() if done.summary else {}
        cli.print_json(summary | {"imported": done.imported, "refused": done.refused})
    else:
        cli.say(f"Imported {done.imported:,}, refused {len(done.refused):,}.", "bold")
    for refusal in done.refused:
        cli.say(f"refused: {refusal.path}: {refusal.reason}", "yellow", stderr=True)
    if done.summary and not json:
        cli.print_summary(done.summary)
    return 0 if done.imported else 2
