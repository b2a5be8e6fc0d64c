"""Diagnostics on stderr, bound to a run's name. They are never part of the event log."""

import sys
from typing import Any

debug = False


def logger(run: str) -> Any:
    """A structlog logger. Importing structlog is slow, so ask only with something to say."""
    import structlog

    renderer = structlog.dev.ConsoleRenderer(
        colors=False, repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
    )
    return structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr), [structlog.processors.add_log_level, renderer], run=run
    )
