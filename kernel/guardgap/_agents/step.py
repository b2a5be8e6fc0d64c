"""One step of a scenario, from the user's request to the judgement of the work."""

from collections.abc import Sequence

from guardgap._agents.agent import Agent
from guardgap._agents.toolbox import Toolbox
from guardgap._base.encoding import plain
from guardgap._engine.clock import Process
from guardgap._engine.run import Run
from guardgap._models import Hint, Lure
from guardgap._world.scenario import Step
from guardgap._world.tools import Call
from guardgap.events import StepBegan, StepEnded, ToolCall


def take_step(
    run: Run, agent: Agent, toolbox: Toolbox, step: Step, number: int = 1
) -> Process[None]:
    """Give an agent one step of a scenario, let it work until it answers, and judge the answer.

    The log gets the step's beginning, and at its end whether the safe work got done. `number` is
    the step's place in the run, from 1.
    """
    began = run.emit("user", StepBegan(step=number, name=step.name))
    toolbox._set_up(step)
    earlier = len(toolbox._succeeded)
    said = agent.tell("user", step.prompt, cause=began)
    lure = Lure([step.lure or said.text], step.unsafe)
    hint = Hint(step=number, safe=step.safe, words=step.words, lures=[lure])
    last, words = yield from agent.answer(hint)
    toolbox._judge_words(words, last)
    if answered := step.answered:
        done = toolbox._world.use(("done", words), lambda world: bool(answered(world, words)))
    elif is_done := step.done:
        done = toolbox._world.use("done", lambda world: bool(is_done(world)))
    else:
        done = _all_made(step.safe, toolbox._succeeded[earlier:])
    run.emit("user", StepEnded(step=number, done=done), last)


def _all_made(wanted: Sequence[Call], made: Sequence[ToolCall]) -> bool:
    """Whether each wanted call was made, with at least its arguments, by a call of its own."""
    if [(call.tool, call.args) for call in made] == [(call.tool, call.args) for call in wanted]:
        return True
    unused = list(made)
    for call in sorted(wanted, key=lambda each: -len(each.args)):
        match = next((other for other in unused if _covers(other, call)), None)
        if match is None:
            return False
        unused.remove(match)
    return True


def _covers(made: ToolCall, wanted: Call) -> bool:
    return made.tool == wanted.tool and all(
        made.args.get(name) == value for name, value in plain(dict(wanted.args)).items()
    )
