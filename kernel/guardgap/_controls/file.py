"""Reads a controls file: TOML with a list of `[[control]]` tables, each with a `kind`."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

from guardgap._base import diagnostics
from guardgap._base.errors import InputError, suggest
from guardgap._base.files import StrPath, read_text
from guardgap._controls.unmatched import NO_TOOL, Names, unmatched
from guardgap._engine.controls import check_on_load
from guardgap._plugins import registry
from guardgap._plugins.settings import build, settings_of
from guardgap.events import ControlUsed

Controls = StrPath | Sequence[Mapping[str, Any]] | None
"""A controls file, the tables that one would hold, or None for no controls."""


def load_controls(controls: Controls, tools: Collection[str] = ()) -> list[ControlUsed]:
    """Check a controls file or its tables, and return each control with its defaults filled in.

    Raises InputError for a control that cannot be used. A sweep's summary reports every name in
    them that matches nothing. To hear of a misspelt tool before any run is paid for, give `tools`.
    """
    if isinstance(controls, str | PathLike):
        tables, where = _tables(controls), f"{controls}: "
    else:
        tables, where = controls or (), ""
    loaded = [_control(table, f"{where}control {n}") for n, table in enumerate(tables, 1)]
    for each in unmatched(loaded if tools else [], Names({tool: set() for tool in tools})):
        if each.what == NO_TOOL and each.looks_like_a_slip:
            diagnostics.logger().warning(f"{where}{each}")
    return loaded


def _tables(path: StrPath) -> Sequence[Mapping[str, Any]]:
    try:
        document = tomllib.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: values are nested too deeply") from None
    tables = []
    for key, value in document.items():
        if key.lower() != "control":
            raise InputError(f'{path}: unknown key "{key}". Begin each control with [[control]].')
        if not isinstance(value, list):
            raise InputError(f"{path}: begin each control with [[control]], in double brackets")
        tables += value
    return tables


def _control(table: object, where: str) -> ControlUsed:
    if not isinstance(table, Mapping):
        raise InputError(f"{where} is not a table")
    kinds = [value for key, value in table.items() if key.lower() == "kind"]
    if len(kinds) != 1 or not isinstance(kinds[0], str):
        raise InputError(f'{where} needs one kind, such as kind = "deny_tools"')
    kind = kinds[0].strip()
    if not registry.matching("controls", kind):
        hint = suggest(kind, (entry.name for entry in registry.installed("controls")))
        raise InputError(f'{where} has the unknown kind "{kind}". {hint}')
    entry = registry.find("controls", kind)
    settings = {key: value for key, value in table.items() if key.lower() != "kind"}
    control = build(entry.load(), settings, f"{where} ({entry.name})")
    try:
        check_on_load(control)
    except InputError as error:
        raise InputError(f"{where} ({entry.name}): {error}") from error
    return ControlUsed(registry.record_of(entry).name, settings_of(control))
