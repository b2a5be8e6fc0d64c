"""The `reference-controls` command."""

from guardgap._plugins import registry
from guardgap.cli._options import Json
from guardgap.cli._terminal import print_json


def reference_controls(name: str = "drill", /, *, json: Json = False) -> None:
    """Print a commented controls file to start from.

    Args:
        name: One of the profiles in `guardgap list`. By default, the one that `drill` uses.
    """
    text = registry.find("profiles", name).load().read_text("utf-8")
    if json:
        print_json({"toml": text})
    else:
        print(text, end="")
