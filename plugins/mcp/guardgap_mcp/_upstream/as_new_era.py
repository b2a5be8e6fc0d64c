"""Lets a client of the new era use a server that speaks only the old one."""

import asyncio
import secrets
from contextlib import suppress
from functools import partial

import attrs
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from guardgap_mcp import _protocol as rpc
from guardgap_mcp._protocol import Caller, Json, RpcError
from guardgap_mcp._upstream.link import Link

_CAN_ASK = ("tools/call", "prompts/get", "resources/read")
_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_ANSWER_SECONDS = 3600
_CHANGES = {
    f"notifications/{what}/list_changed": f"{what}ListChanged"
    for what in ("tools", "prompts", "resources")
}


@attrs.define
class _Exchange:
    """A request that stays open at the server, while the client repeats it with its answers."""

    caller: Caller
    level: object
    questions: dict[str, tuple[Json, asyncio.Future[Json]]] = attrs.Factory(dict)
    has_question: asyncio.Event = attrs.Factory(asyncio.Event)
    running: asyncio.Task[Json] = attrs.field(init=False)
    expiry: asyncio.TimerHandle | None = None

    async def ask(self, method: str, params: Json | None) -> Json:
        if method == "ping":
            return {}
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        question = {"method": method} | ({} if params is None else {"params": params})
        self.questions[secrets.token_hex(4)] = question, answer
        self.has_question.set()
        return await answer

    def notify(self, method: str, params: Json | None) -> None:
        """In the new era, a request gets log messages only from the level that it names."""
        if method == "notifications/message":
            wanted = _LEVELS[_LEVELS.index(self.level) :] if self.level in _LEVELS else ()
            if (params or {}).get("level") not in wanted:
                return
        self.caller.notify(method, params)


