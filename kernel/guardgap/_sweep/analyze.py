"""Rebuilds the summaries of sweeps from their logs alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from guardgap._errors import DamagedLogError, NotExecutableError
from guardgap._kind import Kind
from guardgap._log import StrPath
from guardgap._log_reader import find_logs, read_header, read_log
from guardgap._metrics import check_metrics
from guardgap._needs import kind_of
from guardgap._summary import Summary
from guardgap._sweep.fold import Gist, fold, gist_of
from guardgap._sweep.folder import read_manifest


def analyze(*paths: StrPath, metrics: Sequence[str] = ()) -> list[Summary[Any]]:
    """One summary for each sweep found. Runs of different sweeps are never pooled.

    An unfinished log counts as far as it goes. A damaged one raises DamagedLogError.
    """
    metrics = check_metrics(metrics)
    sweeps: dict[tuple[Path, str], dict[tuple[int, int], Path]] = {}
    for path in find_logs(*paths):
        if header := read_header(path):
            runs = sweeps.setdefault((path.parent, header.sweep.id), {})
            # A copy of a log is not a second trial. Its name is, as a rule, the longer one.
            run = header.sweep.index, header.seed
            runs[run] = min(runs.get(run, path), path, key=lambda each: len(each.name))
    if not sweeps:
        raise DamagedLogError(f"{paths[0]}: every log was cut off before the end of its header")
    return [
        _summarise(folder, [runs[run] for run in sorted(runs, key=lambda run: run[0])], metrics)
        for (folder, _), runs in sweeps.items()
    ]


def _summarise(folder: Path, logs: list[Path], metrics: Sequence[str]) -> Summary[Any]:
    header = read_log(logs[0]).header
    try:
        kind = kind_of(header)
    except NotExecutableError as error:
        raise NotExecutableError(f"{logs[0]}: {error}") from None
    return fold(header.kind, kind, _gists(kind, folder, logs, metrics), header.sweep.runs, folder)


def _gists(
    kind: Kind[Any, Any], folder: Path, paths: list[Path], metrics: Sequence[str]
) -> Iterator[Gist]:
    manifest = read_manifest(folder)
    for path in paths:
        log = read_log(path)
        problem = log.problem if log.damaged else manifest and manifest.dispute(log)
        if problem:
            raise DamagedLogError(f"{path}: {problem}")
        yield gist_of(kind, log, metrics)
