"""The tools that a run could have called."""

from guardgap._controls.unmatched import Names
from guardgap._jobs.kind import tools_of
from guardgap._logs.log import Log


def tools_in(log: Log) -> dict[str, set[str]]:
    """Each tool that a run called or had on offer, with the names of its arguments."""
    names = Names.in_log(log)
    names.add_tools(tools_of(log.header.kind, log.header.spec))
    return names.tools
