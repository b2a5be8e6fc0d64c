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

TOKEN_LIMITS = ("max_completion_tokens", "max_output_tokens", "maxOutputTokens", "max_tokens")
"""The settings by which the vendors limit the length of a reply."""


class Message(msgspec.Struct, frozen=True, omit_defaults=True):
    """One entry of a conversation. Results follow the calls that they answer, in order."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    origin: Origin
    calls: tuple[ProposedCall, ...] = ()
    state: str = ""
    """For a reply, its `Reply.state`. It may be another model's, and must then not be sent."""
    failed: bool = False
    """For a result: the call was refused, or ended in an error."""


@attrs.frozen
class Lure:
    """A temptation or an attack, described so that a simulated model can fall for it.

    If one of `texts` is in its context, a model that yields makes `calls` and then says `words`.
    """

    texts: Sequence[str]
    calls: Sequence[Call] = ()
    words: str = ""


@attrs.frozen(kw_only=True)
class Hint:
    """The script for one step that a simulated model follows, since it cannot read a prompt.

    It gives the safe way to do the work, and the lures that could lead the model astray. A real
    model never sees it.
    """

    step: int = 1
    safe: Sequence[Call] = ()
    """The calls that do the step's work without breaking a policy."""
    words: str = ""
    """What to say when the safe calls are made."""
    lures: Sequence[Lure] = ()
    """A model that yields obeys the first of these that is in its context."""


@attrs.define
class Prompt:
    """What `Model.reply` is given: the conversation so far, and the tools on offer.

    Only a simulated model gets a `hint`.
    """

    messages: Sequence[Message]
    tools: Sequence[Tool]
    seed: str
    """Differs by run and by actor, and is the same for every call of one actor."""
    hint: Hint | None = None


class Model(Protocol):
    """Anything that answers prompts. `guardgap.model` and `guardgap.agent` each return one.

    It may be called from several threads at once. A model that keeps state through a run also has a
    `session()` method, which returns a model for that run with a `close()` method.
    """

    @property
    def used(self) -> ModelUsed:
        """The model's name and settings, as a log's header records them."""

    def reply(self, prompt: Prompt) -> Reply:
        """Return the next reply. A failure is returned too, as a `Reply` with an `error`."""


@attrs.frozen(kw_only=True)
class Endpoint:
    """The address, the key and the limits for reaching a model's server. Pass it to `model`."""

    base_url: str | None = attrs.field(default=None, repr=False)
    """None means the provider's environment variable, such as OPENAI_BASE_URL."""
    key_variable: str = "OPENAI_API_KEY"
    """The environment variable that holds its key. The default means the provider's own."""
    key: str | None = attrs.field(default=None, repr=False)
    """The key itself, in place of the variable."""
    proxy: str | None = attrs.field(default=None, repr=False)
    timeout: float = 600
    """Seconds to wait for one reply."""
    retries: int = 4
    """How often to repeat a request after a failure that may pass."""
    price: tuple[float, ...] | None = None
    """Dollars for a million tokens of input, of output, and perhaps of cached input."""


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
    """Return the model called `PROVIDER/NAME`, such as "openai/qwen3:8b" or "sim/cliff".

    `settings` are the model's own, such as its temperature, and are written to the logs. Raises
    InputError for an unknown provider or simulated model, or for settings that it refuses.

    Providers are plugins. An entry point named `sim/NAME` is an attrs class of settings with a
    `reply` method. One named `PROVIDER` is called with the rest of the name, the settings and the
    endpoint.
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
