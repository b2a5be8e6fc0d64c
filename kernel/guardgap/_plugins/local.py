"""Loads an object that a user names as `my_file.py:name`. No log can make this happen."""

import importlib.util
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from guardgap._base.encoding import digest
from guardgap._base.errors import InputError, describe, suggest
from guardgap._base.files import StrPath

PREFIX = "_guardgap_file_"


_given: dict[str, Path] = {}


def names_a_file(text: str) -> bool:
    return text.endswith(".py") or text.rpartition(":")[0].endswith(".py")


def load_local(text: str) -> tuple[str, Any]:
    """Import the file in `my_file.py:name`, and return the name and the object that it names."""
    file, _, name = text.rpartition(":")
    if text.endswith(".py"):
        raise InputError(f"{text}: name the object in the file too, as in {text}:my_scenario")
    module = load_module(file)
    if not hasattr(module, name):
        public = (each for each in vars(module) if not each.startswith("_"))
        raise InputError(f'{file} has no "{name}". {suggest(name, public)}')
    remember(name, text)
    return name, getattr(module, name)


def remember(name: str, text: str) -> None:
    """Note that the plugin which logs call `name` was loaded from `my_file.py:object`."""
    _given[name] = Path(text)


def file_that_gave(name: str) -> Path | None:
    """The `my_file.py:object` from which this process last loaded a plugin of that name."""
    return _given.get(name)


def load_module(file: StrPath) -> ModuleType:
    """Import a user's Python file. It is run once, however often it is asked for."""
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    if Path(file).suffix != ".py":
        raise InputError(f"{file}: this must be a Python file, with a name that ends in .py")
    return _module(Path(file).resolve())


@cache
def _module(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"{PREFIX}{digest(bytes(path))[:8]}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # So that it can import its neighbours, as a script can.
    try:
        with redirect_stdout(sys.stderr):
            spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path.name} failed to load: {describe(error)}") from error
    return module


def load_function(text: str) -> Callable[..., Any]:
    """The function `module:function`, from the working directory too, or `file.py:function`."""
    module, colon, name = text.rpartition(":")
    if names_a_file(text):
        function = load_local(text)[1]
    elif not colon:
        raise InputError(f'"{text}": name a function as MODULE:FUNCTION')
    else:
        if str(Path.cwd()) not in sys.path:
            sys.path.insert(0, str(Path.cwd()))
        try:
            with redirect_stdout(sys.stderr):
                function = attrgetter(name)(importlib.import_module(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{text} failed to load: {describe(error)}") from error
    if not callable(function):
        raise InputError(f"{text} is not a function")
    return cast(Callable[..., Any], function)


def module_of(text: str) -> ModuleType:
    """The file or the module that `load_function` takes the function `text` from."""
    load_function(text)
    where = text.rpartition(":")[0]
    return load_module(where) if names_a_file(text) else sys.modules[where]
