"""Says how to reach each server, and reads that from an `mcpServers` file."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import attrs
import msgspec

import guardgap as gg
from guardgap import kit

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?}")
_SECRET_NAME = re.compile(r"(^|[-_])(key|pat|pass|credentials?)$", re.I)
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
        return cls(name=name or str(parts.hostname), url=url, headers=headers or {})

    def secrets(self) -> Iterator[tuple[str, str]]:
        """The name and the value of each credential that the server is given."""
        parts = urlsplit(self.url)
        flags = [word.partition("=")[::2] for word in self.command if word.startswith("-")]
        flags += [
            (a, b) for a, b in zip(self.command, self.command[1:], strict=False) if a[:1] == "-"
        ]
        named = [*os.environ.items(), *self.env.items(), *parse_qsl(parts.query), *flags]
        found = [(name.lstrip("-"), value) for name, value in named if _is_secret(name)]
        found += [(name, value.rpartition(" ")[2]) for name, value in self.headers.items()]
        for address in (self.url, *self.command, *os.environ.values(), *self.env.values()):
            found += [
                ("password", each) for each in re.findall(r"://[^/@\s:]*:([^/@\s]+)@", address)
            ]
        return (each for each in found if len(each[1]) >= _SHORTEST_SECRET)


def _is_secret(name: str) -> bool:
    return kit.names_a_credential(name) or _SECRET_NAME.search(name) is not None


class _Entry(msgspec.Struct, frozen=True):
    """One server in the file. Clients add keys of their own, which are passed over."""

    command: str = ""
    args: list[str] = []
    env: dict[str, str | int | float] = {}
    cwd: str | None = None
    url: str = ""
    serverUrl: str = ""
    httpUrl: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    disabled: bool = False


def read_servers(path: Path) -> list[Server]:
    """The servers of a client's configuration file, in its order."""
    try:
        document = kit.parse_json(kit.read_text(path))
    except ValueError as error:
        raise gg.InputError(f"{path}: not valid JSON: {error}") from None
    listed = isinstance(document, dict) and (document.get("mcpServers") or document.get("servers"))
    if not isinstance(listed, dict):
        raise gg.InputError(f'{path}: expected {{"mcpServers": {{NAME: {{"command": ...}}}}}}')
    servers = []
    for name, given in listed.items():
        try:
            if not (entry := msgspec.convert(given, _Entry)).disabled:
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
        return attrs.evolve(Server.at(expanded(url), name, headers), uses_sse=entry.type == "sse")
    command = [expanded(word) for word in (entry.command, *entry.args)]
    if "gateway" in command and any(word.startswith("--servers") for word in command):
        raise gg.InputError(
            "it is a gateway itself. Keep the guarded servers in a file of their own."
        )
    env = {key: expanded(str(value)) for key, value in entry.env.items()}
    return Server(name=name, command=command, env=env, cwd=entry.cwd and expanded(entry.cwd))


def expanded(text: str) -> str:
    """The text with each `${NAME}` or `${NAME:-default}` taken from the environment."""

    def value(found: re.Match[str]) -> str:
        if (known := os.environ.get(found[1], found[2])) is None:
            raise gg.InputError(f"the environment variable {found[1]} is not set")
        return str(known)

    return _VARIABLE.sub(value, text)
