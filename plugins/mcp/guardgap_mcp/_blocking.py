"""A client for code that is not async. It has an event loop in a thread of its own."""

import asyncio
import atexit
import threading
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from guardgap_mcp import _protocol as rpc
from guardgap_mcp._protocol import Json, ServerFailed
from guardgap_mcp._servers import Server

if TYPE_CHECKING:
    from guardgap_mcp._upstream.connection import Connection

T = TypeVar("T")


class BlockingClient:
    """Starts its server when it is first needed, and again after it has failed or been stopped."""

    def __init__(self, server: Server, timeout: float) -> None:
        self._server, self._timeout = server, timeout
        self._loop: asyncio.AbstractEventLoop | None = None
        self._connection: Connection | None = None

    def tools(self) -> list[Json]:
        async def listed() -> list[Json]:
            pages = rpc.every_item(await self._connect(), "tools/list", "tools", {})
            return [tool async for tool in pages]

        return self._wait_for(listed())

    def call(self, tool: str, arguments: Json) -> Json:
        async def called() -> Json:
            params = {"name": tool, "arguments": arguments}
            return await (await self._connect()).request("tools/call", params, rpc.NOBODY)

        return self._wait_for(called())

    def stop(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            self._wait_for(connection.close())

    async def _connect(self) -> "Connection":
        from mcp_types.version import LATEST_HANDSHAKE_VERSION

        from guardgap_mcp._upstream.connection import Connection

        if self._connection is None:
            self._connection = Connection(self._server, rpc.NOBODY, self._timeout)
            hello = {
                "protocolVersion": LATEST_HANDSHAKE_VERSION,
                "capabilities": {},
                "clientInfo": rpc.OWN_INFO,
            }
            await self._connection.request("initialize", hello, rpc.NOBODY)
            await self._connection.notify("notifications/initialized", None)
        return self._connection

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=self._loop.run_forever, daemon=True).start()
            atexit.register(self.stop)
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except ServerFailed:
            self.stop()
            raise
