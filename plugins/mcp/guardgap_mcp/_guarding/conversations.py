"""Keeps one `Guard`, and so one log, for each conversation."""

import re
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attrs

import guardgap as gg
from guardgap import cli, kit
from guardgap_mcp._protocol import Json, part, warn

CONVERSATION = "guardgap/conversation"
USER = "guardgap/user"

_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_MOST_OPEN = 200


@attrs.frozen(kw_only=True)
class Rules:
    """What the command line says of every conversation."""

    controls: Sequence[dict[str, Any]]
    logs: Path
    watch_only: bool
    redact: Callable[[str], str] | None
    hide: Callable[[str], str]
    """Takes the credentials out of what a server says."""
    conversation: str | None
    """The name for requests that give none."""
    trusted: Sequence[str]
    approval_wait: float
    approval_expiry: float

    @property
    def remembering(self) -> list[str]:
        """The controls that cannot decide without a conversation's history."""
        kinds = dict.fromkeys(control["kind"] for control in self.controls)
        return [kind for kind in kinds if kit.ControlTraits.of(kind).remembers]

    def guard(self, log: Path, *, resume: bool = False) -> gg.Guard:
        return gg.Guard(
            self.controls,
            log,
            watch_only=self.watch_only,
            redact=self.redact,
            resume=resume,
            approver=lambda held: self._announce(held.id),
            approval_wait=self.approval_wait,
            approval_expiry=self.approval_expiry,
        )

    def _announce(self, request: str) -> None:
        """Tell the operator of a held call as soon as it begins to wait."""
        approve = cli.command_line("approvals", self.logs, "--approve", request)
        warn(f"a call waits for a person: {approve}")

    def check(self) -> None:
        """Fail now, and not at the first call, if a guard cannot work or cannot write."""
        try:
            self.logs.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=".check-", dir=self.logs) as folder:
                self.guard(Path(folder, "check.jsonl")).close()
        except OSError as error:
            raise gg.InputError(f"{self.logs}: no log can be written here: {error}") from None


class Conversation:
    """One history. Its log is begun when there is first something to record."""

    def __init__(self, rules: Rules, name: str | None = None) -> None:
        self.users = 0
        """The requests and the unfinished calls that need it to stay open."""
        self.calls = 0
        self._rules, self._name = rules, name
        self._guard: gg.Guard | None = None
        self._heard: set[bytes] = set()
        self._offered: object = None

    @property
    def guard(self) -> gg.Guard:
        if self._guard is None:
            log = self._rules.logs / f"{_file_stem(self._name)}.jsonl"
            self._guard = self._rules.guard(log, resume=self._name is not None)
        return self._guard

    def hear(self, params: Json | None) -> None:
        """Tell the gates of the user's words in `_meta`, unless they have heard those before."""
        said = part(params, "_meta").get(USER, [])
        texts = [said] if isinstance(said, str) else said
        if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
            raise gg.InputError(f'"{USER}" in _meta must be a text, or a list of texts')
        for text in texts:
            if (key := _digest(text)) not in self._heard:
                self.guard.user(text)
                self._heard.add(key)

    def offer(self, tools: dict[str, Json]) -> None:
        """Log the tools. A changed list is a new dict, so the same one is passed over at once."""
        if tools is not self._offered:
            for name, tool in tools.items():
                self.guard.offer(
                    name, str(tool.get("description") or ""), part(tool, "inputSchema")
                )
            self._offered = tools

    def close(self) -> None:
        if self._guard:
            with suppress(OSError):  # An unsealed log is still read as far as it goes.
                self._guard.close()


class NamedConversations:
    """Those that clients have named.

    One that is closed goes on from its log when it is next used.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._open: dict[str, Conversation] = {}

    def get(self, name: object) -> Conversation:
        if not (isinstance(name, str) and name):
            raise gg.InputError(f'"{CONVERSATION}" in _meta must be a text')
        found = self._open.pop(name, None) or Conversation(self._rules, name)
        if len(self._open) >= _MOST_OPEN:
            longest_idle = next((n for n, each in self._open.items() if not each.users), None)
            if longest_idle is not None:
                self._open.pop(longest_idle).close()
        self._open[name] = found
        return found

    def close(self) -> None:
        for conversation in self._open.values():
            conversation.close()


def _file_stem(name: str | None) -> str:
    """No name leaves the folder, and no two share a file, even where file names ignore case."""
    if name is None:
        return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"
    if _PLAIN_NAME.fullmatch(name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:40]}+{_digest(name).hex()[:16]}"


def _digest(text: str) -> bytes:
    return sha256(text.encode(errors="surrogatepass")).digest()
