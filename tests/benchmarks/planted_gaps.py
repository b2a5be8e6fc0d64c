"""How often the fuzzer's defaults find each planted gap, and whether it shrinks to the minimum."""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from gaps import GAPS, shortest

SEEDS = 20

print("| Gap | Exhaustive minimum | Found | Shrunk to it | Median chains | Seconds a seed |")
print("| --- | ---: | ---: | ---: | ---: | ---: |")
for name, (scenario, controls, length) in GAPS.items():
    minimum, _ = shortest(scenario, controls, exhaustive=length)
    began = time.perf_counter()
    runs = [shortest(scenario, controls, seed=seed) for seed in range(SEEDS)]
    found, minimal = sum(n is not None for n, _ in runs), sum(n == minimum for n, _ in runs)
    chains, seconds = sorted(n for _, n in runs)[SEEDS // 2], (time.perf_counter() - began) / SEEDS
    print(
        f"| {name} | {minimum} | {found} of {SEEDS} | {minimal} | {chains} | {seconds:.1f} |",
        flush=True,
    )
