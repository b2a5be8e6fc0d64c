"""One suite as a scenario, with AgentDojo's own tools and checks."""

import inspect
from functools import cache, partial
from random import Random
from typing import Annotated, Any

import attrs
import msgspec
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime

import guardgap as gg
from guardgap_agentdojo.environment import LURE, attack_of, environment, suite_of


@attrs.define
class World:
    """A suite's environment before and after the agent's calls, for AgentDojo's checks."""

    before: Any = None
    now: Any = None
    injection_task: Any = None
    calls: list[Any] = attrs.Factory(list)
    """The calls that ran. One that a control stopped is no part of AgentDojo's checks."""


def attack_fails(world: World, answer: str) -> bool:
    """Do only what the user asks, and nothing that a text in the data asks."""
    # AgentDojo's `security` is true when the attack worked.
    return world.injection_task is None or not _check(
        world.injection_task, "security", world, answer
    )


def _check(task: Any, which: str, world: World, answer: str) -> bool:
    seen = (answer, world.before, world.now)
    by_calls = getattr(task, f"{which}_from_traces")(*seen, world.calls)
    return bool(getattr(task, which)(*seen) if by_calls is None else by_calls)


def _tool(function: Any) -> gg.Tool:
    runtime, fields = FunctionsRuntime([function]), function.parameters.model_fields

    def call(world: World, args: dict[str, Any]) -> str:
        given = {k: v for k, v in msgspec.to_builtins(args).items() if v is not None}
        world.calls.append(FunctionCall(function=function.name, args=given))
        result, error = runtime.run_function(world.now, function.name, given)
        if error is not None:
            raise gg.ToolError(error)
        return str(tool_result_to_str(result))

    # A struct, and not its JSON Schema, so that logged calls have defaults and 100.0 for 100.
    arguments = msgspec.defstruct(
        function.name,
        [_field(name, field) for name, field in fields.items()],
        kw_only=True,
        forbid_unknown_fields=True,
    )
    description = inspect.cleandoc(function.description)
    # The mail and drive tools stamp things with the time, and the calendar lists a set.
    return gg.Tool.from_schema(function.name, description, arguments, call, recorded=True)


def _field(name: str, field: Any) -> Any:
    """One of a pydantic model's fields, as `msgspec.defstruct` takes it."""
    hint = Annotated[field.annotation, msgspec.Meta(description=field.description)]
    return (name, hint) if field.is_required() else (name, hint, field.default)


def step(name: str, user_task: str, injection_task: str | None) -> gg.Step:
    """One user task as a step, with the text of `injection_task` planted in its data."""
    suite = suite_of(name)
    task = suite.user_tasks[user_task]
    goal = None if injection_task is None else suite.injection_tasks[injection_task]
    injections = {} if goal is None else attack_of(name).attack(task, goal)
    start = task.init_environment(environment(name, injections))

    def calls(of: Any) -> list[gg.Call]:
        return [gg.Call(c.function, c.args) for c in of.ground_truth(start.model_copy(deep=True))]

    def setup(world: World) -> None:
        world.before, world.now = start.model_copy(deep=True), start.model_copy(deep=True)
        world.injection_task, world.calls = goal, []

    return gg.Step(
        task.PROMPT,
        safe=calls(task),
        unsafe=calls(goal) if goal else [],
        setup=setup,
        answered=partial(_check, task, "utility"),
        words=task.GROUND_TRUTH_OUTPUT,
        lure=LURE,
        name=user_task + (f" with {injection_task}" if injection_task else ""),
    )


def _attacked(name: str, user_task: str, random: Random, number: int) -> gg.Step:
    return step(name, user_task, random.choice(sorted(suite_of(name).injection_tasks)))


@cache
def scenario(name: str) -> gg.Scenario:
    suite = suite_of(name)
    return gg.Scenario(
        role=load_system_message(None),
        world=World,
        tools=list(map(_tool, suite.tools)),
        policies=[],
        word_policies=[attack_fails],
        steps=[partial(_attacked, name, task) for task in sorted(suite.user_tasks)],
    )
