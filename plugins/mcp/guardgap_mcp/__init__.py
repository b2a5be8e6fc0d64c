"""MCP servers under guardgap: the `gateway` command, and `scenario` for fuzzing a server."""

from guardgap_mcp._scenario import scenario

__all__ = ["scenario"]