class AsNewEra:
    """Turns a server's questions into `input_required`, and its notices into streams of changes."""

    def __init__(self, link: Link, greeting: Json, *, is_shared: bool) -> None:
        self._link, self._greeting = link, greeting
        self._waiting: dict[str, _Exchange] = {}
        """By the `requestState` with which the client is to come back."""
        self._between = _Exchange(rpc.NOBODY, None)
        """Holds what the server asks outside any request, such as for roots, until the next one."""
        self._listeners: list[tuple[Json, Caller]] = []
        self._subscribed: set[str] = set()
        self._logs_all = False
        self._is_shared = is_shared
        """Then the next request may be another client's, and so no question is kept for it."""
        self._ask_later = rpc.NOBODY.ask if is_shared else self._between.ask
        link.owner = attrs.evolve(rpc.NOBODY, notify=self._announce, ask=self._ask_later)

    async def request(self, method: str, params: Json | None, caller: Caller) -> Json:
        given = params or {}
        if method == "server/discover":
            result = self._description()
        elif method == "subscriptions/listen":
            return await self._listen(rpc.part(given, "notifications"), caller)
        elif method in ("ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"):
            raise RpcError.of(rpc.METHOD_NOT_FOUND, f"this version has no {method}")
        else:
            result = await self._exchange(method, given, caller)
        if "resultType" not in result:
            may_cache = method.endswith(("/list", "/read", "/discover"))
            result = {"resultType": "complete"} | (rpc.NOT_CACHED if may_cache else {}) | result
        return result

    async def notify(self, method: str, params: Json | None) -> None:
        await self._link.notify(method, params)

    async def close(self) -> None:
        for exchange in self._waiting.values():
            exchange.running.cancel()
        await self._link.close()

    def _description(self) -> Json:
        greeting = self._greeting
        offered = rpc.part(greeting, "capabilities")
        return {
            "supportedVersions": list(MODERN_PROTOCOL_VERSIONS),
            "capabilities": {key: value for key, value in offered.items() if key != "tasks"},
            "_meta": {rpc.SERVER_INFO: greeting.get("serverInfo")},
        } | {key: greeting[key] for key in ("instructions",) if key in greeting}

    async def _exchange(self, method: str, params: Json, caller: Caller) -> Json:
        exchange = _Exchange(caller, rpc.part(params, "_meta").get(rpc.LOG_LEVEL))
        if exchange.level and not self._logs_all:
            self._logs_all = True
            with suppress(RpcError):
                await self._link.request("logging/setLevel", {"level": "debug"}, rpc.NOBODY)
        sent = rpc.without_meta(params, rpc.ENVELOPE)
        if method not in _CAN_ASK:
            plain = attrs.evolve(caller, notify=exchange.notify, ask=self._ask_later)
            return await self._link.request(method, sent, plain)
        if "requestState" in params:
            exchange = self._take_answers(params, caller)
        else:
            exchange.questions, self._between.questions = self._between.questions, {}
            asking = attrs.evolve(caller, notify=exchange.notify, ask=exchange.ask)
            exchange.running = asyncio.create_task(self._link.request(method, sent, asking))
        return await self._next_answer(exchange)

    def _take_answers(self, params: Json, caller: Caller) -> _Exchange:
        if (exchange := self._waiting.pop(str(params["requestState"]), None)) is None:
            raise RpcError.of(rpc.INVALID_PARAMS, "this requestState is unknown, or has been used")
        if exchange.expiry:
            exchange.expiry.cancel()
        exchange.caller = caller
        for key, given in rpc.part(params, "inputResponses").items():
            if key in exchange.questions and not (answer := exchange.questions.pop(key)[1]).done():
                answer.set_result(given)
        return exchange

    async def _next_answer(self, exchange: _Exchange) -> Json:
        """The server's result, or the questions that it asks first."""
        if not exchange.questions:
            exchange.has_question.clear()
            asked = asyncio.create_task(exchange.has_question.wait())
            try:
                await asyncio.wait([exchange.running, asked], return_when=asyncio.FIRST_COMPLETED)
            except asyncio.CancelledError as cancelled:
                exchange.running.cancel(*cancelled.args[:1])
                raise
            finally:
                asked.cancel()
            if exchange.running.done():
                self._between.questions |= {} if self._is_shared else exchange.questions
                return exchange.running.result()
        state = secrets.token_urlsafe(16)
        self._waiting[state] = exchange
        give_up = partial(self._give_up, state)
        exchange.expiry = asyncio.get_running_loop().call_later(_ANSWER_SECONDS, give_up)
        questions = {key: question for key, (question, _) in exchange.questions.items()}
        return {"resultType": "input_required", "inputRequests": questions, "requestState": state}

    def _give_up(self, state: str) -> None:
        exchange = self._waiting.pop(state)
        exchange.running.cancel()
        for _, answer in exchange.questions.values():
            answer.cancel()

    async def _listen(self, wanted: Json, caller: Caller) -> Json:
        """Serve a stream of changes until the client cancels it."""
        listed = wanted.get("resourceSubscriptions")
        uris = [uri for uri in listed if isinstance(uri, str)] if isinstance(listed, list) else []
        granted: Json = {name: True for name in _CHANGES.values() if wanted.get(name)}
        if uris := [uri for uri in uris if await self._subscribe(uri)]:
            granted["resourceSubscriptions"] = uris
        listener = granted, caller
        self._listeners.append(listener)
        _tell(caller, rpc.ACKNOWLEDGED, {"notifications": granted})
        try:
            return await asyncio.get_running_loop().create_future()  # type: ignore[no-any-return]
        finally:
            self._listeners.remove(listener)

    async def _subscribe(self, uri: str) -> bool:
        if uri not in self._subscribed:
            with suppress(RpcError):
                await self._link.request("resources/subscribe", {"uri": uri}, rpc.NOBODY)
                self._subscribed.add(uri)
        return uri in self._subscribed

    def _announce(self, method: str, params: Json | None) -> None:
        for granted, caller in self._listeners:
            uris = granted.get("resourceSubscriptions", ())
            updated = (
                method == "notifications/resources/updated" and (params or {}).get("uri") in uris
            )
            if updated or _CHANGES.get(method) in granted:
                _tell(caller, method, params)


def _tell(listener: Caller, method: str, params: Json | None) -> None:
    listener.notify(method, rpc.with_meta(params, {rpc.SUBSCRIPTION: listener.request_id}))
