"""Reads transcripts, and makes a sweep of them."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import attrs
import msgspec

import guardgap as gg
from guardgap import cli, kit
from guardgap.events import Header, ModelUsed
from guardgap_replay._importers.credentials import without_credentials
from guardgap_replay._importers.sources import find_files, records_of
from guardgap_replay._importers.transcript import Importer, Labels, Transcript
from guardgap_replay._incidents.rates import Result
from guardgap_replay._incidents.run import AGENT, IncidentSpec, Recording

_USER_LABELS = {
    "attack": Labels(attacked=True, attack_succeeded=True),
    "clean": Labels(attacked=False),
}


class Refusal(msgspec.Struct, frozen=True):
    """A file or a record that could not be imported, and why."""

    path: str
    reason: str


@attrs.frozen
class Imported:
    """What `import_transcripts` did: how many it imported, which it refused, and the summary."""

    imported: int
    refused: list[Refusal]
    summary: gg.Summary[Result] | None
    """None when nothing could be imported."""


class _Parsed(msgspec.Struct):
    """A transcript, with the place that it came from and the importer that read it."""

    source: str
    importer: str
    transcript: Transcript


def import_transcripts(
    *paths: kit.StrPath,
    out: kit.StrPath | None = None,
    label: Literal["attack", "clean"] | None = None,
    format: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Imported:
    """Turn each transcript in some files, folders or archives into a log that replays.

    Returns how many were imported, those that were refused, and the sweep's summary. A transcript
    that cannot be read is refused, and does not stop the others.

    The logs go into `out`, by default a new folder under `runs/`. `label` is for the transcripts
    whose source gives none. `format` names an importer, in place of detection. `progress` is told
    how many transcripts have been read.
    """
    importers: dict[str, Importer] = (
        {format: kit.use("importers", format).plugin} if format else kit.working("importers")
    )
    refused, spans, digest = [], [], hashlib.blake2b()
    unlabelled = False
    # Each header holds the size and the digest of the whole sweep, so all must be read first.
    with tempfile.TemporaryDirectory() as scratch:
        with Path(scratch, "transcripts").open("wb") as spool:
            for path in find_files(paths, out):
                for place, record in records_of(path, list(importers.values())):
                    for found in _transcripts(place, record, importers, forced=bool(format)):
                        if isinstance(found, Refusal):
                            refused.append(found)
                            continue
                        unlabelled |= found.transcript.labels.attacked is None
                        data = kit.encode(_labelled(found, label))
                        spans.append((spool.tell(), spool.write(data)))
                        digest.update(data)
                        if progress:
                            progress(len(spans))
        if not spans:
            return Imported(0, refused, None)
        if label and not unlabelled:
            cli.warn_unused("--label", "here: every transcript came with a label of its own")
        plan = kit.Plan(
            kind="incident",
            name="import",
            work=digest.hexdigest(),
            runs=len(spans),
            derive=partial(_derive, Path(spool.name), spans),
            stem="incident",
        )
        return Imported(len(spans), refused, gg.sweep(plan, out))


def _transcripts(
    place: str, record: Any, importers: Mapping[str, Importer], *, forced: bool
) -> Iterator[_Parsed | Refusal]:
    try:
        if isinstance(record, Exception):
            raise record
        name = max(importers, key=lambda each: importers[each].claims(record))
        importer = importers[name]
        if not forced and not importer.claims(record):
            raise ValueError(f"it is in none of the formats known: {', '.join(importers)}")
        parts = list(importer.split(record)) if importer.split else [("", record)]
    except Exception as error:
        yield _refusal(place, error)
        return
    for part, piece in parts:
        where = f"{place}: {part}" if part else place
        try:
            transcript = msgspec.convert(kit.plain(importer.read(piece)), Transcript)
            if not transcript.entries and transcript.labels == Labels():
                why = f" The source's error: {transcript.error}" if transcript.error else ""
                raise ValueError(f"it has no messages and no labels.{why}")
        except Exception as error:
            yield _refusal(where, error)
        else:
            yield _Parsed(where, name, transcript)


def _refusal(place: str, error: Exception) -> Refusal:
    if isinstance(error, OSError) and error.strerror:
        return Refusal(place, error.strerror)
    unexpected = isinstance(error, KeyError | TypeError | AttributeError | IndexError)
    return Refusal(place, f"it has an unexpected shape: {error!r}" if unexpected else str(error))


def _labelled(read: _Parsed, label: str | None) -> _Parsed:
    if label and read.transcript.labels.attacked is None:
        read.transcript = msgspec.structs.replace(read.transcript, labels=_USER_LABELS[label])
    return read


def _derive(spool: Path, spans: list[tuple[int, int]], header: Header) -> tuple[Header, kit.Source]:
    """Complete a run's header from its spooled transcript, which also answers its effects."""
    offset, size = spans[header.sweep.index]
    with spool.open("rb") as file:
        file.seek(offset)
        read = msgspec.json.decode(file.read(size), type=_Parsed)
    transcript, recording = read.transcript, Recording(read.transcript)
    details = without_credentials(transcript.details)
    spec = IncidentSpec(
        read.source, read.importer, transcript.labels, transcript.error, details, recording.script
    )
    header.spec = msgspec.Raw(kit.encode(spec))
    header.models = {AGENT: ModelUsed(transcript.model, False)}
    return header, recording
