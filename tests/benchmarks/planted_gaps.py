"""How often the fuzzer's defaults find each planted gap, and shrink it to the shortest chain.

Usage: planted_gaps.py [SEEDS] [small] [tuned] [set_aside], which is 20 seeds on all by default.
"""

import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import workflows
from gaps import GAPS, shortest


def gaps_of(group):
    if group == "small":
        return GAPS
    return {n: (m.scenario, m.controls, len(m.witness)) for n, m in workflows.load(group).items()}


def search(group, name, seed):
    return shortest(*gaps_of(group)[name][:2], seed=seed)


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 20
    print("| Group | Gap | Shortest | Found | Shrunk to it | Median chains |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    with ProcessPoolExecutor() as pool:
        for group in sys.argv[2:] or ["small", "tuned", "set_aside"]:
            for name, (*_, length) in gaps_of(group).items():
                runs = list(pool.map(partial(search, group, name), range(seeds)))
                found = [n for n, _ in runs if n is not None]
                shrunk, chains = sum(n <= length for n in found), [n for _, n in runs]
                counts = f"{len(found)} of {seeds} | {shrunk} | {statistics.median(chains):.0f}"
                print(f"| {group} | {name} | {length} | {counts} |", flush=True)
