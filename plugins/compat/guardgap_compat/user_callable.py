"""The `user_callable` kind of run: one call to a user's function, recorded as an effect."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import msgspec

import guardgap as gg
from guardgap import kit
from guardgap.events import Effect, Header
from guardgap_scenarios import drills


class Spec(msgspec.Struct, frozen=True):
    """The spec of one call: what the function is given, and for a drill the fleet that it sees."""

    given: Any
    fleet: drills.Config | None = None


class Sandbox(msgspec.Struct, frozen=True, omit_defaults=True):
    """A view of the simulated fleet as a drill begins."""

    agents: list[str]
    parents: dict[str, str]
    cpu_pct: float
    memory_pct: float

    def children(self, agent: str) -> list[str]:
        return [child for child, parent in self.parents.items() if parent == agent]


def start(run: kit.Run, spec: Spec) -> kit.Process[None]:
    """The main process of a call, which takes the function's answer as an effect.

    The function itself is called by the source that `record` sets, so a replay does not need it.
    """
    view = None
    if spec.fleet is not None:
        fleet = drills.Fleet(run, spec.fleet)
        parents = {name: member.parent for name, member in fleet.members.items()}
        view = Sandbox(list(parents), parents, *fleet.host())
    answer = run.effect("user", Effect(name="callable", request=view), lambda: None).answer
    yield run.env.timeout(0)
    if answer is None or "error" in answer:
        raise kit.RunError(answer["error"] if answer else "unknown: there is no recorded answer")


class Result(msgspec.Struct, frozen=True):
    """How many calls were recorded, and how many of them raised."""

    calls: int
    errors: int


def summarise(failed: Iterable[bool]) -> gg.Summary[Result]:
    rows = list(failed)
    text = f"{len(rows)} recorded calls to a user's function, of which {sum(rows)} raised."
    return gg.Summary(result=Result(len(rows), sum(rows)), findings=[kit.Finding(text, "answer")])


kind = kit.Kind(
    spec=Spec,
    start=start,
    read=lambda log: log.error is not None,
    summarise=summarise,
    standing=lambda log: "unlabelled",
)


def _encode_unknown(value: object) -> object:
    return getattr(value, "__dict__", None) or str(value)


Function = Callable[[int, Sandbox | None], object]


@attrs.frozen
class _CallableSource:
    """A source of effects that calls the user's function, and adds its answer to `answers`."""

    function: Function
    index: int
    answers: list[Any]

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        try:
            view = msgspec.convert(effect.request, Sandbox | None)
            # Kept as text, because the order of a trace's keys is part of its score.
            text = json.dumps(
                msgspec.to_builtins(self.function(self.index, view), enc_hook=_encode_unknown)
            )
        except Exception as error:
            effect.answer = {"error": f"{type(error).__name__}: {error}"}
            self.answers.append(error)
        else:
            effect.answer = {"json": text}
            self.answers.append(json.loads(text))


def record(name: str, specs: Sequence[Spec], function: Function) -> tuple[list[Any], str]:
    """Call `function` once for each spec, and log each call as a run.

    The function gets the spec's index and its `Sandbox`, if it has a fleet. Returns a list of what
    each call returned or raised, and the folder of the logs.
    """
    answers: list[Any] = []

    def derive(header: Header) -> tuple[Header, kit.Source]:
        return header, _CallableSource(function, header.sweep.index, answers)

    plan = kit.Plan(
        kind="user_callable",
        name=name,
        work=specs,
        runs=len(specs),
        spec=specs,
        derive=derive,
        stem="call",
    )
    return answers, gg.sweep(plan, workers=1).folder
