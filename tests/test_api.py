import pkgutil
from importlib import import_module
from pathlib import Path

import api


def test_the_public_names_signatures_and_flags_are_those_that_were_promised():
    """A released line may gain an optional parameter or an attribute. See docs/contributing.md."""
    assert list(api.describe()) == Path(__file__).with_name("api.txt").read_text().splitlines()


def test_every_other_module_is_private():
    found = {
        module.name
        for package in ("guardgap", "guardgap_replay", "guardgap_scenarios")
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        if "._" not in module.name
    }
    assert found <= set(api.MODULES)
