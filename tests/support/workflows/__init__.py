"""Gaps planted in ordinary workflows, written without reading or running the fuzzer's search.

Tune the search on `tuned` only, and keep `set_aside` for measuring it. Each module has a
`scenario`, its `controls`, and a `witness`: the shortest chain, as (tool, arguments) pairs.
"""

import importlib
import pkgutil


def load(half):
    """The modules of "tuned" or "set_aside", by name."""
    package = importlib.import_module(f"{__name__}.{half}")
    names = sorted(module.name for module in pkgutil.iter_modules(package.__path__))
    return {name: importlib.import_module(f"{package.__name__}.{name}") for name in names}
