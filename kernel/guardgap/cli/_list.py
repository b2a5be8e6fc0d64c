"""The `list` command."""

from guardgap._plugins.listing import print_listing
from guardgap.cli._options import Json


def list_plugins(*, json: Json = False) -> None:
    """List the installed scenarios, data sets, metrics, drills, controls and models."""
    print_listing(as_json=json)
