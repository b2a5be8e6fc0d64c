"""Any OpenAI-compatible endpoint, through the official SDK."""

import os
import threading
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

import attrs
from msgspec.structs import replace

from guardgap._base.encoding import plain
from guardgap._base.errors import InputError
from guardgap._base.text import names_a_credential
from guardgap._models import Endpoint, Prompt
from guardgap._models.providers.chat_format import read_reply, write_messages, write_tools
from guardgap.events import ModelUsed, Reply

if TYPE_CHECKING:
    import openai

_RESERVED_SETTINGS = ("model", "messages", "tools", "stream", "n")
_ADVICE = {
    401: "Set {key} to a key that this endpoint accepts.",
    404: "Check the model's name, and that the base URL ends as the server expects (often /v1).",
    429: "The rate limit or quota outlasted every retry. Wait, or use fewer workers.",
}
_MAX_ERROR_CHARS = 400
_REQUESTS_PER_CLIENT = 8
_SHORTEST_SECRET = 4  # Redacting anything shorter would garble ordinary words.


class OpenAI:
    """openai/NAME: a model behind any OpenAI-compatible endpoint."""

    def __init__(self, name: str, settings: dict[str, Any], endpoint: Endpoint) -> None:
        for key in settings:
            if key in _RESERVED_SETTINGS:
                raise InputError(f'the model setting "{key}" is not one that can be changed')
            if names_a_credential(key):
                raise InputError(
                    f'the model setting "{key}" would be written to the logs. Use OPENAI_API_KEY.'
                )
        self._name = name
        self._endpoint = endpoint
        self._url = urlsplit(_base_url(endpoint))
        host = self._url.netloc.rpartition("@")[2]
        self._address = f"{self._url.scheme}://{host}{self._url.path.rstrip('/')}"
        self._lock = threading.Lock()
        self._clients: list[tuple[openai.OpenAI, threading.Semaphore]] = []
        self.used = ModelUsed(f"openai/{name}", False, plain(settings), self._address)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the address, and reads the key from its own environment."""
        if self._endpoint.key or self._endpoint.proxy or self._url.username or self._url.query:
            raise InputError(
                "credentials are never sent to workers. Take them out of the URL, and set"
                f" {self._endpoint.key_variable} on each worker."
            )
        endpoint = attrs.evolve(self._endpoint, base_url=self._address)
        return OpenAI, (self._name, self.used.settings, endpoint)

    def reply(self, prompt: Prompt) -> Reply:
        body = {"model": self._name, "messages": write_messages(prompt.messages)}
        if prompt.tools:
            body["tools"] = write_tools([tool.schema for tool in prompt.tools])
        with self._client() as client:
            began = time.perf_counter_ns()
            reply = self._post(client, body | self.used.settings)
        reply = replace(reply, latency_us=(time.perf_counter_ns() - began) // 1000)
        return reply if reply.error is None else replace(reply, error=self._redact(reply.error))

    def _post(self, client: "openai.OpenAI", body: dict[str, Any]) -> Reply:
        import openai

        try:
            # The SDK's own parser trusts the server to follow the format, so take the bytes.
            return read_reply(client.post("/chat/completions", body=body, cast_to=bytes))
        except openai.APIStatusError as error:
            status = error.status_code
            said = error.response.content.decode("utf-8", "replace")
            advice = f"{_ADVICE[status]} " if status in _ADVICE else ""
            advice = advice.format(key=self._endpoint.key_variable)
            answered = f"{self._address} answered {status} for {self._name}"
            return Reply(error=f"{answered}. {advice}It said: {said}", fatal=status in _ADVICE)
        except openai.APITimeoutError:
            return Reply(error=f"{self._address} gave no reply in {self._endpoint.timeout:g} s")
        except openai.APIError as error:
            return Reply(error=f"could not reach {self._address}: {error.__cause__ or error}")

    @contextmanager
    def _client(self) -> Iterator["openai.OpenAI"]:
        """Lend a client that has room for another request, and make one if none has.

        A client checks all its connections at every request, so several small ones are faster than
        one that is shared by all.
        """
        with self._lock:
            free = next((each for each in self._clients if each[1].acquire(blocking=False)), None)
            if free is None:
                free = self._connect(), threading.Semaphore(_REQUESTS_PER_CLIENT - 1)
                self._clients.append(free)
        try:
            yield free[0]
        finally:
            free[1].release()

    def _connect(self) -> "openai.OpenAI":
        import openai

        basic, proxy = self._basic_credentials(), self._endpoint.proxy
        return openai.OpenAI(
            api_key=_key(self._endpoint) or "none",
            base_url=self._address,
            default_query=dict(parse_qsl(self._url.query)),
            default_headers={"Authorization": f"Basic {basic}"} if basic else None,
            http_client=openai.DefaultHttpxClient(proxy=proxy) if proxy else None,
            timeout=self._endpoint.timeout,
            max_retries=self._endpoint.retries,
        )

    def _basic_credentials(self) -> str:
        if self._url.username is None:
            return ""
        pair = f"{unquote(self._url.username)}:{unquote(self._url.password or '')}"
        return b64encode(pair.encode()).decode()

    def _redact(self, error: str) -> str:
        """Servers quote keys and URLs in their errors, and errors are logged."""
        password = self._url.password or ""
        secrets = [
            _key(self._endpoint),
            self._basic_credentials(),
            password,
            unquote(password),
            self._url.query,
        ]
        secrets += [value for _, value in parse_qsl(self._url.query)]
        for secret in secrets:
            if len(secret) >= _SHORTEST_SECRET:
                error = error.replace(secret, "[redacted]")
        return " ".join(error[:_MAX_ERROR_CHARS].split())


def _key(endpoint: Endpoint) -> str:
    return (endpoint.key or os.environ.get(endpoint.key_variable, "")).strip()


def _base_url(endpoint: Endpoint) -> str:
    if not (_key(endpoint).isascii() and _key(endpoint).isprintable()):
        raise InputError(f"{endpoint.key_variable} holds a character that no key has")
    url = (endpoint.base_url or os.environ.get("OPENAI_BASE_URL", "")).strip()
    if not url:
        if _key(endpoint):
            return "https://api.openai.com/v1"
        raise InputError(
            "no endpoint: give --base-url or set OPENAI_BASE_URL, such as"
            " http://localhost:11434/v1 for Ollama. For OpenAI's own, set OPENAI_API_KEY."
        )
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("the base URL must look like http://localhost:11434/v1")
    return url
