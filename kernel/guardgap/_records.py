"""Reads a file of JSON records, saved as JSON Lines or as one document."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from guardgap._encoding import parse_json
from guardgap._errors import InputError
from guardgap._files import read_text
from guardgap._log import StrPath


def read_records(path: StrPath, under: Sequence[str] = ()) -> Iterator[tuple[str, Any]]:
    """Each record, with its place for an error message, such as "traces.jsonl: line 3".

    One document may be an array, an object with the array under a key in `under`, or one record.
    """
    text = read_text(path)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) > 1 and (_is_record(lines[0][1]) or all(map(_looks_whole, lines[:2]))):
        for number, line in lines:
            yield f"{path}: line {number}", _parse(line, path, number)
    elif lines:
        document = _parse(text, path, None)
        if isinstance(document, dict):
            document = next((document[key] for key in under if key in document), document)
        if isinstance(document, list):
            for number, record in enumerate(document, 1):
                yield f"{path}: item {number}", record
        else:
            yield f"{path}: line {lines[0][0]}", document


def _is_record(line: str) -> bool:
    try:
        parse_json(line)
    except ValueError:
        return False
    return True


def _looks_whole(numbered: tuple[int, str]) -> bool:
    """Tells JSON Lines whose first line is broken from a document spread over lines."""
    return numbered[1].startswith('{"')


def _parse(text: str, path: StrPath, line: int | None) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        place = f"line {line or error.lineno}, column {error.colno}"
        raise InputError(f"{path}: {place}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise InputError(f"{path}: {f'line {line}: ' if line else ''}{error}") from None
