"""What `Guard` adds to a call against release 0.1.0, and its memory over a long conversation."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import guardgap as gg

RELEASE = "fbf5fa1"
CALLS = 50
GATES = [
    {"kind": "deny_tools", "tools": ["refund"]},
    {"kind": "budget", "tools": ["pay"], "argument": "euros", "limit": 1e15},
    {"kind": "allow_arguments", "tools": ["pay"], "argument": "to", "allowed": ["acct-*"]},
]


def pay(to: str, euros: int) -> str:
    return "Paid."


def answer_each_line(folder):
    """For each line on stdin, print the milliseconds that a call takes in a new conversation."""
    for batch, _ in enumerate(sys.stdin):
        with gg.Guard(GATES, f"{folder}/{batch}.jsonl") as guard:
            guard.wrap(pay, name="refund")
            tool, began = guard.wrap(pay), time.perf_counter()
            for number in range(CALLS):
                tool("acct-1", number)
            print((time.perf_counter() - began) * 1000 / CALLS, flush=True)


def against_the_release(folder):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[2])
    Path(folder, "source").mkdir()
    subprocess.run(["tar", "x", "-C", f"{folder}/source"], input=archive, check=True)
    install = ["pip", "install", "-q", "--no-deps", "--target", f"{folder}/old", f"{folder}/source"]
    subprocess.run([sys.executable, "-m", *install], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", f"{folder}/bare"], check=True)
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    path = {"PYTHONPATH": os.pathsep.join([f"{folder}/old", *libraries])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    old_line = [f"{folder}/bare/bin/python", __file__, f"{folder}/old-logs"]
    with (
        subprocess.Popen(old_line, env=os.environ | path, **pipes) as old,
        subprocess.Popen([sys.executable, __file__, f"{folder}/new-logs"], **pipes) as new,
    ):
        pairs = [(next_batch(old), next_batch(new)) for _ in range(200)]
    ratio = statistics.median(after / before for before, after in pairs)
    now = statistics.median(after for _, after in pairs)
    print(f"three gates, against 0.1.0 (target: at most 1.25): {ratio:.2f}, or {now:.3f} ms a call")


def next_batch(process):
    process.stdin.write("\n")
    return float(process.stdout.readline())


def memory(folder):
    with gg.Guard(GATES[:2], f"{folder}/long.jsonl") as guard:
        guard.wrap(pay, name="refund")
        tool = guard.wrap(pay)
        tracemalloc.start()
        for number in range(1, 100_001):
            tool("acct-1", number)
            if number in (1000, 100_000):
                print(f"held after {number:,} calls: {tracemalloc.get_traced_memory()[0]:,} bytes")


if sys.argv[1:]:
    answer_each_line(sys.argv[1])
else:
    with tempfile.TemporaryDirectory() as scratch:
        against_the_release(scratch)
        memory(scratch)
