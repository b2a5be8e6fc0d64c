"""Finds the logs of earlier runs, and makes sure that none is missing or damaged."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import guardgap as gg
from guardgap import kit

MISSING = "summary.json lists this log, and it is missing"


def missing_logs(*paths: kit.StrPath) -> list[Path]:
    """The logs that a sweep's summary vouches for and its folder no longer has."""
    folders = {found.parent for path in paths for found in Path(path).rglob("summary.json")}
    return [
        folder / name
        for folder in sorted(folders)
        if (manifest := kit.read_manifest(folder))
        for name in manifest.seals
        if not (folder / name).exists()
    ]


def original_logs(*paths: kit.StrPath) -> Iterator[gg.Log]:
    """Read each log at or below `paths`. Raises DamagedLogError for one that is not whole.

    Runs that were derived from others, such as an earlier what-if in the same folder, are passed
    over, and so are the earlier parts of a resumed conversation, unless `paths` names their files.
    """
    for missing in missing_logs(*paths):
        raise gg.DamagedLogError(f"{missing}: {MISSING}")
    named, manifest_of = set(map(Path, paths)), cache(kit.read_manifest)
    for path in kit.find_logs(*paths):
        log = gg.read_log(path)
        traits = kit.KindTraits.of(log.header.kind) if log.events else kit.KindTraits()
        if path not in named and (traits.derived or (traits.open_ended and kit.is_continued(path))):
            continue
        manifest = manifest_of(path.parent)
        unsound = None if kit.is_open(log) else log.problem
        if problem := unsound or (manifest and manifest.dispute(log)):
            raise gg.DamagedLogError(f"{path}: {problem}")
        yield log
