"""Says how to reach each server, and reads that from an `mcpServers` file."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import attrs
import jsonc
import msgspec

import guardgap as gg
from guardgap import kit

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?}")
_SECRET_NAME = re.compile(
    r"(^|[-_])(key|pat|pass|passwd|auth|cookie|dsn|webhook(_url)?|credentials?)$|[-_]pwd$", re.I
)
_INLINE_SECRET = re.compile(r"://[^/@\s:]*:([^/@\s]+)@|\b(?:Bearer|Basic) +([\w.~+/=-]+)")
_TOOL_FILTERS = ("disabledTools", "excludeTools", "includeTools")
_SHORTEST_SECRET = 8


@attrs.frozen(kw_only=True)
class Server:
    """A command to start, or a URL."""

    name: str
    command: Sequence[str] = ()
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    cwd: str | None = None
    url: str = attrs.field(default="", repr=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    uses_sse: bool = False
    """It has the HTTP transport of 2024, with a stream that is always open."""

    @classmethod
    def at(cls, url: str, name: str = "", headers: Mapping[str, str] | None = None) -> "Server":
        """Messages name it by its host, since the rest of a URL may hold a token."""
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise gg.InputError("a server's URL must begin with http:// or https://, and a host")
        name, uses_sse = name or str(parts.hostname), parts.path.rstrip("/").endswith("/sse")
        return cls(name=name, url=url, headers=headers or {}, uses_sse=uses_sse)

    def secrets(self) -> Iterator[tuple[str, str]]:
        """The name and the value of each credential that the server is given."""
        flags = [word.partition("=")[::2] for word in self.command if word.startswith("-")]
        flags += [(flag, value) for flag, value in pairwise(self.command) if flag.startswith("-")]
        variables = [*os.environ.items(), *self.env.items()]
        named = [*variables, *flags, *parse_qsl(urlsplit(self.url).query)]
        named += [(name, value.rpartition(" ")[2]) for name, value in self.headers.items()]
        found = [(name.lstrip("-"), value) for name, value in named if _is_secret(name)]
        for text in (self.url, *self.command, *(value for _, value in variables)):
            found += [("credential", each[1] or each[2]) for each in _INLINE_SECRET.finditer(text)]
        return (each for each in found if len(each[1]) >= _SHORTEST_SECRET)


def _is_secret(name: str) -> bool:
    return kit.names_a_credential(name) or _SECRET_NAME.search(name) is not None


class _Entry(msgspec.Struct, frozen=True):
    """One server in the file. Clients add keys of their own, which are passed over."""

    command: str = ""
    args: list[str] = []
    env: dict[str, str | int | float] | None = None
    cwd: str | None = None
    url: str = ""
    serverUrl: str = ""
    httpUrl: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    transport: str = ""
    disabled: bool = False
    enabled: bool = True


def read_servers(path: Path) -> list[Server]:
    """The servers of a client's configuration file, in its order. Editors allow comments there."""
    try:
        document = jsonc.loads(kit.read_text(path))
    except (ValueError, RecursionError) as error:
        raise gg.InputError(f"{path}: not valid JSON: {error}") from None
    listed = isinstance(document, dict) and (document.get("mcpServers") or document.get("servers"))
    if not isinstance(listed, dict):
        raise gg.InputError(f'{path}: expected {{"mcpServers": {{NAME: {{"command": ...}}}}}}')
    servers = []
    for name, given in listed.items():
        try:
            entry = msgspec.convert(given, _Entry)
            if entry.enabled and not entry.disabled:
                if key := next(filter(given.get, _TOOL_FILTERS), None):
                    raise gg.InputError(f'"{key}" would be ignored. Use deny_tools in its place.')
                servers.append(_server(name, entry))
        except (msgspec.ValidationError, gg.InputError) as error:
            raise gg.InputError(f'{path}: the server "{name}": {error}') from None
    if not servers:
        raise gg.InputError(f"{path}: every server is disabled")
    return servers


def _server(name: str, entry: _Entry) -> Server:
    url = entry.url or entry.serverUrl or entry.httpUrl
    if bool(url) == bool(entry.command):
        raise gg.InputError('it needs either a "command" or a "url"')
    if url:
        headers = {key: expanded(value) for key, value in entry.headers.items()}
        server = Server.at(expanded(url), name, headers)
        return attrs.evolve(
            server, uses_sse=server.uses_sse or "sse" in (entry.type, entry.transport)
        )
    command = [expanded(word) for word in (entry.command, *entry.args)]
    if "gateway" in command and any(word.startswith("--servers") for word in command):
        raise gg.InputError(
            "it is a gateway itself. Keep the guarded servers in a file of their own."
        )
    env = {key: expanded(str(value)) for key, value in (entry.env or {}).items()}
    return Server(name=name, command=command, env=env, cwd=entry.cwd and expanded(entry.cwd))


def expanded(text: str) -> str:
    """The text with each `${NAME}` or `${NAME:-default}` taken from the environment."""

    def value(found: re.Match[str]) -> str:
        if (known := os.environ.get(found[1], found[2])) is None:
            raise gg.InputError(f"the environment variable {found[1]} is not set")
        return str(known)

    if "${input:" in text:
        raise gg.InputError("only an editor can ask for ${input:...}. Use an environment variable.")
    return _VARIABLE.sub(value, text)
