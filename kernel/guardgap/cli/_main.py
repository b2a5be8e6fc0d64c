"""The shell around every command: finding it, and turning errors into one line and a status."""

import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from guardgap import _diagnostics, _registry
from guardgap._errors import GuardgapError, describe
from guardgap.cli._terminal import say

_HELP = "Test LLM agents and their safety controls before production does."
_EPILOGUE = (
    "Exit status: 0 fine, 1 a finding, 2 bad usage or input, 3 could not measure."
    " Add --debug to any command for tracebacks."
)


def main(argv: Sequence[str] | None = None) -> int:
    tokens = list(sys.argv[1:] if argv is None else argv)
    _diagnostics.debug = "--debug" in tokens
    tokens = [token for token in tokens if token != "--debug"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int | None = _app(tokens)(tokens, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        say("Interrupted. To go on with a sweep, repeat the command with its --out.", stderr=True)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if _diagnostics.debug:
            _diagnostics.logger().exception("the command failed")
        message, status = _explain(error)
        say(f"error: {message}", "red", stderr=True)
        return status


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, GuardgapError):
        return str(error), error.exit_status
    if isinstance(error, CycloptsError):
        return str(error), 2
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}", 2
    return f"{describe(error)} (add --debug for the traceback)", 3


def _app(tokens: Sequence[str]) -> App:
    """An app with only the command that was asked for, so that the others cost nothing."""
    app = App(
        name="guardgap",
        help=_HELP,
        help_epilogue=_EPILOGUE,
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    if tokens and _registry.matching("commands", tokens[0]):
        app.command(_registry.find("commands", tokens[0]).load(), name=tokens[0])
        return app
    for name, command in _registry.working("commands").items():
        app.command(command, name=name)
    return app


def _version() -> str:
    from importlib.metadata import version

    return version("guardgap")
