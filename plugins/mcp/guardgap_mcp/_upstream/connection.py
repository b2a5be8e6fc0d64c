"""One server, as a service that speaks whichever era the client does."""

import asyncio

from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from guardgap_mcp import _protocol as rpc
from guardgap_mcp._protocol import Caller, Json, RpcError, ServerFailed, Service
from guardgap_mcp._servers import Server
from guardgap_mcp._upstream.as_new_era import AsNewEra
from guardgap_mcp._upstream.as_old_era import AsOldEra
from guardgap_mcp._upstream.link import Link

_PROBE_SECONDS = 5
"""Some old servers do not answer a method that they do not know."""


class Connection:
    """Starts the server at the first request. If both sides speak one era, nothing is changed."""

    def __init__(self, server: Server, owner: Caller, timeout: float) -> None:
        self.name = server.name
        self.capabilities: Json = {}
        self._server, self._owner, self._timeout = server, owner, timeout
        self._link: Link | None = None
        self._service: Service | None = None
        self._connecting = asyncio.Lock()

    async def request(self, method: str, params: Json | None, caller: Caller) -> Json:
        if method == "initialize":
            async with self._connecting:
                return await self._initialize(params or {})
        return await (await self.connect(params)).request(method, params, caller)

    async def notify(self, method: str, params: Json | None) -> None:
        async with self._connecting:
            if self._service:
                await self._service.notify(method, params)

    async def close(self) -> None:
        service, self._service = self._service or self._link, None
        self._link = None
        if service:
            await service.close()

    def other_name(self, tool: str) -> str:
        return rpc.prefixed(self.name, tool)

    def failure(self, tool: str, params: Json) -> ServerFailed | None:
        return self._link.failure if self._link and not rpc.is_new_era(params) else None

    async def connect(self, params: Json | None) -> Service:
        """The service for a request with these params.

        The new era has no sessions, so there a server that has died is started for the next one.
        """
        async with self._connecting:
            if rpc.is_new_era(params):
                if not (self._service and self._link and not self._link.failure):
                    self._service = await self._discover(rpc.envelope_of(params))
            elif self._service is None:
                self._service = await self._restart()
            return self._service

    async def _restart(self) -> Link:
        await self.close()
        self._link = await Link.open(self._server, self._owner, self._timeout)
        return self._link

    async def _initialize(self, params: Json) -> Json:
        link = await self._restart()
        try:
            result = await link.request("initialize", params, self._owner)
            self._service = link
        except ServerFailed:
            raise
        except RpcError:
            envelope = {
                rpc.VERSION: LATEST_MODERN_VERSION,
                rpc.CAPABILITIES: rpc.part(params, "capabilities"),
                rpc.CLIENT_INFO: params.get("clientInfo") or rpc.OWN_INFO,
            }
            if (found := await _probe(link, {"_meta": envelope})) is None:
                raise
            self._service = bridge = AsOldEra(link, envelope, found)
            result = bridge.greeting(params.get("protocolVersion"))
        self.capabilities = rpc.part(result, "capabilities")
        return result

    async def _discover(self, envelope: Json) -> Service:
        link = await self._restart()
        if (found := await _probe(link, envelope)) is None:
            if link.failure:  # Some old servers end at a method that they do not know.
                link = await self._restart()
            try:
                return await self._bridge_to_old_server(link, envelope["_meta"])
            except ServerFailed:
                raise
            except RpcError:
                # A new server that is slow to start has by now seen the probe, and wants its era.
                if (found := await _probe(link, envelope)) is None:
                    raise
        self.capabilities = rpc.part(found, "capabilities")
        return link

    async def _bridge_to_old_server(self, link: Link, envelope: Json) -> Service:
        hello = {
            "protocolVersion": LATEST_HANDSHAKE_VERSION,
            "capabilities": rpc.part(envelope, rpc.CAPABILITIES),
            "clientInfo": envelope.get(rpc.CLIENT_INFO) or rpc.OWN_INFO,
        }
        greeting = await link.request("initialize", hello, rpc.NOBODY)
        self.capabilities = rpc.part(greeting, "capabilities")
        bridge = AsNewEra(link, greeting, is_shared=self._owner is rpc.NOBODY)
        await link.notify("notifications/initialized", None)
        return bridge


async def _probe(link: Link, envelope: Json) -> Json | None:
    """What the server says of itself, if it speaks the new era."""
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            found = await link.request("server/discover", envelope, rpc.NOBODY)
    except (RpcError, TimeoutError):
        return None
    versions = found.get("supportedVersions")
    return found if isinstance(versions, list) and LATEST_MODERN_VERSION in versions else None
