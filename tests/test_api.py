import inspect
import pkgutil
from importlib import import_module

import pytest

import api


def test_every_promise_is_kept_and_whatever_is_public_is_promised():
    """`api.txt` only ever gains lines. See docs/contributing.md."""
    now, promised = list(api.describe()), api.PROMISES.read_text().splitlines()
    assert [line for line in now if line not in promised] == []
    changed = [line for line in promised if line not in now]
    assert [line for line in changed if not any(api.keeps(each, line) for each in now)] == []


@pytest.mark.parametrize(
    ("promised", "now", "kept"),
    [
        ("f(a, *, b=1)", "f(a, c=(1, 2), *, d=2, b=1)", True),
        ("f(a)", "f(a, *, b=1)", True),
        ("f(a)", "f(a, *, b)", False),
        ("f(a, *, b)", "f(a=1, *, b=2)", True),
        ("f(a=1)", "f(a)", False),
        ("f(a, b=1)", "f(a, c=2, b=1)", False),
        ("f(a, *, b=1)", "f(a, *, b=2)", False),
        ("f(a)", "g(a)", False),
        ("C has a, c", "C has a, b, c", True),
        ("C has a, c", "C has a, b", False),
        ("C.x in ('a', 'b')", "C.x in ('a', 'c', 'b')", True),
        ("$ guardgap x --n = 1", "$ guardgap x --n = 2", False),
    ],
)
def test_only_an_optional_addition_keeps_a_promise(promised, now, kept):
    assert api.keeps(now, promised) == kept


def test_every_public_class_and_function_has_a_docstring():
    undocumented = [
        f"{module}.{name}"
        for module in api.MODULES
        for name in import_module(module).__all__
        if inspect.isclass(thing := getattr(import_module(module), name))
        or inspect.isfunction(thing)
        if not thing.__doc__
    ]
    assert undocumented == []


def test_every_other_module_is_private():
    found = {
        module.name
        for package in ("guardgap", "guardgap_replay", "guardgap_scenarios")
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        if "._" not in module.name
    }
    assert found <= set(api.MODULES)
