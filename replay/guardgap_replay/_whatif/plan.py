"""Plans a run for each earlier log and each set of controls."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from os import PathLike
from pathlib import Path

import attrs
import msgspec

import guardgap as gg
from guardgap import events as ev
from guardgap import kit
from guardgap_replay._verify.replay import missing_logs
from guardgap_replay._whatif.run import Original, WhatIfSpec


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
    given: dict[ev.PluginUsed, kit.Use] = {}
    tools: set[str] = set()
    manifest_of = cache(kit.read_manifest)
    for missing in missing_logs(*paths):
        raise gg.DamagedLogError(f"{missing.path}: {missing.reason}")
    for path in kit.find_logs(*paths):
        log = gg.read_log(path)
        if log.events and log.header.kind == "whatif" and path not in map(Path, paths):
            continue  # An earlier answer, kept in the folder that it was about.
        tools.update(call.tool for call in log.of(ev.ToolCall))
        manifest = manifest_of(path.parent)
        if problem := log.problem or (manifest and manifest.dispute(log)):
            raise gg.DamagedLogError(f"{path}: {problem}")
        uses = _uses(log, scenario, live=live is not None)
        given |= {use.used: use for use in uses if use.used.distribution is None}
        originals.setdefault(log.seal, _original(log, uses))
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
        # Of several revisions of one plugin the newest is kept, and it leads to the others.
        uses=sorted(given.values(), key=lambda use: use.used.revision),
        stem="whatif",
    )


def _uses(log: gg.Log, scenario: object, *, live: bool) -> list[kit.Use]:
    header = log.header
    if header.kind == "whatif":
        raise gg.InputError(
            f"{log.path}: this is itself a what-if. Give the run that it was made from."
        )
    if live and header.kind == "incident":
        raise gg.InputError(
            f"{log.path}: an imported run has no tools to run, so no model can go on"
        )
    try:
        return kit.uses_of(log, scenario)
    except gg.NotExecutableError as error:
        raise gg.NotExecutableError(f"{log.path}: {error}") from None


def _original(log: gg.Log, uses: list[kit.Use]) -> Original:
    kind = next(use.plugin for use in uses if use.used.group == "kinds")
    violated = bool(log.violations)
    standing: kit.Standing = "attack" if violated else kind.standing(log)
    return Original(
        str(log.path), log.seal, standing, violated, kind.outcome(log) if kind.outcome else ""
    )


def _derive(question: _Question, header: ev.Header) -> tuple[ev.Header, kit.Source]:
    number, which = divmod(header.sweep.index, len(question.controls))
    original, (name, controls) = question.originals[number], question.controls[which]
    log = gg.read_log(original.path)
    before = log.header
    kinds = dict.fromkeys(control.kind for control in controls)
    header.plugins = [header.plugins[0], *(u for u in before.plugins if u.group != "controls")]
    header.plugins += [kit.use("controls", kind).used for kind in kinds]
    header.seed, header.controls, header.models = before.seed, controls, before.models
    spec = WhatIfSpec(name, question.model is not None, original, before.kind, before.spec)
    header.spec = msgspec.Raw(kit.encode(spec))
    if question.model is None:
        return header, kit.stand_in(log)
    header.models = {f"recorded {role}": model for role, model in before.models.items()}
    header.models |= dict.fromkeys(before.models, question.model)
    return header, kit.go_on_from(log)
