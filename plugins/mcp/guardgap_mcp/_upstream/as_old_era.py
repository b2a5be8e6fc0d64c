"""Lets a client of the old era use a server that speaks only the new one."""

import asyncio
from contextlib import suppress

import attrs
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION

from guardgap_mcp import _protocol as rpc
from guardgap_mcp._protocol import Caller, Json, RpcError, ServerFailed
from guardgap_mcp._upstream.link import Link

_MOST_ROUNDS = 100
_NEW_FIELDS = ("resultType", "ttlMs", "cacheScope")


class AsOldEra:
    """Keeps the session that the server does not: the log level, and what is subscribed to."""

    def __init__(self, link: Link, envelope: Json, discovered: Json) -> None:
        self._link, self._envelope, self._discovered = link, envelope, discovered
        self._uris: set[str] = set()
        self._listening: asyncio.Task[None] | None = None

    def greeting(self, wanted_version: object) -> Json:
        """The answer to `initialize`."""
        found, known = self._discovered, wanted_version in HANDSHAKE_PROTOCOL_VERSIONS
        return {
            "protocolVersion": wanted_version if known else LATEST_HANDSHAKE_VERSION,
            "capabilities": rpc.part(found, "capabilities"),
            "serverInfo": rpc.part(found, "_meta").get(rpc.SERVER_INFO) or rpc.OWN_INFO,
        } | {key: found[key] for key in ("instructions",) if key in found}

    async def request(self, method: str, params: Json | None, caller: Caller) -> Json:
        given = params or {}
        match method:
            case "ping":
                pass
            case "logging/setLevel":
                self._envelope[rpc.LOG_LEVEL] = given.get("level")
            case "resources/subscribe":
                self._uris.add(str(given.get("uri")))
                await self._listen()
            case "resources/unsubscribe":
                self._uris.discard(str(given.get("uri")))
                await self._listen()
            case _:
                return await self._until_complete(method, given, caller)
        return {}

    async def notify(self, method: str, params: Json | None) -> None:
        if method == "notifications/initialized":
            await self._listen()

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
        await self._link.close()

    async def _until_complete(self, method: str, params: Json, caller: Caller) -> Json:
        """A server that needs input wants the same request again, with the client's answers."""
        first = sent = rpc.with_meta(params, self._envelope)
        for _ in range(_MOST_ROUNDS):
            result = await self._link.request(method, sent, caller)
            if result.get("resultType") != "input_required":
                kept = {key: value for key, value in result.items() if key not in _NEW_FIELDS}
                return rpc.without_meta(kept, (rpc.SERVER_INFO,))
            questions = rpc.part(result, "inputRequests")
            answers = {
                key: await caller.ask(
                    str(rpc.part(questions, key).get("method")), rpc.part(each, "params")
                )
                for key, each in questions.items()
            }
            sent = first | {key: result[key] for key in ("requestState",) if key in result}
            sent |= {"inputResponses": answers} if answers else {}
        raise ServerFailed(f"the server asked for input more than {_MOST_ROUNDS} times")

    async def _listen(self) -> None:
        """Replace the stream of changes, once the server has acknowledged the new one."""
        acknowledged = asyncio.Event()

        def notify(method: str, params: Json | None) -> None:
            if method == rpc.ACKNOWLEDGED:
                acknowledged.set()
            else:
                self._link.owner.notify(method, rpc.without_meta(params or {}, (rpc.SUBSCRIPTION,)))

        async def listen() -> None:
            wanted: Json = {
                f"{what}ListChanged": True for what in ("tools", "prompts", "resources")
            }
            wanted["resourceSubscriptions"] = sorted(self._uris)
            params = rpc.with_meta({"notifications": wanted}, self._envelope)
            with suppress(RpcError):  # A server whose lists never change need not offer it.
                listener = attrs.evolve(rpc.NOBODY, notify=notify)
                await self._link.request("subscriptions/listen", params, listener)
            acknowledged.set()

        earlier, self._listening = self._listening, asyncio.create_task(listen())
        with suppress(TimeoutError):
            await asyncio.wait_for(acknowledged.wait(), 1)
        if earlier:
            earlier.cancel()
