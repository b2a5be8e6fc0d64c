"""Turns errors into one line and an exit status, as guardgap's own commands do."""

from argparse import ArgumentParser
from collections.abc import Sequence

import guardgap as gg
from guardgap import cli

_EXIT_BAD_INPUT = 2


def run(parser: ArgumentParser, argv: Sequence[str] | None) -> int:
    """Parse `argv`, call the `command` that the parser sets, and return the exit status."""
    args = parser.parse_args(argv)
    try:
        return int(args.command(args) or 0)
    except (gg.GuardgapError, OSError) as error:
        cli.say(f"error: {error}", stderr=True)
        return getattr(error, "exit_status", _EXIT_BAD_INPUT)
