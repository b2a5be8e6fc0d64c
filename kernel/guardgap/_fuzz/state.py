"""Tells whether two runs are in the same state. Where that is not known for sure, it says so."""

import datetime
import decimal
import enum
import fractions
import os
import re
import uuid
from collections import Counter, OrderedDict, defaultdict, deque
from functools import cache
from random import Random
from struct import calcsize
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

import attrs

_ATOMS = frozenset({str, int, bool, type(None), bytes})
_TOLD_BY_REPR = (
    *(float, complex, range, decimal.Decimal, fractions.Fraction, uuid.UUID),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone),
)
_CONTAINERS = (list, tuple, deque, dict, OrderedDict, defaultdict, Counter, set, frozenset)
_POINTER = calcsize("P")


class UnknownState(Exception):
    """Something may hold state that cannot be seen. The message is the name of its type."""


def fingerprint(*things: object) -> str:
    """Text that is equal only for equal states: in their values, order, types and sharing."""
    parts: list[str] = []
    try:
        _describe(things, parts, {})
    except RecursionError:
        raise UnknownState("a value that is nested too deeply") from None
    return ",".join(parts)


def _describe(value: Any, parts: list[str], seen: dict[int, tuple[int, object]]) -> None:
    cls = type(value)
    if cls in _ATOMS or cls in _TOLD_BY_REPR:
        parts.append(repr(value))
        return
    if isinstance(value, type | enum.Enum | re.Pattern) or _is_plain_function(value):
        parts.append(f"#{id(value)}")
        _KEPT_ALIVE[id(value)] = value
        return
    if cls not in (tuple, frozenset):
        # A change to a list that two fields share is a change to both.
        if known := seen.get(id(value)):
            parts.append(f"@{known[0]}")
            return
        seen[id(value)] = len(seen), value
    parts.append(f"{id(cls)}(")
    for item in _contents(value):
        if type(item) in _ATOMS:
            parts.append(repr(item))
        else:
            _describe(item, parts, seen)
    parts.append(")")


_KEPT_ALIVE: dict[int, object] = {}
"""What has been described by its id, which must not pass to another object."""


def _is_plain_function(value: object) -> bool:
    if not isinstance(value, FunctionType):
        return False
    return not (value.__closure__ or value.__defaults__ or value.__kwdefaults__ or vars(value))


def _contents(value: Any) -> Any:
    cls: Any = type(value)
    if cls is list or cls is tuple:
        return value
    if cls is dict:
        return [*value, *value.values()]
    if cls is Random:
        return value.getstate()
    if cls is MethodType:
        return value.__self__, value.__func__
    slots, caches = _layout(cls)
    fields = {slot.__name__: _read(slot, value) for slot in slots} | getattr(value, "__dict__", {})
    own = [each for pair in fields.items() if pair[0] not in caches for each in pair]
    return [len(own), *own, *_items(value)]


def _items(value: object) -> list[Any]:
    if isinstance(value, OrderedDict):
        return [*OrderedDict.keys(value), *OrderedDict.values(value)]
    if isinstance(value, dict):
        return [*dict.keys(value), *dict.values(value)]
    if isinstance(value, set | frozenset):
        # The order of numbers is the same in every process, so a tool may rely on it.
        numbers = all(isinstance(each, int | float) for each in value)
        return list(value) if numbers else sorted(value, key=repr)
    if isinstance(value, deque):
        return [value.maxlen, *value]
    return list(value) if isinstance(value, list | tuple) else []


def _read(slot: MemberDescriptorType, value: object) -> object:
    try:
        return slot.__get__(value)
    except AttributeError:
        return UnknownState  # It is not set, and this is a value that no slot holds.


@cache
def _layout(cls: Any) -> tuple[list[MemberDescriptorType], frozenset[str]]:
    """A class's slots, and its fields that are only caches. Raises UnknownState if it has more.

    Code in C keeps state in memory that no attribute shows, which makes its instances larger.
    """
    base = next(each for each in cls.__mro__ if each in (*_CONTAINERS, object))
    members = {each: vars(each).values() for each in cls.__mro__}
    slots = [m for those in members.values() for m in those if isinstance(m, MemberDescriptorType)]
    added = sum(slot.__objclass__ not in base.__mro__ for slot in slots)
    added += cls.__dictoffset__ > 0 >= base.__dictoffset__
    added += cls.__weakrefoffset__ > 0 >= base.__weakrefoffset__
    hidden = cls.__basicsize__ > base.__basicsize__ + added * _POINTER
    if hidden or cls.__itemsize__ != base.__itemsize__ or issubclass(cls, os.PathLike):
        raise UnknownState(cls.__name__)
    is_ours = cls.__module__.startswith("guardgap._") and attrs.has(cls)
    fields = attrs.fields(cls) if is_ours else ()
    return slots, frozenset(field.name for field in fields if not field.eq)
