"""Finds the JSON records in files, folders and archives. Nothing is unpacked to disk."""

import io
import lzma
import sys
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import guardgap as gg
from guardgap import kit
from guardgap_replay._importers.transcript import Importer

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

MAX_MEMBER_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 16 * 2**30

Found = tuple[str, Any]
"""A place, and the record that is there or the exception that says why there is none."""

UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    tarfile.TarError,
    lzma.LZMAError,
    zlib.error,
    zipfile.BadZipFile,
    ZstdError,
)
_TAR = (".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")
_ZIP_MAGIC = b"PK\x03\x04"


def find_files(paths: Iterable[kit.StrPath], out: kit.StrPath | None) -> list[Path]:
    """The given files, and those below the given folders that are not hidden or in `out`."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise gg.InputError(f"{path}: no such file or folder")
        below = (p for p in sorted(path.rglob("*")) if not p.is_dir() and not _hidden(p, path))
        for file in below if path.is_dir() else [path]:
            if out is None or file == path or file.resolve().parent != Path(out).resolve():
                found.setdefault(file.resolve(), file)
    return list(found.values())


def _hidden(path: Path, within: Path = Path()) -> bool:
    return any(
        part.startswith(".") or part == "__MACOSX" for part in path.relative_to(within).parts
    )


def records_of(path: Path, importers: Sequence[Importer]) -> Iterator[Found]:
    """Yield each record in a file or an archive. What cannot be read comes as an exception."""
    try:
        with path.open("rb") as file:
            if path.name.lower().endswith(_TAR):
                yield from _in_tar(str(path), file, importers)
            else:
                yield from _in_file(str(path), file, importers, nested=False)
    except UNREADABLE as error:
        yield str(path), error


def _in_tar(name: str, file: IO[bytes], importers: Sequence[Importer]) -> Iterator[Found]:
    unpacked = 0
    with tarfile.open(fileobj=file, mode="r|*") as archive:
        for member in archive:
            _check_unpacked(unpacked := unpacked + member.size)
            place = f"{name}/{member.name.removeprefix('./')}"
            if member.isdir() or _hidden(Path(member.name.lstrip("/"))):
                continue
            if not member.isfile() or member.size > MAX_MEMBER_BYTES:
                yield place, ValueError(_TOO_BIG if member.isfile() else "it is a link or a device")
            elif content := archive.extractfile(member):
                yield from _in_file(place, io.BytesIO(content.read()), importers, nested=True)


_TOO_BIG = f"the file is over {MAX_MEMBER_BYTES >> 20} MiB"


def _check_unpacked(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(f"the archive unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")


def read_member(archive: Any, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
        raise ValueError(_TOO_BIG)
    data: bytes = archive.read(name)
    return data


def _in_file(
    name: str, file: IO[bytes], importers: Sequence[Importer], *, nested: bool
) -> Iterator[Found]:
    try:
        start = file.read(len(_ZIP_MAGIC))
        file.seek(0)
        if start == _ZIP_MAGIC:
            yield from _in_zip(name, file, importers, nested=nested)
        else:
            yield from _in_text(name, kit.decode_text(file))
    except UNREADABLE as error:
        yield name, error


def _in_zip(
    name: str, file: IO[bytes], importers: Sequence[Importer], *, nested: bool
) -> Iterator[Found]:
    with zipfile.ZipFile(file) as archive:
        _check_unpacked(sum(member.file_size for member in archive.infolist()))
        for importer in importers:
            if importer.unpack and (parts := importer.unpack(archive)) is not None:
                yield from ((f"{name}: {part}", record) for part, record in parts)
                return
        if nested:
            raise ValueError("it is an archive inside an archive")
        for member in archive.infolist():
            if not member.is_dir() and not _hidden(Path(member.filename.lstrip("/"))):
                place = f"{name}/{member.filename}"
                try:
                    content = io.BytesIO(read_member(archive, member.filename))
                except UNREADABLE as error:
                    yield place, error
                else:
                    yield from _in_file(place, content, importers, nested=True)


def _in_text(name: str, text: str) -> Iterator[Found]:
    """Yield a text's records. If each is a single message, together they are one conversation."""
    if not text.strip():
        raise ValueError("the file is empty")
    if text.lstrip()[0] not in "[{":
        raise ValueError("it is not JSON")
    if text.startswith('{"type":"header","seq":0'):
        raise ValueError("it is a guardgap log already")
    records = list(kit.split_records(text))
    if not records:
        raise ValueError("it is an empty list")
    others = [(place, record) for place, record in records if not _is_message(record)]
    if not others:
        yield name, [record for _, record in records]
    elif len(others) < len(records):
        # Importing the parts would put an injection and the call that obeys it in different runs.
        place, record = others[0]
        why = record if isinstance(record, ValueError) else "it is not a message"
        raise ValueError(f"the file is one conversation, and {place} cannot be read: {why}")
    else:
        alone = len(records) == 1 and not isinstance(records[0][1], ValueError)
        yield from ((name if alone else f"{name}: {place}", record) for place, record in records)


def _is_message(record: object) -> bool:
    return isinstance(record, dict) and "role" in record and "messages" not in record
