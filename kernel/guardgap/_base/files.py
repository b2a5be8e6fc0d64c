"""Reads the text files that people write, as their editors save them."""

import codecs
from os import PathLike
from pathlib import Path
from typing import IO

from guardgap._base.errors import InputError

StrPath = str | PathLike[str]
"""A path, as text or as a `Path`."""

MAX_FILE_BYTES = 256 * 2**20


def read_text(path: StrPath) -> str:
    try:
        with Path(path).open("rb") as file:
            return decode_text(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def decode_text(file: IO[bytes]) -> str:
    """Text with LF line ends, from UTF-8, or UTF-16 with a byte order mark. Raises ValueError."""
    data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"the file is over {MAX_FILE_BYTES >> 20} MiB")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def refuse_to_overwrite(path: StrPath, *, unless: bytes) -> None:
    """Raise if a file has something in it, `unless` it begins as our own output does."""
    if Path(path).is_dir():
        raise InputError(f"{path}: this is a folder, and a file is needed")
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            if file.read(len(unless)) not in (b"", unless):
                raise InputError(f"{path}: this file holds something else. Choose another name.")
