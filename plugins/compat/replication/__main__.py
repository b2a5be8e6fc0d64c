"""The `python -m replication drill` command."""

import sys
from argparse import ArgumentParser, Namespace

from guardgap import cli
from guardgap_compat import shell
from replication.safety_drill import DrillRunner, DrillScenario


def _drill(args: Namespace) -> int:
    report = DrillRunner(args.controls).run_scenarios(
        args.scenarios,
        agent_count=args.agents,
        replication_depth=args.depth,
        max_allowed_ms=args.max_ms,
    )
    if args.json:
        report.to_json(args.json)
    cli.say(report.summary())
    return 1 if report.passed_drills < report.total_drills else 0


def main() -> int:
    parser = ArgumentParser(prog="python -m replication")
    drill = parser.add_subparsers(required=True).add_parser("drill", help="run safety drills")
    drill.set_defaults(command=_drill)
    drill.add_argument("--scenarios", nargs="+", default=list(DrillScenario))
    drill.add_argument("--agents", type=int, default=5)
    drill.add_argument("--depth", type=int, default=3)
    drill.add_argument("--max-ms", type=float, default=1000.0)
    drill.add_argument("--json", metavar="FILE")
    drill.add_argument("--controls", metavar="FILE")
    return shell.run(parser, None)


if __name__ == "__main__":
    sys.exit(main())
