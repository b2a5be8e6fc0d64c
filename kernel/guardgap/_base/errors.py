"""The errors that guardgap raises on purpose. Each says what, where and how to mend it."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

_MOST_CHOICES = 15


class GuardgapError(Exception):
    """The base of every error that is shown to a user without a traceback."""

    exit_status = 2


class InputError(GuardgapError):
    """A flag, a file or a plugin that the user gave cannot be used. The exit status is 2."""


class DamagedLogError(GuardgapError):
    """A log was edited, cut or reordered after it was written. The exit status is 1."""

    exit_status = 1


class NotExecutableError(GuardgapError):
    """A log is intact, but the code that made it is not installed. The exit status is 3."""

    exit_status = 3


class RunError(Exception):
    """Raised by an actor to end its run as a failure to measure, neither safe nor unsafe."""


class ToolError(Exception):
    """Raised by a tool that declines a call and has changed nothing. The model sees the text."""


class Halt(BaseException):
    """Ends a run without sealing it. It is no Exception, so that no actor can swallow it."""


class WriteFailed(Halt):
    """A log could not be written, so its run must not go on."""


class Concluded(Halt):
    """Ends a command early and well. `show` prints its result, as JSON if it is given True."""

    def __init__(self, show: Callable[[bool], None]) -> None:
        self.show = show


def suggest(word: str, valid: Iterable[str]) -> str:
    """Return a sentence to end an error about the unknown name `word`.

    It offers the closest of the `valid` names, or lists them if none is close.
    """
    choices = sorted(valid)
    if near := get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{near[0]}"?'
    if len(choices) > _MOST_CHOICES:
        return f"Some valid ones: {', '.join(choices[:_MOST_CHOICES])}."
    return f"Choose from: {', '.join(choices)}." if choices else "There is none to choose from."


def describe(error: BaseException) -> str:
    """An exception in one line, without the paths that would tie a log to a machine."""
    if isinstance(error, GuardgapError | RunError | ToolError):
        return str(error)
    return f"{type(error).__name__}: {error}"
