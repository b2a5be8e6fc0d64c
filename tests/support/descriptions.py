"""The text of each built-in package's `plugins.toml`. Run this file to write them anew."""

from collections import defaultdict
from importlib import import_module
from pathlib import Path

import tomli_w

import guardgap as gg
from guardgap._plugins.listing import DESCRIPTIONS, GROUPS

HEADING = (
    "# For `guardgap list`. Written by tests/support/descriptions.py from the plugins themselves.\n"
)


def wanted():
    packages = defaultdict(lambda: defaultdict(dict))
    for entry in (each for group in GROUPS for each in gg.installed(group)):
        if entry.distribution == "guardgap":
            packages[entry._package][entry.group][entry.name] = entry.description
    return {
        Path(import_module(name).__file__).with_name(DESCRIPTIONS): HEADING + tomli_w.dumps(groups)
        for name, groups in packages.items()
    }


if __name__ == "__main__":
    for path, text in wanted().items():
        path.write_text(text, "utf-8")
