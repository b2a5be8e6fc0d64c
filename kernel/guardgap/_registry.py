"""Finds plugins through entry points, and loads each only when it is used."""

import inspect
from functools import cache
from pathlib import Path
from typing import Any

import attrs
import entrypoints

from guardgap._errors import InputError, describe, suggest
from guardgap.events import PluginUsed


@attrs.frozen
class Entry:
    """One installed scenario, metric, control, model or other plugin."""

    group: str
    name: str
    distribution: str
    version: str
    _point: Any = attrs.field(repr=False, eq=False)

    def load(self) -> Any:
        return _load(self)

    @property
    def description(self) -> str:
        plugin = self.load()
        if isinstance(plugin, Path):
            return plugin.read_text("utf-8").partition("\n")[0].lstrip("# ")
        text = getattr(plugin, "description", None)
        return (text if isinstance(text, str) else inspect.getdoc(plugin) or "").partition("\n")[0]

    def used(self) -> PluginUsed:
        """The record of this plugin in a log's header."""
        revision = revision_of(self.load())
        shared = len(matching(self.group, self.name)) > 1
        name = f"{self.distribution}:{self.name}" if shared else self.name
        return PluginUsed(self.group, name, self.distribution, self.version, revision)


def revision_of(plugin: object) -> int:
    return int(getattr(plugin, "revision", 1))


@cache
def _load(entry: Entry) -> Any:
    try:
        return entry._point.load()
    except Exception as error:
        raise InputError(
            f'the {entry.group[:-1]} "{entry.name}" of {entry.distribution} {entry.version}'
            f" failed to load: {describe(error)}"
        ) from error


@cache
def installed(group: str) -> tuple[Entry, ...]:
    """The plugins in a group such as "scenarios", by name, without loading them."""
    entries = (
        Entry(group, point.name, point.distro.name.replace("_", "-"), point.distro.version, point)
        for point in entrypoints.get_group_all(f"guardgap.{group}")
    )
    return tuple(sorted(entries, key=lambda entry: (entry.name, entry.distribution)))


@cache
def matching(group: str, name: str) -> tuple[Entry, ...]:
    """The plugins that answer to `name` or `distribution:name`, in any letter case."""
    distribution, _, bare = name.casefold().rpartition(":")
    return tuple(
        entry
        for entry in installed(group)
        if entry.name.casefold() == bare
        and distribution.replace("_", "-") in ("", entry.distribution.casefold())
    )


def find(group: str, name: str) -> Entry:
    """The one plugin of that name."""
    found = matching(group, name)
    if not found:
        hint = suggest(name, (entry.name for entry in installed(group)))
        raise InputError(f'unknown {group[:-1]} "{name}". {hint}')
    if len(found) > 1:
        both = " or ".join(f"{entry.distribution}:{entry.name}" for entry in found)
        raise InputError(f'more than one {group[:-1]} is named "{name}". Choose {both}.')
    return found[0]
