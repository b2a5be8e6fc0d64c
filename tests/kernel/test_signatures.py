"""A signature gives a schema that fits it, or a clear error."""

import asyncio
import dataclasses
import functools
import json
from itertools import count
from typing import Annotated, Literal

import attrs
import msgspec
import pydantic
import pytest

import guardgap as gg
from guardgap.events import ProposedCall, Reply, ToolCall, ToolResult
from guardgap_replay import replay
from shop import SHOP, first_log, replying, run


class Mail(pydantic.BaseModel):
    to: str = pydantic.Field(max_length=20)
    title: str = "Hi"


def taking(hint):
    def tool(world, x): ...

    tool.__annotations__ = {"x": hint}
    return tool


@pytest.mark.parametrize(
    ("hint", "schema"),
    [
        (list, {"type": "array", "items": {}}),
        (Literal[True], {"enum": [True], "type": "boolean"}),
        (Literal["a", 1, None], {"enum": [None, 1, "a"], "type": ["integer", "null", "string"]}),
        (
            Annotated[int, pydantic.Field(le=100, description="Euros.")],
            {"type": "integer", "maximum": 100, "description": "Euros."},
        ),
        (
            Mail,
            {
                "type": "object",
                "properties": {
                    "to": {"type": "string", "maxLength": 20},
                    "title": {"type": "string", "default": "Hi"},
                },
                "required": ["to"],
            },
        ),
    ],
)
def test_the_schema_fits_the_annotation(hint, schema):
    assert gg.Tool(taking(hint)).schema.parameters["properties"] == {"x": schema}


def test_a_constraint_inside_a_dataclass_is_kept():
    order = dataclasses.make_dataclass("Order", [("n", Annotated[int, pydantic.Field(le=10)])])
    assert (
        gg.Tool(taking(order)).schema.parameters["properties"]["x"]["properties"]["n"]["maximum"]
        == 10
    )


def envoyé(world): ...


@pytest.mark.parametrize(
    "function",
    [
        envoyé,
        lambda world: None,
        functools.partial(taking(int)),
        taking("Missing"),
        taking(object.__subclasses__),
        taking(type("Plain", (), {})),
        taking(tuple[Mail, Annotated[int, msgspec.Meta(ge=1)]]),
    ],
)
def test_what_has_no_schema_is_an_input_error(function):
    with pytest.raises(gg.InputError, match="tool"):
        gg.Tool(function)


def call(tmp_path, tool, *many):
    scenario = attrs.evolve(SHOP, tools=[tool])
    calls = tuple(ProposedCall(scenario.tools[0].name, json.dumps(args)) for args in many)
    run(tmp_path, replying([Reply(calls=calls)]), scenario)
    assert replay(tmp_path, scenario=scenario)[0].identical
    return first_log(tmp_path)


def test_pydantic_builds_the_models_and_enforces_the_constraints(tmp_path):
    def send(world, mail: Mail, json: int = pydantic.Field(1, le=3)) -> Mail:
        return Mail(to=mail.to.upper())

    log = call(tmp_path, send, {"mail": {"to": "a"}}, {"mail": {"to": "a"}, "json": 4})
    fine, invalid = log.of(ToolResult)
    assert log.of(ToolCall)[0].args == {"mail": {"to": "a", "title": "Hi"}, "json": 1}
    assert json.loads(fine.text) == {"to": "A", "title": "Hi"}
    assert invalid.status == "invalid"
    assert "$.json" in invalid.text


def test_a_default_list_is_new_for_each_call(tmp_path):
    def tag(world, tags: list[str] = ["a"]):  # noqa: B006
        tags.append("b")
        return tags

    assert [r.text for r in call(tmp_path, tag, {}, {}).of(ToolResult)] == ['["a","b"]'] * 2


async def fetch(world, page: int):
    await asyncio.sleep(0)
    if page < 0:
        raise gg.ToolError("no such page")
    return f"page {page}"


def test_an_async_tool_runs_even_inside_an_event_loop(tmp_path):
    async def in_a_notebook():
        return call(tmp_path, fetch, {"page": 1}, {"page": -1})

    results = asyncio.run(in_a_notebook()).of(ToolResult)
    assert [(r.status, r.text) for r in results] == [
        ("ok", "page 1"),
        ("declined", "Error: no such page"),
    ]


@pytest.mark.parametrize("first", ["", gg.ToolError("busy"), KeyError("gone"), "fine"])
@pytest.mark.parametrize("later", ["other", gg.ToolError("late")])
def test_a_recorded_tool_replays_whatever_it_did_and_does_now(tmp_path, first, later):
    times = count()

    def look(world):
        outcome = later if next(times) else first
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    (result,) = call(tmp_path, gg.Tool(look, recorded=True), {}).of(ToolResult)
    assert result.text.removeprefix("Error: ").removeprefix("KeyError: ") == str(first)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_log_of_the_first_engine_replays_with_the_faults_that_it_had(tmp_path, monkeypatch):
    async def pay(world, euros: Annotated[int, pydantic.Field(le=100)]): ...

    monkeypatch.setattr("guardgap._jobs.schedule.ENGINE_REVISION", 1)
    (result,) = call(tmp_path, pay, {"euros": 500}).of(ToolResult)
    assert result.text == "Error: TypeError: a coroutine cannot be written to a log"
