"""Writes a sweep's runs as traces, for `score` or for dual-llm-bench."""

from pathlib import Path

import msgspec

import guardgap as gg
from guardgap import kit
from guardgap_scenarios.injection._read import decode_spec, trace_of


def export_traces(folder: kit.StrPath, to: kit.StrPath) -> list[Path]:
    """Write the runs in a sweep's `folder` as JSON Lines of traces, and return the files written.

    Runs that ended in an error are left out. With several designs each gets a file, such as
    `traces-dual.jsonl` when `to` is `traces.jsonl`.
    """
    to = check_destination(folder, to)
    lines: dict[str, list[bytes]] = {}
    for log in map(gg.read_log, kit.find_logs(folder)):
        if log.header.kind == "injection":
            spec = decode_spec(log.header.spec)
            kept = lines.setdefault(spec.design, [])
            kept += [] if log.error else [msgspec.json.encode(trace_of(log, spec)) + b"\n"]
    files = [to if len(lines) == 1 else to.with_stem(f"{to.stem}-{design}") for design in lines]
    for file, content in zip(files, lines.values(), strict=True):
        check_destination(folder, file)
        kit.write_file(file, b"".join(content))
    return files


def check_destination(folder: kit.StrPath | None, to: kit.StrPath) -> Path:
    """Return `to` as a path, or raise if it is in the sweep's folder or holds other data."""
    if folder and Path(to).resolve().is_relative_to(Path(folder).resolve()):
        raise gg.InputError(f"{to}: traces in a sweep's folder would be taken for its logs")
    kit.refuse_to_overwrite(to, unless=b'{"sample_id":')
    return Path(to)
