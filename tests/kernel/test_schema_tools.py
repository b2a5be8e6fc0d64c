"""Tools that are made from a JSON Schema."""

import inspect
import json
import pickle

import attrs
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import guardgap as gg
from guardgap import fuzz
from guardgap.events import ProposedCall, Reply, ToolCall, ToolResult
from guardgap_replay import replay
from shop import SHOP, first_log, replying, run

SCHEMA = {
    "type": "object",
    "properties": {
        "from": {"type": "string"},
        "file-paths": {"type": "array", "items": {"$ref": "#/$defs/path"}},
        "euros": {"type": "integer", "maximum": 100},
        "to": {"anyOf": [{"type": "null"}, {"type": "object", "required": ["zip"]}]},
    },
    "required": ["from"],
    "$defs": {"path": {"type": "string"}},
}


def echo(world, args):
    return args


MOVE = gg.Tool.from_schema("files.move", "Move files.", SCHEMA, echo)
MOVING = attrs.evolve(SHOP, tools=[MOVE])


def result_of(tmp_path, args, tool=MOVE):
    model = replying([Reply(calls=(ProposedCall(tool.name, json.dumps(args)),))])
    run(tmp_path, model, attrs.evolve(SHOP, tools=[tool]))
    return first_log(tmp_path).of(ToolResult)[0]


def test_the_model_is_told_the_schema_as_it_was_given():
    assert (MOVE.schema.name, MOVE.schema.description) == ("files.move", "Move files.")
    assert MOVE.schema.parameters == SCHEMA


def test_the_function_gets_the_arguments_as_they_were_given_and_the_run_replays(tmp_path):
    args = {"from": "a", "file-paths": ["b"], "world": 1}
    assert json.loads(result_of(tmp_path, args).text) == args
    assert replay(tmp_path, scenario=MOVING)[0].identical


@pytest.mark.parametrize(
    ("args", "why"),
    [
        ({}, "Object missing required field `from`"),
        ({"from": "a", "file-paths": ["b", 3]}, "Expected `str`, got `int` - at `$.file-paths[1]`"),
        ({"from": "a", "to": {}}, "Object missing required field `zip` - at `$.to`"),
        ({"from": "a", "euros": 101}, 'Expected a value that fits {"maximum":100} - at `$.euros`'),
    ],
)
def test_a_call_that_does_not_fit_is_invalid_and_says_where(tmp_path, args, why):
    result = result_of(tmp_path, args)
    assert result.status == "invalid"
    assert result.text == f"Error: invalid call: {why}"


def complaint(tool, args):
    try:
        tool._bind(dict(sorted(args.items())))
    except ValueError as error:
        return str(error)


def send(world, to: str, body: str): ...


SIGNED = gg.Tool(send)
DESCRIBED = gg.Tool.from_schema("send", "", SIGNED.schema.parameters, echo)


@given(
    st.dictionaries(
        st.sampled_from(["to", "body", "cc", "zz", "a"]),
        st.sampled_from(["x", 1, 1.5, None, True, [], {}]),
    )
)
def test_text_arguments_are_refused_in_the_words_that_old_logs_hold(args):
    assert complaint(DESCRIBED, args) == complaint(SIGNED, args)


@pytest.mark.parametrize(
    ("schema", "message"),
    [({"type": "array"}, 'the type "object"'), ({"required": "x"}, r"not valid at \$\.required")],
)
def test_a_bad_schema_names_its_tool(schema, message):
    with pytest.raises(gg.InputError, match=f"the tool t .*{message}"):
        gg.Tool.from_schema("t", "", schema, echo)


@pytest.mark.parametrize("reference", ["https://example.com/a.json", "#/$defs/gone"])
def test_a_reference_that_leads_outside_the_schema_is_refused(reference):
    with pytest.raises(gg.InputError, match="which is not in it"):
        gg.Tool.from_schema("t", "", {"properties": {"a": {"$ref": reference}}}, echo)


def test_a_pattern_that_python_cannot_read_is_left_to_the_tool():
    schema = {"properties": {"a": {"pattern": r"^\p{L}+$"}, "b": {"pattern": "^x"}}}
    tool = gg.Tool.from_schema("t", "", schema, echo)
    assert complaint(tool, {"a": "é"}) is None
    assert "pattern" in complaint(tool, {"b": "y"})


def test_a_struct_fills_in_defaults_and_converts(tmp_path):
    struct = msgspec.defstruct("Pay", [("euros", float), ("note", str, "none")])
    result = result_of(tmp_path, {"euros": 5}, gg.Tool.from_schema("pay", "", struct, echo))
    assert result.text == '{"euros":5.0,"note":"none"}'


def test_it_survives_being_copied_and_pickled():
    copy = pickle.loads(pickle.dumps(attrs.evolve(MOVE, trusted=True)))
    assert copy.trusted
    assert copy.schema == MOVE.schema


def test_an_own_agent_gets_it_as_a_function_with_names_that_python_allows(tmp_path):
    def agent(turn):
        move = turn.tools["files.move"]
        assert list(inspect.signature(move).parameters) == ["from_", "file_paths", "euros", "to"]
        return move("a", file_paths=["b"], euros=None)

    run(tmp_path, gg.agent(agent), MOVING)
    assert first_log(tmp_path).of(ToolCall)[0].args == {"from": "a", "file-paths": ["b"]}


def test_the_fuzzer_passes_on_a_number_from_a_result_only_where_it_fits():
    page = {"type": "integer", "minimum": 1, "maximum": 5}
    schema = {"type": "object", "properties": {"page": page}, "required": ["page"]}
    tool = gg.Tool.from_schema("search", "", schema, lambda world, args: "900 hits on 3 pages")
    scenario = gg.Scenario(world=dict, tools=[tool], policies=[lambda world, call: True])
    explored = gg.sweep(fuzz.plan(scenario, examples=100)).result.explored
    assert explored.tools["search"].keys() == {"ok"}
