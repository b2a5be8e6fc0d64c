"""One client's side of the protocol, whatever carries its messages."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import count

from mcp_types.jsonrpc import UNSUPPORTED_PROTOCOL_VERSION
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from guardgap_mcp import _protocol as rpc
from guardgap_mcp._gateway import Gateway
from guardgap_mcp._protocol import Caller, Json, RpcError, Service

Send = Callable[[Json], None]


class Session:
    """Answers a client's requests side by side, and carries the servers' questions back to it.

    `send` takes whatever belongs to no request.
    """

    def __init__(self, gateway: Gateway, send: Send, conversation: str | None = None) -> None:
        self._send, self._conversation = send, conversation
        self._service = gateway.service(self._caller(None, send))
        self._running: dict[object, asyncio.Task[None]] = {}
        self._notices: set[asyncio.Task[None]] = set()
        self._questions: dict[object, asyncio.Future[Json]] = {}
        self._question_ids = count(1)

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def receive(self, received: Json, send: Send | None = None) -> asyncio.Task[None] | None:
        """Handle a message. For a request, return the task that answers it through `send`."""
        send, id = send or self._send, received.get("id")
        if "method" not in received:
            self._take_answer(received)
        elif problem := problem_with(received):
            send(rpc.response(id if rpc.is_id(id) else None, problem))
        elif "id" not in received:
            self._take_notice(received["method"], received.get("params"))
        elif id in self._running:
            send(rpc.response(id, RpcError.of(rpc.INVALID_REQUEST, "this id is in use")))
        else:
            work = answer(self._service, received, self._caller(id, send), send)
            self._running[id] = task = asyncio.create_task(work, name=received["method"])
            task.add_done_callback(lambda _: self._running.pop(id))
            return task
        return None

    async def finish(self, seconds: float) -> None:
        """Give the requests that are under way some time to be answered."""
        tasks = [t for t in self._running.values() if t.get_name() != "subscriptions/listen"]
        if tasks:
            await asyncio.wait(tasks, timeout=seconds)

    async def close(self) -> None:
        tasks = [*self._running.values(), *self._notices]
        for task in tasks:
            task.cancel("the client has left")
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._service.close()

    def _caller(self, id: object, send: Send) -> Caller:
        ask = partial(self._ask, send)
        return Caller(self, id, lambda *notice: send(rpc.message(*notice)), ask, self._conversation)

    def _take_notice(self, method: str, params: Json | None) -> None:
        if method != "notifications/cancelled":
            self._notices.add(task := asyncio.create_task(self._service.notify(method, params)))
            task.add_done_callback(self._notices.discard)
        elif rpc.is_id(id := (params or {}).get("requestId")) and id in self._running:
            self._running[id].cancel((params or {}).get("reason"))

    def _take_answer(self, received: Json) -> None:
        id = received.get("id")
        if (question := self._questions.get(id) if rpc.is_id(id) else None) and not question.done():
            if "error" in received:
                question.set_exception(RpcError(rpc.part(received, "error")))
            else:
                question.set_result(rpc.part(received, "result"))

    async def _ask(self, send: Send, method: str, params: Json | None) -> Json:
        id = next(self._question_ids)
        self._questions[id] = asyncio.get_running_loop().create_future()
        send(rpc.message(method, params, id=id))
        try:
            return await self._questions[id]
        except asyncio.CancelledError:
            send(rpc.message("notifications/cancelled", {"requestId": id}))
            raise
        finally:
            del self._questions[id]


def problem_with(received: Json) -> RpcError | None:
    """Why a request or a notification cannot be passed on, if it cannot."""
    method, params = received.get("method"), received.get("params")
    has_bad_id = "id" in received and not rpc.is_id(received["id"])
    if has_bad_id or not (isinstance(method, str) and isinstance(params, dict | None)):
        return RpcError.of(rpc.INVALID_REQUEST, "expected a method, an id, and params in an object")
    if "id" in received and rpc.is_new_era(params):
        if (version := received["params"]["_meta"][rpc.VERSION]) not in MODERN_PROTOCOL_VERSIONS:
            data = {"supported": list(MODERN_PROTOCOL_VERSIONS), "requested": version}
            return RpcError.of(UNSUPPORTED_PROTOCOL_VERSION, "Unsupported protocol version", data)
    elif method == "server/discover":
        return RpcError.of(rpc.INVALID_PARAMS, f"params._meta needs {rpc.VERSION}")
    return None


async def answer(service: Service, request: Json, caller: Caller, send: Send) -> None:
    """Send a request's result or its error. One that was cancelled gets neither."""
    try:
        outcome: Json | RpcError = await service.request(
            request["method"], request.get("params"), caller
        )
    except RpcError as error:
        outcome = error
    except Exception as error:
        why = f"the gateway failed: {type(error).__name__}: {error}"
        rpc.warn(why)
        outcome = RpcError.of(rpc.INTERNAL_ERROR, why)
    send(rpc.response(request["id"], outcome))
