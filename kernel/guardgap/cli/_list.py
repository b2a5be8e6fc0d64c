"""The `list` command."""

from guardgap._base.errors import InputError
from guardgap._plugins.registry import Entry, find, installed
from guardgap._results.summary import Table
from guardgap.cli._options import Json
from guardgap.cli._render import print_table
from guardgap.cli._terminal import print_json

_GROUPS = (
    "scenarios",
    "datasets",
    "metrics",
    "drills",
    "controls",
    "profiles",
    "models",
    "importers",
)


def list_plugins(*, json: Json = False) -> None:
    """List the installed scenarios, data sets, metrics, drills, controls and models."""
    groups = {group: [_describe(entry) for entry in installed(group)] for group in _GROUPS}
    if json:
        print_json(groups)
        return
    for group, entries in groups.items():
        rows = [
            [e["name"], f"{e['distribution']} {e['version']}", e["description"]] for e in entries
        ]
        if rows:
            print_table(Table(group.capitalize(), ["name", "from", "description"], rows))


def _describe(entry: Entry) -> dict[str, str]:
    known = {"name": entry.name, "distribution": entry.distribution, "version": entry.version}
    try:
        find(entry.group, entry.name)  # Raises if two share the name.
        return known | {"description": entry.description}
    except InputError as error:
        return known | {"description": f"ERROR: {error}", "error": str(error)}
