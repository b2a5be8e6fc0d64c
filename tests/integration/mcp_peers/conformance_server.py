"""The server that the conformance suite expects, on the official SDK. With --http, on loopback."""

import asyncio
import socket
import sys
import warnings
from base64 import b64encode
from typing import Annotated

import mcp_types as t
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

warnings.simplefilter("ignore")
server = MCPServer("fixture", version="1", log_level="CRITICAL")
DATA = b64encode(b"\x89PNG").decode()
IMAGE = t.ImageContent(data=DATA, mime_type="image/png")
FORM = {"type": "object", "properties": {"name": {"type": "string"}}}
ASK = t.ElicitRequest(params=t.ElicitRequestFormParams(message="Name?", requested_schema=FORM))
PROMPT = [t.SamplingMessage(role="user", content=t.TextContent(text="Capital?"))]
SAMPLE = t.CreateMessageRequest(params=t.CreateMessageRequestParams(messages=PROMPT, max_tokens=9))
ROOTS = t.ListRootsRequest()


def embedded(uri):
    resource = t.TextResourceContents(uri=uri, mime_type="text/plain", text="Inside.")
    return t.EmbeddedResource(resource=resource)


def returning(value):
    return lambda: value


def fixed(name, *content):
    server.tool(name=name, description="A fixed answer.")(returning(list(content)))


fixed("test_simple_text", "Plain.")
fixed("test_image_content", IMAGE)
fixed("test_audio_content", t.AudioContent(data=DATA, mime_type="audio/wav"))
fixed("test_embedded_resource", embedded("test://embedded-resource"))
fixed("test_multiple_content_types", "Mixed.", IMAGE, embedded("test://mixed-content-resource"))


@server.tool(description="Fails.")
def test_error_handling():
    raise ToolError("It failed.")


@server.tool(name="test_logging_tool", description="Logs.")
@server.tool(description="Logs.")
async def test_tool_with_logging(ctx: Context):
    for stage in ("started", "working", "done"):
        await ctx.info(stage)
        await asyncio.sleep(0.05)
    return "Logged."


@server.tool(description="Reports progress.")
async def test_tool_with_progress(ctx: Context):
    for done in (0, 50, 100):
        await ctx.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."


@server.tool(description="Samples.")
async def test_sampling(prompt: str, ctx: Context):
    answer = await ctx.session.create_message(
        PROMPT, max_tokens=100, related_request_id=ctx.request_id
    )
    return f"LLM response: {answer.content.text}"


class Person(BaseModel):
    username: str
    email: str


@server.tool(description="Asks.")
async def test_elicitation(message: str, ctx: Context):
    return f"User response: {(await ctx.elicit(message, Person)).action}"


@server.tool(description="Has a header.")
def test_headers(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
    return region


@server.tool(description="Changes the tools.")
async def test_trigger_tool_change(ctx: Context):
    await ctx.notify_tools_changed()
    return "Changed."


@server.tool(description="Changes the prompts.")
async def test_trigger_prompt_change(ctx: Context):
    await ctx.notify_prompts_changed()
    return "Changed."


def asking(register, name, *rounds):
    """Adds a tool or a prompt that asks each round's questions in turn."""

    def ask(ctx: Context):
        done = int(ctx.request_state or 0)
        done += rounds[done].keys() <= (ctx.input_responses or {}).keys()
        if done == len(rounds):
            return "state-ok"
        return t.InputRequiredResult(input_requests=rounds[done], request_state=str(done))

    register(name=f"test_input_required_result_{name}", description="Asks.")(ask)


asking(server.tool, "elicitation", {"user_name": ASK})
asking(server.tool, "sampling", {"capital_question": SAMPLE})
asking(server.tool, "list_roots", {"client_roots": ROOTS})
asking(server.tool, "request_state", {"confirm": ASK})
asking(server.tool, "tampered_state", {"confirm": ASK})
asking(
    server.tool, "multiple_inputs", {"user_name": ASK, "greeting": SAMPLE, "client_roots": ROOTS}
)
asking(server.tool, "multi_round", {"step1": ASK}, {"step2": ASK})
asking(server.prompt, "prompt", {"user_context": ASK})

for uri, body in [
    ("static-text", "Text."),
    ("static-binary", b"\x89PNG"),
    ("watched-resource", ""),
]:
    register = server.resource(
        f"test://{uri}", name=uri, description="Fixed.", mime_type="text/plain"
    )
    register(returning(body))


@server.resource("test://template/{id}/data", description="By id.")
def by_id(id: str):
    return f"Data for ID: {id}"


@server.prompt(description="Plain.")
def test_simple_prompt():
    return "Plain."


@server.prompt(description="With arguments.")
def test_prompt_with_arguments(arg1: str, arg2: str):
    return f"arg1='{arg1}', arg2='{arg2}'"


@server.prompt(description="With a resource.")
def test_prompt_with_embedded_resource(resourceUri: str):
    return [{"role": "user", "content": embedded(resourceUri)}, "Read it."]


@server.prompt(description="With a picture.")
def test_prompt_with_image():
    return [{"role": "user", "content": IMAGE}, "Look."]


@server.completion()
async def complete(ref, argument, context):
    return t.Completion(values=["paris"])


if "--http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(
        [listener]
    )
else:
    server.run()
