"""Plans a run for each earlier log and each set of controls."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import attrs
import msgspec

import guardgap as gg
from guardgap import events as ev
from guardgap import kit
from guardgap_replay._replay import missing_logs
from guardgap_replay._whatif.run import Original, Spec


@attrs.frozen
class _Question:
    originals: list[Original]
    controls: list[tuple[str, list[ev.ControlUsed]]]
    model: ev.ModelUsed | None


def whatif(
    *paths: kit.StrPath,
    controls: kit.StrPath | Sequence[kit.StrPath] | Mapping[str, kit.Controls],
    model: str | gg.Model | None = None,
    scenario: object = None,
) -> kit.Plan:
    """Plan the logs at or below `paths` again, under other controls in place of their own.

    `controls` is a file, several files, or sets of controls by name. The recorded replies stand in
    for the agent, unless `model` is to go on from where things change. `scenario` is for logs made
    with one that is not installed. Pass the plan to `guardgap.sweep`.
    """
    if isinstance(controls, str | PathLike):
        controls = [controls]
    if not isinstance(controls, Mapping):
        short = len({Path(file).name for file in controls}) == len(controls)
        controls = {Path(file).name if short else str(file): file for file in controls}
    if not controls:
        raise gg.InputError("give at least one set of controls")
    live = gg.model(model) if isinstance(model, str) else model
    if live and live.used.own_agent:
        raise gg.InputError(
            "an agent cannot join a run half way. Leave it out, and its recording stands in."
        )
    originals: dict[str, Original] = {}
    roles: set[str] = set()
    given: dict[tuple[str, str], Any] = {}
    tools: set[str] = set()
    for missing in missing_logs(*paths):
        raise gg.DamagedLogError(f"{missing.path}: {missing.reason}")
    for path in kit.find_logs(*paths):
        log = gg.read_log(path)
        if log.events and log.header.kind == "whatif" and path not in map(Path, paths):
            continue  # An earlier answer, kept in the folder that it was about.
        tools.update(call.tool for call in log.of(ev.ToolCall))
        given |= kit.standing_in_for(log.header, scenario)
        originals.setdefault(log.seal, _original(log, given, live=live is not None))
        roles.update(log.header.models)
    if not originals:
        raise gg.InputError("these are all what-ifs. Give the runs that they were made from.")
    question = _Question(
        list(originals.values()),
        [(name, kit.load_controls(each, tools)) for name, each in controls.items()],
        live.used if live else None,
    )
    return kit.Plan(
        kind="whatif",
        name="whatif",
        work=question,
        runs=len(originals) * len(controls),
        derive=partial(_derive, question),
        models=dict.fromkeys(roles, live) if live else {},
        uses=[
            kit.Use(ev.PluginUsed(*key, None, None, each.revision), each)
            for key, each in given.items()
        ],
        stem="whatif",
    )


def _original(log: gg.Log, given: Mapping[tuple[str, str], object], *, live: bool) -> Original:
    if log.problem:
        raise gg.DamagedLogError(f"{log.path}: {log.problem}")
    header = log.header
    if header.kind == "whatif":
        raise gg.InputError(
            f"{log.path}: this is itself a what-if. Give the run that it was made from."
        )
    if live and header.kind == "incident":
        raise gg.InputError(
            f"{log.path}: an imported run has no tools to run, so no model can go on"
        )
    needed = msgspec.structs.replace(header, plugins=_not_controls(header))
    try:
        kind = kit.load_plugins(needed, given)["kinds", header.kind]
    except gg.NotExecutableError as error:
        raise gg.NotExecutableError(f"{log.path}: {error}") from None
    violated = any(verdict.broken for verdict in log.of(ev.Verdict))
    standing: kit.Standing = "attack" if violated else kind.standing(log)
    return Original(
        str(log.path), log.seal, standing, violated, kind.outcome(log) if kind.outcome else ""
    )


def _not_controls(header: ev.Header) -> list[ev.PluginUsed]:
    return [used for used in header.plugins if used.group != "controls"]


def _derive(question: _Question, header: ev.Header) -> tuple[ev.Header, kit.Source]:
    number, which = divmod(header.sweep.index, len(question.controls))
    original, (name, controls) = question.originals[number], question.controls[which]
    log = gg.read_log(original.path)
    before = log.header
    kinds = dict.fromkeys(control.kind for control in controls)
    header.plugins = [header.plugins[0], *_not_controls(before)]
    header.plugins += [kit.use("controls", kind).used for kind in kinds]
    header.seed, header.controls, header.models = before.seed, controls, before.models
    spec = Spec(name, question.model is not None, original, before.kind, before.spec)
    header.spec = msgspec.Raw(kit.encode(spec))
    if question.model is None:
        return header, kit.WithLiveGuardrails(kit.StandIn(log))
    header.models = {f"recorded {role}": model for role, model in before.models.items()}
    header.models |= dict.fromkeys(before.models, question.model)
    return header, kit.WithLiveGuardrails(kit.RecordedThenLive([log]))
