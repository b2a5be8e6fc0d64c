"""What a command is made of.

A command is a function in the `guardgap.commands` group. Cyclopts reads its flags from its
signature and its help from its docstring, and it returns the exit status.
"""

from guardgap.cli._options import (
    FolderOptions,
    Json,
    ModelOptions,
    PoliciesFile,
    Share,
    SweepOptions,
    Words,
)
from guardgap.cli._output import Output
from guardgap.cli._render import print_check, print_summary, print_table
from guardgap.cli._terminal import command_line, print_json, progress, say, warn_unused

__all__ = [
    "FolderOptions",
    "Json",
    "ModelOptions",
    "Output",
    "PoliciesFile",
    "Share",
    "SweepOptions",
    "Words",
    "command_line",
    "print_check",
    "print_json",
    "print_summary",
    "print_table",
    "progress",
    "say",
    "warn_unused",
]
