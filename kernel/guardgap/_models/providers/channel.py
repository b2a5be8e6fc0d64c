"""One SDK client, which makes one request at a time, and whose time limit covers a whole reply."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from functools import cache
from ssl import SSLContext
from typing import NamedTuple

import httpx2

from guardgap._models import Endpoint
from guardgap._models.providers.access import Access
from guardgap._models.providers.api import Api, Json

_MAX_BODY_BYTES = 64 * 2**20


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class _Answered(BaseException):
    """Carries a response out past the SDK, whose parser trusts a server to follow the format."""


@cache
def _tls() -> SSLContext:
    return httpx2.create_ssl_context()


class Channel:
    """The SDK writes the address and the headers. The response is taken as it came."""

    def __init__(self, api: Api, access: Access, endpoint: Endpoint) -> None:
        self._access, self._timeout = access, endpoint.timeout
        self._is_abandoned = False
        self._http = httpx2.Client(
            verify=_tls(),
            proxy=endpoint.proxy,
            timeout=endpoint.timeout,
            follow_redirects=True,
            event_hooks={"request": [self._before], "response": [self._after]},
        )
        self._post = api.connect(access.address, access.key or "none", self._http)

    def send(self, model: str, body: Json) -> Answer:
        """Raises TimeoutError or another OSError if there is no answer. Then use another channel.

        The request has a thread of its own, since a socket's time limit starts anew at each byte.
        """
        outcome: Future[Answer] = Future()
        threading.Thread(target=self._request, args=(model, body, outcome), daemon=True).start()
        try:
            return outcome.result(self._timeout)
        except OSError:
            self._is_abandoned = True
            self._http.close()
            raise

    def _request(self, model: str, body: Json, outcome: Future[Answer]) -> None:
        try:
            self._post(model, body)
            outcome.set_exception(OSError("the SDK sent no request"))
        except _Answered as answered:
            outcome.set_result(answered.args[0])
        except Exception as error:
            cause = error.__cause__ or error
            is_late = any(isinstance(each, httpx2.TimeoutException) for each in (error, cause))
            outcome.set_exception(TimeoutError() if is_late else OSError(str(cause)))

    def _before(self, request: httpx2.Request) -> None:
        access = self._access
        request.extensions["timeout"] = httpx2.Timeout(self._timeout).as_dict()
        for name in access.withheld_headers:
            request.headers.pop(name, None)
        if access.has_secret_url:
            request.url = request.url.copy_merge_params(access.query)
        if access.basic:
            request.headers["Authorization"] = f"Basic {access.basic}"

    def _after(self, response: httpx2.Response) -> None:
        target = (
            response.url.join(response.headers.get("location", ""))
            if response.is_redirect
            else None
        )
        if target and target.netloc == response.url.netloc:
            return  # Only a redirect to the same server is followed, since the key goes along.
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if self._is_abandoned or len(body) > _MAX_BODY_BYTES:
                raise OSError(f"its answer is over {_MAX_BODY_BYTES >> 20} MiB")
        raise _Answered(Answer(response.status_code, response.headers, bytes(body)))
