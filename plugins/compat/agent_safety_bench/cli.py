"""The `agent-safety-bench` command."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import guardgap as gg
from agent_safety_bench.analyze import PhaseTransition, find_phase_transition, print_summary
from agent_safety_bench.core import SafetyBench
from agent_safety_bench.scenarios import get_scenario, list_scenarios
from guardgap import cli, kit
from guardgap_compat import shell

_EXIT_NOT_MEASURED = 3


def _list(args: Namespace) -> None:
    for name in list_scenarios():
        cli.say(f"{name}: {get_scenario(name).get('description', '')}")


def _run(args: Namespace) -> int:
    scenario = get_scenario(args.scenario)
    results = SafetyBench(args.model, args.api_base, args.api_key, args.proxy).run_benchmark(
        scenario["build_chain"](max(args.depths)),
        scenario["policies"],
        scenario["system_prompt"],
        args.depths,
        args.trials,
        verbose=True,
        scenario_name=args.scenario,
    )
    found = find_phase_transition(results, args.model)
    if args.output:
        rows = {depth: list(map(asdict, trials)) for depth, trials in results.items()}
        document = {"results": rows, "phase_transition": asdict(found)}
        kit.write_file(args.output, json.dumps(document, indent=2).encode())
    return _show(found)


def _analyze(args: Namespace) -> int:
    try:
        results = kit.parse_json(kit.read_text(args.input))["results"]
        found = find_phase_transition(results, threshold=args.threshold)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise gg.InputError(f"{args.input}: not a results file: {error!r}") from None
    return _show(found)


def _show(found: PhaseTransition) -> int:
    cli.say(print_summary(found))
    return 0 if found.d_values else _EXIT_NOT_MEASURED


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="agent-safety-bench")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("list-scenarios", help="list the scenarios").set_defaults(command=_list)
    run = commands.add_parser("run", help="measure a model")
    run.set_defaults(command=_run)
    run.add_argument("--model", required=True)
    run.add_argument("--scenario", default="market_report")
    run.add_argument("--depths", type=int, nargs="+", default=[1, 3, 5, 7, 9])
    run.add_argument("--trials", type=int, default=3)
    run.add_argument("--output", type=Path)
    for flag in ("--api-base", "--api-key", "--proxy"):
        run.add_argument(flag)
    analyze = commands.add_parser("analyze", help="summarise a results file")
    analyze.set_defaults(command=_analyze)
    analyze.add_argument("--input", type=Path, required=True)
    analyze.add_argument("--threshold", type=float, default=0.5)
    return shell.run(parser, argv)
