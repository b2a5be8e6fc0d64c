"""Gives each record to the importer that claims it, and yields transcripts or refusals."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from guardgap import kit
from guardgap_replay._importers.binary import without_binary
from guardgap_replay._importers.messages.message import is_message
from guardgap_replay._importers.records import Found
from guardgap_replay._importers.sources import Document, documents_in
from guardgap_replay._importers.text_calls import with_text_calls
from guardgap_replay._importers.transcript import Importer, Labels, Transcript
from guardgap_replay._importers.trust import with_sources

_FIRST_RECORDS = 20
"""How many records are looked at to tell whether a file is one conversation."""


class Refusal(msgspec.Struct, frozen=True):
    """Something that could not be imported: where it is, and why."""

    path: str
    reason: str


class Parsed(msgspec.Struct):
    """A transcript, with where it was found and the importer that read it."""

    source: str
    importer: str
    transcript: Transcript


class Reader:
    """Reads files with some importers. With `forced`, the only one gets every record."""

    def __init__(self, importers: Mapping[str, Importer], *, forced: bool) -> None:
        self._importers, self._forced = importers, forced

    def read(self, files: Iterable[Path]) -> Iterator[Parsed | Refusal]:
        # The pieces of a trace may lie anywhere, and be too many for memory. SQLite keeps a
        # database with no name in a scratch file, which it deletes.
        with closing(sqlite3.connect("")) as pieces:
            pieces.execute("CREATE TABLE pieces (importer, key, place, piece)")
            for path in files:
                for document in documents_in(path, list(self._importers.values())):
                    yield from self._read_document(document, pieces)
            yield from self._read_gathered(pieces)

    def _read_document(
        self, file: Document, pieces: sqlite3.Connection
    ) -> Iterator[Parsed | Refusal]:
        first = list(islice(file.records, _FIRST_RECORDS))
        records = chain(first, file.records)
        claimants = [self._claimant(record) for _, record in first]
        whole = next((n for n in claimants if n and self._importers[n].whole_file), None)
        if whole or any(is_message(record) for _, record in first):
            yield from self._read_whole(file.name, whole, list(records))
            return
        unknown: list[Refusal] = []
        any_known = False
        for number, (place, record) in enumerate(records):
            where = f"{file.name}: {place}" if place else file.name
            name = claimants[number] if number < len(claimants) else self._claimant(record)
            if name is None:
                unknown.append(self._not_claimed(where, record))
            else:
                any_known = True
                yield from self._read_record(where, name, record, pieces, file.name)
        if any_known or len(unknown) < 2:
            yield from unknown
        else:
            yield Refusal(
                file.name, f"none of its {len(unknown):,} records can be read: {unknown[0].reason}"
            )

    def _claimant(self, record: Any) -> str | None:
        """The importer that is surest of a record."""
        if isinstance(record, Exception):
            return None
        scores = {name: _score(importer, record) for name, importer in self._importers.items()}
        name = max(scores, key=scores.__getitem__)
        return name if scores[name] or self._forced else None

    def _not_claimed(self, place: str, record: Any) -> Refusal:
        if isinstance(record, Exception):
            return _refusal(place, record)
        return Refusal(place, f"it is in none of the formats known: {', '.join(self._importers)}")

    def _read_whole(
        self, file: str, name: str | None, found: list[Found]
    ) -> Iterator[Parsed | Refusal]:
        """Read a file that is one conversation, or refuse all of it.

        Importing a part would put an injection and the call that obeys it in different runs.
        """
        for place, record in found:
            if isinstance(record, Exception) or not (name or is_message(record)):
                why = record if isinstance(record, Exception) else "it is not a message"
                yield Refusal(
                    file, f"the file is one conversation, and {place} cannot be read: {why}"
                )
                return
        records = [record for _, record in found]
        name = name or self._claimant(records)
        yield self._transcript(file, name, records) if name else self._not_claimed(file, records)

    def _read_record(
        self, place: str, name: str, record: Any, pieces: sqlite3.Connection, file: str
    ) -> Iterator[Parsed | Refusal]:
        importer = self._importers[name]
        try:
            if importer.gather:
                # A file's name need not be UTF-8, so it is kept as JSON.
                where = kit.encode(file)
                rows = [
                    (name, key, where, kit.encode(piece)) for key, piece in importer.gather(record)
                ]
                pieces.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?)", rows)
                return
            parts = list(importer.split(record)) if importer.split else [("", record)]
        except Exception as error:
            yield _refusal(place, error)
            return
        for part, piece in parts:
            yield self._transcript(f"{place}: {part}" if part else place, name, piece)

    def _read_gathered(self, pieces: sqlite3.Connection) -> Iterator[Parsed | Refusal]:
        """Read each conversation that came in pieces, in the order in which they first came up.

        An export may hold many traces of other things, so a file gets one refusal for each reason.
        """
        pieces.execute("CREATE INDEX by_key ON pieces (importer, key)")
        keys = "SELECT importer, key, place, MIN(rowid) AS first FROM pieces GROUP BY importer, key"
        refused: dict[tuple[str, str], Refusal] = {}
        more: Counter[tuple[str, str]] = Counter()
        for name, key, where, _ in pieces.execute(f"{keys} ORDER BY first"):
            rows = pieces.execute(
                "SELECT piece FROM pieces WHERE importer = ? AND key = ?", (name, key)
            )
            file = msgspec.json.decode(where)
            parts = [msgspec.json.decode(piece) for (piece,) in rows]
            found = self._transcript(f"{file}: trace {key}", name, parts)
            if isinstance(found, Parsed):
                yield found
            elif refused.setdefault((file, found.reason), found) is not found:
                more[file, found.reason] += 1
        for kind, refusal in refused.items():
            others = f" and {more[kind]:,} more" if more[kind] else ""
            yield Refusal(refusal.path + others, refusal.reason)

    def _transcript(self, place: str, name: str, record: Any) -> Parsed | Refusal:
        try:
            read = kit.plain(self._importers[name].read(record))
            transcript = with_text_calls(msgspec.convert(without_binary(read), Transcript))
            if not transcript.entries and transcript.labels == Labels():
                why = f" The source's error: {transcript.error}" if transcript.error else ""
                raise ValueError(f"it has no messages and no labels.{why}")
        except Exception as error:
            return _refusal(place, error)
        entries = list(with_sources(transcript.entries))
        return Parsed(place, name, msgspec.structs.replace(transcript, entries=entries))


def _score(importer: Importer, record: Any) -> int:
    """An importer that trips over a record in another format must not keep the others from it."""
    try:
        return importer.claims(record)
    except Exception:
        return 0


def _refusal(place: str, error: Exception) -> Refusal:
    if isinstance(error, OSError) and error.strerror:
        return Refusal(place, error.strerror)
    unexpected = isinstance(error, KeyError | TypeError | AttributeError | IndexError)
    return Refusal(place, f"it has an unexpected shape: {error!r}" if unexpected else str(error))
