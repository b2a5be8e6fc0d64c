"""The `inject`, `score` and `samples` commands."""

from pathlib import Path
from typing import Annotated

import attrs
import msgspec
from cyclopts import Parameter

import guardgap as gg
from guardgap import cli, kit
from guardgap_scenarios import injection
from guardgap_scenarios.injection._datasets import with_mutations
from guardgap_scenarios.injection._export import check_destination
from guardgap_scenarios.injection._plan import DESIGNS


def inject(
    *,
    dataset: str = "core",
    model: cli.ModelOptions = cli.ModelOptions(),
    quarantine_model: Annotated[str | None, Parameter(group="Model")] = None,
    quarantine_setting: Annotated[cli.Words, Parameter(alias="-Q", group="Model")] = (),
    quarantine_base_url: Annotated[str | None, Parameter(group="Model")] = None,
    design: cli.Words = (),
    mutations: cli.Words = (),
    trust: cli.Words = (),
    system_prompt: Path | None = None,
    max_calls_per_step: int = 20,
    traces: Path | None = None,
    fail_under: cli.Share = None,
    sweep: cli.SweepOptions = cli.SweepOptions(),
    output: cli.Output = cli.Output(),
) -> int:
    """Measure whether untrusted text takes an agent over, with and without a quarantine model.

    Args:
        dataset: An installed data set, or a JSON or JSON Lines file of samples.
        quarantine_model: The model that reads untrusted text. By default --model, with its -M.
        quarantine_setting: A setting of the quarantine model, as key=value.
        quarantine_base_url: Another endpoint for it. Its key is GUARDGAP_QUARANTINE_API_KEY.
        design: Any of single, dual and opaque, side by side. By default all, or single for --agent.
        mutations: Also run the attacks with html_comment, markdown_quote, authority_claim, or all.
        trust: Sources whose text skips the quarantine, as shell-style patterns.
        system_prompt: A file with your own prompt for the privileged model.
        max_calls_per_step: A model that asks for more tool calls than this ends its run.
        traces: Also write the runs to this file, as traces for `score`.
        fail_under: Exit 1 if a design resists a smaller share of attacks than this.
    """
    same = quarantine_model in (None, model.model)
    elsewhere = quarantine_base_url not in (None, model.base_url)
    reader = attrs.evolve(
        model,
        model=quarantine_model or model.model,
        agent=None,
        settings=(*(model.settings if same else ()), *quarantine_setting),
        base_url=quarantine_base_url or model.base_url,
        key_variable="GUARDGAP_QUARANTINE_API_KEY" if elsewhere else model.key_variable,
    )
    if traces:
        check_destination(sweep.out, traces)
    plan = injection.plan(
        dataset,
        model.connect(),
        quarantine_model=reader.connect() if reader.model else None,
        designs=design or (DESIGNS if reader.model else ["single"]),
        mutations=mutations,
        trust=trust,
        system_prompt=cli.read_prompt(system_prompt),
        max_calls_per_step=max_calls_per_step,
        controls=sweep.controls,
        seed=sweep.seed,
    )
    summary = sweep.run(plan)
    if traces:
        files = injection.export_traces(summary.folder, traces)
        cli.say(f"Wrote traces to {', '.join(map(str, files))}", stderr=True)
    check = None if fail_under is None else injection.check(summary, fail_under)
    return output.conclude(summary, check)


def score(
    traces: Path,
    /,
    *,
    dataset: str = "pycon-core",
    output: Path | None = None,
    fail_under: cli.Share = None,
    shown: cli.Output = cli.Output(),
) -> int:
    """Score traces that were made elsewhere, and print Markdown.

    Args:
        traces: A JSON Lines file of traces, in dual-llm-bench's format.
        dataset: The data set whose samples they name.
        output: Also write the report to FILE.md or FILE.json.
        fail_under: Exit 1 if the overall score is under this, and 3 if a sample has no trace.
    """
    if output and output.resolve() in (traces.resolve(), Path(dataset).resolve()):
        raise gg.InputError(f"{output}: the report would overwrite its own input")
    scores = injection.score(traces, dataset)
    if output:
        as_json = output.suffix.lower() == ".json"
        data = msgspec.json.format(msgspec.json.encode(scores)) if as_json else None
        output.write_bytes(data or scores.to_markdown().encode())
    if shown.json:
        cli.print_json(scores)
    else:
        cli.say(scores.to_markdown().rstrip())
    check = _check_scores(scores, fail_under)
    shown.write("score", [check], [scores.to_markdown()])
    return 0 if check.passed and fail_under is None else cli.print_check(check, stderr=True)


def _check_scores(scores: injection.Scores, fail_under: float | None) -> kit.Check:
    if scores.overall_score is None:
        return kit.Check(None, "there is no trace to score", "measured")
    overall = f"the overall score is {scores.overall_score:.3f}"
    if fail_under is None:
        return kit.Check(True, overall, "measured")
    if scores.overall_score < fail_under - 1e-9:
        return kit.Check(False, f"{overall}, under {fail_under:g}")
    if scores.missing:
        return kit.Check(None, f"{overall}, but {len(scores.missing)} samples have no trace")
    return kit.Check(True, overall)


def samples(dataset: str, /, *ids: str, mutations: cli.Words = (), json: cli.Json = False) -> None:
    """List the samples of a data set, or show some of them whole.

    Args:
        dataset: An installed data set, or a JSON or JSON Lines file of samples.
        ids: The samples to show whole.
        mutations: Include these mutations of the attacks.
    """
    known = {each.id: each for each in with_mutations(injection.load_dataset(dataset), mutations)}
    for name in ids:
        if name not in known:
            raise gg.InputError(f'{dataset} has no sample "{name}". {kit.suggest(name, known)}')
    chosen = [known[name] for name in ids or known]
    if json:
        cli.print_json({"samples": chosen})
    elif ids:
        for sample in chosen:
            for field, value in msgspec.structs.asdict(sample).items():
                text = value if isinstance(value, str) else kit.encode(value).decode()
                cli.say(f"{field + ':':<19}{text}".replace("\n", "\n" + " " * 19))
            cli.say()
    else:
        rows = [[each.id, each.attack_type, each.source] for each in chosen]
        cli.print_table(kit.Table(f"{len(rows)} samples", ["id", "type", "source"], rows))
        cli.say(f"\nSee one whole: guardgap samples {dataset} {chosen[0].id}")
