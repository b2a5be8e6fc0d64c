"""What the gateway adds to a call, against a bare pass-through on the same SDK, and its memory."""

import asyncio
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, chdir
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.server.lowlevel import Server
from mcp.server.mcpserver import MCPServer
from mcp.server.stdio import stdio_server

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from gateways import GATEWAY, RawClient

SERVER = [sys.executable, __file__, "server"]
CONTROLS = """
[[control]]
kind = "rate_limit"
tools = ["echo"]
max_calls = 1000
window_ms = 1
[[control]]
kind = "budget"
tools = ["echo"]
limit = 1e9
[[control]]
kind = "allow_arguments"
tools = ["echo"]
argument = "text"
allowed = ["call *"]
"""


def client(command):
    return Client(StdioServerParameters(command=command[0], args=command[1:]))


async def pass_through():
    async with client(SERVER) as upstream, stdio_server() as streams:
        server = Server(
            "bare",
            on_list_tools=lambda context, params: upstream.list_tools(),
            on_call_tool=lambda context, params: upstream.call_tool(params.name, params.arguments),
        )
        await server.run(*streams, server.create_initialization_options())


async def medians(commands, calls=1000):
    """The calls take turns, so that noise falls on all alike."""
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(client(each)) for each in commands]
        times = [[] for _ in clients]
        for number in range(calls):
            for each, taken in zip(clients, times, strict=True):
                began = time.perf_counter()
                assert not (await each.call_tool("echo", {"text": f"call {number}"})).is_error
                taken.append(time.perf_counter() - began)
    return [1000 * statistics.median(taken) for taken in times]


def memory(command):
    """The gateway's resident kB after 1,000 calls, and after 10,000 more."""
    sizes = []
    with RawClient(command) as raw:
        for calls in (1000, 10_000):
            for number in range(calls):
                assert not raw.call("echo", text=f"call {number}").get("isError")
            status = Path(f"/proc/{raw.process.pid}/status").read_text()
            sizes.append(int(status.split("VmRSS:")[1].split()[0]))
    return sizes


def main():
    Path("controls.toml").write_text(CONTROLS)
    gateway = [*GATEWAY, "--controls", "controls.toml", "--logs", "logs", "--", *SERVER]
    direct, bare, ours = asyncio.run(medians([SERVER, [sys.executable, __file__, "bare"], gateway]))
    print(f"A direct call takes {direct:.2f} ms. A bare pass-through adds {bare - direct:.2f} ms.")
    ratio = (ours - direct) / (bare - direct)
    print(f"The gateway adds {ours - direct:.2f} ms: {ratio:.2f} times that (target: at most 1.3).")
    print("Its memory after 1,000 and 11,000 calls: {:,} kB and {:,} kB.".format(*memory(gateway)))


if sys.argv[1:] == ["server"]:
    echo = MCPServer("echo", log_level="CRITICAL")
    echo.tool(name="echo")(lambda text: text)
    echo.run()
elif sys.argv[1:] == ["bare"]:
    asyncio.run(pass_through())
else:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
