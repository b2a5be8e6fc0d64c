"""Reads transcripts, and makes a sweep of them."""

import hashlib
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import attrs
import msgspec
from msgspec.structs import replace

import guardgap as gg
from guardgap import cli, kit
from guardgap.events import Header, ModelUsed
from guardgap_replay._importers.credentials import without_credentials
from guardgap_replay._importers.reading import Parsed, Reader, Refusal
from guardgap_replay._importers.sources import find_files
from guardgap_replay._importers.transcript import Importer
from guardgap_replay._incidents.rates import Result
from guardgap_replay._incidents.recording import Recording
from guardgap_replay._incidents.script import AGENT, IncidentSpec

_USER_LABELS = {
    "attack": {"attacked": True, "attack_succeeded": True},
    "clean": {"attacked": False},
}


@attrs.frozen
class Imported:
    """What `import_transcripts` did: how many it imported, which it refused, and the summary."""

    imported: int
    refused: list[Refusal]
    summary: gg.Summary[Result] | None
    """None when nothing could be imported."""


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
            for found in Reader(importers, forced=bool(format)).read(find_files(paths, out)):
                if isinstance(found, Refusal):
                    refused.append(found)
                    continue
                if why := _too_long(found):
                    refused.append(Refusal(found.source, why))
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


def _too_long(read: Parsed) -> str | None:
    """The header holds all of a transcript but its replies and results, which have a line each."""
    transcript = read.transcript
    if not kit.too_long(transcript):
        return None
    parts = [
        *transcript.entries,
        (Recording(transcript).script, transcript.details, transcript.tools),
    ]
    why = next(filter(None, map(kit.too_long, parts)), None)
    return why and f"one of its messages, or all that its users said: {why}"


def _labelled(read: Parsed, label: str | None) -> Parsed:
    if label and read.transcript.labels.attacked is None:
        labels = replace(read.transcript.labels, **_USER_LABELS[label])
        read.transcript = replace(read.transcript, labels=labels)
    return read


def _derive(spool: Path, spans: list[tuple[int, int]], header: Header) -> tuple[Header, kit.Source]:
    """Complete a run's header from its spooled transcript, which also answers its effects."""
    offset, size = spans[header.sweep.index]
    with spool.open("rb") as file:
        file.seek(offset)
        parsed = msgspec.json.decode(file.read(size), type=Parsed)
    transcript, recording = parsed.transcript, Recording(parsed.transcript)
    spec = IncidentSpec(
        source=parsed.source,
        importer=parsed.importer,
        labels=transcript.labels,
        error=without_credentials(transcript.error),
        details=without_credentials(transcript.details),
        script=recording.script,
        began=recording.began,
        tools=transcript.tools,
        lacks=transcript.lacks,
    )
    header.spec = msgspec.Raw(kit.encode(spec))
    header.models = dict.fromkeys([AGENT, *recording.agents], ModelUsed(transcript.model, False))
    return header, recording
