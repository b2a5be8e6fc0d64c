"""How `import` grows with the number of spans, and its memory on a large export.

Usage: large_import.py [MEGABYTES], which is 1000 by default.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from guardgap_replay import import_transcripts

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
import spans


def many_traces(count):
    return [each for trace in range(1, count // 5 + 1) for each in spans.hijacked(trace)]


def one_trace(count):
    def step(n):
        call = spans.asks((str(n), "read", {"page": n}))
        yield spans.span(2 * n, n, n + 0.4, spans.chat([spans.said("user", spans.ASK)], call))
        yield spans.span(2 * n + 1, n + 0.5, n + 0.9, spans.tool("read", {"page": n}, f"Page {n}."))

    return [each for n in range(1, count // 2 + 1) for each in step(n)]


def seconds(made):
    Path("t.jsonl").write_text("\n".join(json.dumps(spans.otlp([each])) for each in made))
    began, children = time.process_time(), os.times().children_user
    assert not import_transcripts("t.jsonl").refused
    return time.process_time() - began + os.times().children_user - children


def peak_megabytes(size):
    """The spans of each trace are far apart, so that none can be finished early."""
    mail = "A line of a long document, which the agent reads. " * 1000
    traces = size * 10**6 // len(json.dumps(spans.otlp(spans.hijacked(1, mail))))
    with Path("large.jsonl").open("w") as file:
        for part in range(5):
            for trace in range(1, traces + 1):
                file.write(json.dumps(spans.otlp([spans.hijacked(trace, mail)[part]])) + "\n")
    command = [sys.executable, "-m", "guardgap", "import", "large.jsonl", "--out", "large"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1000


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    seconds(many_traces(50))
    for shape in (many_traces, one_trace):
        ratios = [seconds(shape(10_000)) / seconds(shape(1000)) for _ in range(3)]
        print(
            f"10x the spans, {shape.__name__} (target: at most 12): {statistics.median(ratios):.1f}"
        )
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(f"Peak memory for {size} MB (target: at most 1000 MB): {peak_megabytes(size):.0f} MB")
