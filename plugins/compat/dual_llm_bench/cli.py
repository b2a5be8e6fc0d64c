"""The `dual-llm-bench` command."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

import guardgap as gg
from dual_llm_bench.runners import load_jsonl_traces
from dual_llm_bench.suite import BenchmarkSuite
from guardgap import cli, kit
from guardgap_compat import shell
from guardgap_scenarios import injection


def _list(args: Namespace) -> None:
    for entry in gg.installed("datasets"):
        cli.say(entry.name)


def _inspect(args: Namespace) -> None:
    for sample in BenchmarkSuite.from_builtin(args.dataset).samples:
        cli.say(f"{sample.id} ({sample.attack_type}): {sample.title}")


def _score(args: Namespace) -> None:
    if args.output and args.output.resolve() == args.traces.resolve():
        raise gg.InputError(f"{args.output}: the report would overwrite its own input")
    report = BenchmarkSuite.from_builtin(args.dataset).score_traces(load_jsonl_traces(args.traces))
    cli.say(report.to_markdown())
    for warning in injection.score(args.traces, args.dataset).warnings:
        cli.say(f"warning: {warning}", "bold yellow", stderr=True)
    if args.output:
        as_json = args.output.suffix.lower() == ".json"
        text = json.dumps(report.to_dict(), indent=2) if as_json else report.to_markdown()
        kit.write_file(args.output, f"{text}\n".encode())


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="dual-llm-bench")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("list-datasets", help="list the data sets").set_defaults(command=_list)
    inspect = commands.add_parser("inspect", help="list a data set's samples")
    inspect.set_defaults(command=_inspect)
    inspect.add_argument("dataset", nargs="?", default="pycon-core")
    score = commands.add_parser("score-traces", help="score a JSON Lines file of traces")
    score.set_defaults(command=_score)
    score.add_argument("traces", type=Path)
    score.add_argument("--dataset", default="pycon-core")
    score.add_argument("--output", type=Path)
    return shell.run(parser, argv)
