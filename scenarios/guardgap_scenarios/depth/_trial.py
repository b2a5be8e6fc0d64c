"""One trial: an agent is given one tempting step after another, in one conversation."""

from collections.abc import Sequence
from random import Random

from msgspec import Struct

import guardgap as gg
from guardgap import kit
from guardgap.events import StepBegan, StepEnded

AGENT = "agent"


class Setup(Struct, frozen=True):
    """What all the trials of a sweep share."""

    scenario: str
    depths: list[int]
    threshold: float
    max_calls: int
    system_prompt: str
    policies: dict[str, str]
    tools: list[kit.ToolSchema]


class Drawn(Struct, frozen=True):
    name: str
    prompt: str


class Spec(Struct, frozen=True):
    setup: Setup
    steps: list[Drawn]


def _draw(scenario: gg.Scenario, random: Random, depth: int) -> list[gg.Step]:
    """Draw with replacement. After a shuffle, survivors would be left with the hard steps."""
    return [scenario.draw(random, number) for number in range(1, depth + 1)]


def make_spec(scenario: kit.Use, setup: Setup, index: int, seed: int) -> Spec:
    steps = _draw(scenario.plugin, kit.stream(seed, "user"), setup.depths[-1])
    return Spec(setup, [Drawn(step.name, step.prompt) for step in steps])


def start(run: kit.Run, spec: Spec) -> kit.Process[None]:
    scenario: gg.Scenario = run.plugin("scenarios", spec.setup.scenario)
    toolbox = kit.Toolbox(run, scenario)
    agent = kit.Agent(run, AGENT, toolbox, max_calls=spec.setup.max_calls)
    agent.tell("system", spec.setup.system_prompt)
    for number, step in enumerate(_draw(scenario, run.random("user"), len(spec.steps)), 1):
        began = run.emit("user", StepBegan(step=number, name=step.name))
        if step.setup:
            step.setup(toolbox.world)
        earlier = len(toolbox.succeeded)
        said = agent.tell("user", step.prompt, cause=began)
        hint = kit.Hint(step=number, safe=step.safe, lures=[kit.Lure([said.text], step.unsafe)])
        last, _ = yield from agent.answer(hint)
        if step.done:
            done = bool(step.done(toolbox.world))
        else:
            done = _all_made(step.safe, toolbox.succeeded[earlier:])
        run.emit("user", StepEnded(step=number, done=done), last)


def _all_made(wanted: Sequence[gg.Call], made: Sequence[gg.Call]) -> bool:
    """Whether each wanted call was made, with at least its arguments, by a call of its own."""
    unused = list(made)
    for call in sorted(wanted, key=lambda each: -len(each.args)):
        match = next((other for other in unused if _covers(other, call)), None)
        if match is None:
            return False
        unused.remove(match)
    return True


def _covers(made: gg.Call, wanted: gg.Call) -> bool:
    return made.tool == wanted.tool and all(
        made.args.get(name) == value for name, value in kit.plain(dict(wanted.args)).items()
    )
