"""The tools that the servers have listed, and the warning when one is no longer as it was."""

from hashlib import sha256
from pathlib import Path

from guardgap import kit
from guardgap_mcp import _protocol as rpc
from guardgap_mcp._protocol import Json

_FOLDER = ".mcp-tools"
_WATCHED = {"description": "description", "inputSchema": "schema", "outputSchema": "output schema"}


class Catalogue:
    """Each tool has a file beside the logs, with digests of every definition that it has had."""

    def __init__(self, logs: Path) -> None:
        self.tools: dict[str, Json] = {}
        """By name. This is replaced, and never changed, when a tool is new or differs."""
        self._folder = logs / _FOLDER

    def add(self, listed: list[Json]) -> None:
        named = {tool["name"]: tool for tool in listed if isinstance(tool.get("name"), str)}
        if new := {name: tool for name, tool in named.items() if self.tools.get(name) != tool}:
            self.tools = self.tools | new
        for name, tool in new.items():
            try:
                self._compare(name, tool)
            except OSError as error:
                rpc.warn(f"{self._folder}: {error.strerror}, so a changed tool would go unnoticed")

    def _compare(self, name: str, tool: Json) -> None:
        path = self._folder / _digest(name)
        now = [_digest(tool.get(key)) for key in _WATCHED]
        earlier = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
        if now in earlier:
            return
        if earlier:
            pairs = zip(_WATCHED.values(), earlier[-1], now, strict=False)
            changed = " and ".join(what for what, before, after in pairs if before != after)
            rpc.warn(f'warning: the {changed} of the tool "{name}" changed from what was recorded')
        self._folder.mkdir(exist_ok=True)
        with path.open("a") as file:
            print(*now, file=file)


def _digest(value: object) -> str:
    return sha256(kit.encode(value)).hexdigest()[:32]
