"""Runs a scripted agent of one framework on guarded tools, and prints what its model was told.

The agent checks an identity, which fails, then asks for a refund, and then looks something up.
"""

import asyncio
import json
import sys
from dataclasses import dataclass

import guardgap as gg

CALLS = [("verify", {"user": "ann"}), ("refund", {"euros": 5.0}), ("look", {"word": "tea"})]
CONTROLS = [{"kind": "require_order", "tools": ["refund"], "after": ["verify"]}]


@dataclass
class Secrets:
    password: str = "hunter2"


def refund(euros: int) -> int:
    """Refund."""
    sys.exit("the refund ran")


def langchain(guard):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import BaseTool, ToolException, tool

    class Verify(BaseTool):
        name: str = "verify"
        description: str = "Verify."
        handle_tool_error: bool = True

        def _run(self, user: str, run_manager=None) -> str:
            raise ToolException("Unknown.")

    @tool
    async def look(word: str, runtime: ToolRuntime[Secrets]) -> str:
        """Look."""
        return f"{word}: {len(runtime.context.password)}"

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    replies = [AIMessage("", tool_calls=[{"name": n, "args": a, "id": n}]) for n, a in CALLS]
    tools = guard.wrap_tools([Verify(), refund, look])
    agent = create_agent(Model(messages=iter([*replies, "Done."])), tools, context_schema=Secrets)
    done = asyncio.run(agent.ainvoke({"messages": ["Go."]}, context=Secrets()))
    return [each.content for each in done["messages"] if each.type == "tool"]


def pydantic(guard):
    from pydantic_ai import Agent, ModelRetry, RunContext, Tool
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def verify(user: str) -> str:
        raise ModelRetry("Unknown.")

    async def look(ctx: RunContext[Secrets], word: str) -> str:
        return f"{word}: {len(ctx.deps.password)}"

    parts = iter([*(ToolCallPart(*call) for call in CALLS), TextPart("Done.")])
    model = FunctionModel(lambda messages, info: ModelResponse([next(parts)]))
    agent = Agent(model, deps_type=Secrets, tools=guard.wrap_tools([verify, Tool(refund), look]))
    messages = agent.run_sync("Go.", deps=Secrets()).all_messages()
    return [each.parts[0].content for each in messages[2::2]]


def agents_sdk(guard):
    import agents
    from openai.types.responses import ResponseFunctionToolCall

    agents.set_tracing_disabled(True)

    def verify(user: str) -> str:
        raise ValueError("Unknown.")

    async def look(ctx: agents.RunContextWrapper[Secrets], word: str) -> str:
        return f"{word}: {len(ctx.context.password)}"

    script = iter(CALLS)

    class Model(agents.Model):
        stream_response = None

        async def get_response(self, *args, **options):
            name, given = next(script)
            about = {"name": name, "call_id": name, "arguments": json.dumps(given)}
            call = ResponseFunctionToolCall(type="function_call", **about)
            return agents.ModelResponse([call], agents.Usage(), None)

    tools = guard.wrap_tools([agents.function_tool(each) for each in (verify, refund, look)])
    last = {"stop_at_tool_names": ["look"]}
    agent = agents.Agent("desk", model=Model(), tools=tools, tool_use_behavior=last)
    items = agents.Runner.run_sync(agent, "Go.", context=Secrets()).new_items
    return [each.output for each in items if each.type == "tool_call_output_item"]


def mcp_server(guard):
    from mcp import Client
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.types import CallToolResult, TextContent

    server = guard.wrap_tools(MCPServer("desk"))
    server.add_tool(refund)

    @server.tool()
    def verify(user: str) -> CallToolResult:
        return CallToolResult(content=[TextContent(type="text", text="Unknown.")], is_error=True)

    @server.tool()
    async def look(word: str, ctx: Context) -> str:
        return f"{word}: 7"

    async def run():
        async with Client(server) as client:
            return [(await client.call_tool(*call)).content[0].text for call in CALLS]

    return asyncio.run(run())


with gg.Guard(CONTROLS, "logs/chat.jsonl") as guard:
    print(json.dumps(globals()[sys.argv[1]](guard)))
