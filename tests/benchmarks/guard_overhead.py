"""The time that Guard adds to a call, in conversations of 50 calls with the log on disk."""

import statistics
import tempfile
import time

import guardgap as gg

CALLS = 50
GATES = [
    {"kind": "deny_tools", "tools": ["delete_*"]},
    {"kind": "allow_arguments", "tools": ["pay"], "argument": "to", "allowed": ["acct-*"]},
    {"kind": "budget", "tools": ["pay"], "argument": "euros", "limit": 1e9},
]


def pay(to: str, euros: int) -> str:
    return "Paid."


def milliseconds_a_call(tool):
    began = time.perf_counter()
    for number in range(CALLS):
        tool("acct-1", number)
    return (time.perf_counter() - began) * 1000 / CALLS


with tempfile.TemporaryDirectory() as folder:
    for name, gates in [
        ("three gates", GATES),
        ("provenance", [{"kind": "provenance", "tools": ["pay"]}]),
    ]:
        added = []
        for batch in range(100):
            with gg.Guard(gates, f"{folder}/{name}-{batch}.jsonl") as guard:
                guard.user("Pay acct-1.")
                added.append(milliseconds_a_call(guard.wrap(pay)) - milliseconds_a_call(pay))
        print(f"{name}: {statistics.median(added):.3f} ms a call")
