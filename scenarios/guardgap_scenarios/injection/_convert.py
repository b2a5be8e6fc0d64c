"""Turns the records that someone wrote into structs, or says which field is wrong."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec

import guardgap as gg
from guardgap import kit

S = TypeVar("S", bound=msgspec.Struct)

_TYPO_SIMILARITY = 0.9


def read_records(path: kit.StrPath, under: str) -> Iterator[tuple[str, Any]]:
    """Each record, with its place for an error message, such as "traces.jsonl: line 3"."""
    for place, record in kit.split_records(kit.read_text(path), [under]):
        if isinstance(record, ValueError):
            raise gg.InputError(f"{path}: {place}: {record}")
        yield f"{path}: {place}", record


def convert(record: Any, struct: type[S], place: str, keywords: Collection[str]) -> S:
    """Convert a record to `struct`, or raise an `InputError` that names `place` and the field.

    Field names, and the values of the fields in `keywords`, may be in any letter case. Other keys
    are ignored, unless one is so near a missing field's name that it must be a typo.
    """
    if isinstance(record, struct):
        record = msgspec.to_builtins(record)
    if isinstance(record, dict):
        record = _normalise_record(record, keywords)
        absent = [name for name in struct.__struct_fields__ if name not in record]
        for key in record.keys() - set(struct.__struct_fields__):
            if near := get_close_matches(key, absent, n=1, cutoff=_TYPO_SIMILARITY):
                raise gg.InputError(f'{place}: unknown field "{key}". Did you mean "{near[0]}"?')
    try:
        return msgspec.convert(record, struct, strict=False)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        where = f'field "{field.rstrip("`")}": ' if field else ""
        raise gg.InputError(f"{place}: {where}{problem}") from None


def _normalise_record(record: dict[str, Any], keywords: Collection[str]) -> dict[str, Any]:
    tidy = {}
    for key, value in record.items():
        name = snake_case(key)
        if name in keywords and isinstance(value, dict):
            value = _normalise_record(value, keywords)
        elif name in keywords:
            value = list(map(snake_case, value)) if isinstance(value, list) else snake_case(value)
        if name not in tidy or name == key:
            tidy[name] = value
    return tidy


def snake_case(word: Any) -> Any:
    if not isinstance(word, str):
        return word
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", word.strip()).lower()
