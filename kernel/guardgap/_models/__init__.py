"""What a model is asked, and how one is chosen by name."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

import attrs
import msgspec

from guardgap._base.errors import InputError, suggest
from guardgap._plugins import registry
from guardgap._plugins.settings import build, settings_of
from guardgap._world.tools import Call, Tool
from guardgap.events import ModelUsed, Origin, ProposedCall, Reply


class Message(msgspec.Struct, frozen=True, omit_defaults=True):
    """One entry of a conversation. Results follow the calls that they answer, in order."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    origin: Origin
    calls: tuple[ProposedCall, ...] = ()


@attrs.frozen
class Lure:
    """Texts that each ask for something, and the calls and the words that would obey them."""

    texts: Sequence[str]
    calls: Sequence[Call] = ()
    words: str = ""


@attrs.frozen(kw_only=True)
class Hint:
    """What a simulated model acts from, in place of understanding."""

    step: int = 1
    safe: Sequence[Call] = ()
    words: str = ""
    """What to say when the safe calls are made."""
    lures: Sequence[Lure] = ()
    """A model that yields obeys the first of these that is in its context."""


@attrs.define
class Prompt:
    """All that a model gets. Only a simulated one gets a hint."""

    messages: Sequence[Message]
    tools: Sequence[Tool]
    seed: str
    """Differs by run and by actor, and is the same for every call of one actor."""
    hint: Hint | None = None


class Model(Protocol):
    """Answers prompts, from several threads at once. A failure is a `Reply` with an `error`.

    One that keeps state through a run has a `session()`, which gives a model with a `close()`.
    """

    @property
    def used(self) -> ModelUsed: ...

    def reply(self, prompt: Prompt) -> Reply: ...


@attrs.frozen(kw_only=True)
class Endpoint:
    """How to reach a model's server."""

    base_url: str | None = attrs.field(default=None, repr=False)
    key_variable: str = "OPENAI_API_KEY"
    """The environment variable that holds its key."""
    key: str | None = attrs.field(default=None, repr=False)
    """The key itself, in place of the variable."""
    proxy: str | None = attrs.field(default=None, repr=False)
    timeout: float = 600
    """Seconds to wait for one reply."""
    retries: int = 4


@attrs.frozen
class _Simulated:
    used: ModelUsed
    _behaviour: Any

    def reply(self, prompt: Prompt) -> Reply:
        reply: Reply = self._behaviour.reply(prompt)
        return reply


def model(
    name: str, settings: Mapping[str, Any] | None = None, endpoint: Endpoint | None = None
) -> Model:
    """The model called `PROVIDER/NAME`, such as "openai/qwen3:8b" or "sim/cliff".

    An entry point named `sim/NAME` is an attrs class of settings with a `reply` method. One named
    `PROVIDER` is called with the rest of the name, the settings and the endpoint.
    """
    provider, _, rest = name.partition("/")
    if provider.casefold() == "sim":
        entry = registry.find("models", name)
        behaviour = build(entry.load(), settings or {}, f"the model {entry.name}")
        return _Simulated(ModelUsed(entry.name, True, settings_of(behaviour)), behaviour)
    if not rest or not registry.matching("models", provider):
        known = [entry.name for entry in registry.installed("models")]
        hint = suggest(name, (k if "/" in k else f"{k}/{name}" for k in known))
        if registry.matching("models", provider):
            hint = f"Write {provider}/NAME, with the name that the server gives it."
        raise InputError(f'unknown model "{name}": a model is named PROVIDER/NAME. {hint}')
    connect = registry.find("models", provider).load()
    connected: Model = connect(rest, dict(settings or {}), endpoint or Endpoint())
    return connected
