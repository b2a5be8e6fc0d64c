"""Sends requests to an endpoint, with a time limit that covers a whole reply.

The vendor's SDK makes one request, which is caught before it leaves. That gives the address and the
headers for all. Going through the SDK each time would take three times the CPU, and its parser
trusts a server to follow the format.
"""

import threading
import weakref
from collections.abc import Callable, Mapping
from functools import cache
from queue import Empty, SimpleQueue
from ssl import SSLContext
from typing import NamedTuple

import httpx2

from guardgap._models import Endpoint
from guardgap._models.providers.access import Access
from guardgap._models.providers.api import Api

_MAX_BODY_BYTES = 64 * 2**20
_MOST_REDIRECTS = 5


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class Route(NamedTuple):
    url: httpx2.URL
    headers: httpx2.Headers


class _Caught(BaseException):
    """Carries a request out past the SDK."""


def route_for(api: Api, access: Access, model: str) -> Route:
    def catch(request: httpx2.Request) -> httpx2.Response:
        raise _Caught(request)

    try:
        http = httpx2.Client(transport=httpx2.MockTransport(catch), trust_env=False)
        api.make_request(access.address, access.key or "none", model, http)
    except _Caught as caught:
        (request,) = caught.args
    for name in ("host", "content-length", *access.withheld_headers):
        request.headers.pop(name, None)
    if access.basic:
        request.headers["Authorization"] = f"Basic {access.basic}"
    url = request.url.copy_merge_params(access.query) if access.query else request.url
    return Route(url, request.headers)


@cache
def _tls() -> SSLContext:
    return httpx2.create_ssl_context()


def _work(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
    while job := jobs.get():
        job()
        del job  # It refers to its channel, which must be free to go.


class Channel:
    """One connection, for one request at a time. A shared client checks all of its at each."""

    def __init__(self, route: Route, endpoint: Endpoint) -> None:
        self._route, self._timeout = route, endpoint.timeout
        self._is_abandoned = False
        self._http = httpx2.Client(verify=_tls(), proxy=endpoint.proxy)
        self._extensions = {"timeout": httpx2.Timeout(endpoint.timeout).as_dict()}
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        threading.Thread(target=_work, args=[self._jobs], daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    def send(self, body: bytes) -> Answer:
        """Raises TimeoutError or another OSError if there is no answer. Then use another channel.

        The channel's own thread makes the request, since a socket's time limit starts anew at each
        byte.
        """
        outcomes: SimpleQueue[Answer | OSError] = SimpleQueue()
        self._jobs.put(lambda: outcomes.put(self._request(body)))
        try:
            outcome = outcomes.get(timeout=self._timeout)
        except Empty:
            outcome = TimeoutError()
        if isinstance(outcome, OSError):
            self._is_abandoned = True
            self._http.close()
            raise outcome
        return outcome

    def _request(self, body: bytes) -> Answer | OSError:
        url = self._route.url
        try:
            for _ in range(_MOST_REDIRECTS):
                answer = self._post(url, body)
                if answer.status not in (307, 308):
                    break
                # Only a redirect to the same server is followed, since the key goes along.
                moved = url.join(answer.headers.get("location", ""))
                if (moved.scheme, moved.netloc) != (url.scheme, url.netloc):
                    break
                url = moved
        except httpx2.TimeoutException:
            return TimeoutError()
        except Exception as error:
            return OSError(str(error))
        return answer

    def _post(self, url: httpx2.URL, body: bytes) -> Answer:
        headers, extensions = self._route.headers, self._extensions
        request = httpx2.Request("POST", url, headers=headers, content=body, extensions=extensions)
        response, received = self._http.send(request, stream=True), bytearray()
        try:
            for chunk in response.iter_bytes():
                received += chunk
                if self._is_abandoned or len(received) > _MAX_BODY_BYTES:
                    raise OSError(f"its answer is over {_MAX_BODY_BYTES >> 20} MiB")
        finally:
            response.close()
        return Answer(response.status_code, response.headers, bytes(received))
