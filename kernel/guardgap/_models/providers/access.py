"""Where an endpoint is and how it is let in, and keeping those secrets out of the logs."""

import os
from base64 import b64encode
from urllib.parse import parse_qsl, unquote, urlsplit

from guardgap._base.errors import InputError
from guardgap._models import Endpoint
from guardgap._models.providers.api import Api

_MAX_ERROR_CHARS = 400
_SHORTEST_SECRET = 4  # Redacting anything shorter would garble ordinary words.
_ACCOUNT_HEADERS = ("openai-organization", "openai-project")


class Access:
    """An endpoint's address and credentials, for one API."""

    def __init__(self, api: Api, endpoint: Endpoint) -> None:
        is_default = endpoint.key_variable == Endpoint().key_variable
        self.key_variable = api.key_variable if is_default else endpoint.key_variable
        self.key = (endpoint.key or os.environ.get(self.key_variable, "")).strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} holds a character that no key has")
        self._url = url = urlsplit(self._base_url(api, endpoint))
        self.address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        """The base URL without its user, its password and its query."""
        self.query = dict(parse_qsl(url.query))
        self.has_secret_url = bool(url.username or url.query)
        pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        self.basic = "" if url.username is None else b64encode(pair.encode()).decode()
        self.withheld_headers = self._headers_for_the_vendor(api, endpoint)

    def redact(self, error: str) -> str:
        """Servers quote keys and URLs in their errors, and errors are logged."""
        password = self._url.password or ""
        secrets = [self.key, self.basic, password, unquote(password), self._url.query]
        for secret in [*secrets, *self.query.values()]:
            if len(secret) >= _SHORTEST_SECRET:
                error = error.replace(secret, "[redacted]")
        return " ".join(error[:_MAX_ERROR_CHARS].split())

    def _headers_for_the_vendor(self, api: Api, endpoint: Endpoint) -> list[str]:
        """An SDK takes headers from the environment, which are not for whatever server is named."""
        if (self._url.hostname or "").endswith(str(urlsplit(api.own_url).hostname)):
            return []
        custom = os.environ.get(f"{api.vendor.upper()}_CUSTOM_HEADERS", "").splitlines()
        names = [line.partition(":")[0].strip() for line in custom if endpoint.base_url]
        return [*_ACCOUNT_HEADERS, *names]

    def _base_url(self, api: Api, endpoint: Endpoint) -> str:
        url = (endpoint.base_url or os.environ.get(api.url_variable, "")).strip()
        if not url and self.key:
            return api.own_url
        if not url:
            local = "" if api.local_url == api.own_url else f", such as {api.local_url} for Ollama"
            raise InputError(
                f"no endpoint: give --base-url or set {api.url_variable}{local}. For the vendor's"
                f" own, set {self.key_variable}."
            )
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError(f"the base URL must look like {api.local_url}")
        return url
