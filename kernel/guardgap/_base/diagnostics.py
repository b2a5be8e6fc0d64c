"""Diagnostics on stderr, bound to a run's name. They are never part of the event log."""

import sys
from typing import Any

debug = False


def logger(**bound: str) -> Any:
    """A structlog logger. Importing structlog is slow, so ask only with something to say."""
    import structlog

    from guardgap._base.text import printable

    renderer = structlog.dev.ConsoleRenderer(
        colors=False, repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
    )
    processors: list[Any] = [
        structlog.processors.add_log_level,
        renderer,
        lambda _, __, line: printable(line),
    ]
    return structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors).bind(**bound)
