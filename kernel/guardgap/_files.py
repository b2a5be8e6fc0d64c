"""Reads the text files that people write, as their editors save them."""

import codecs
from pathlib import Path

from guardgap._errors import InputError
from guardgap._log import StrPath

MAX_FILE_BYTES = 256 * 2**20


def read_text(path: StrPath) -> str:
    """A file's text with LF line ends. It may be UTF-8, or UTF-16 with a byte order mark."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: the file is over {MAX_FILE_BYTES >> 20} MiB")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
