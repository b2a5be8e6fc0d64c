"""How cost grows with the length of a run. Each figure is a ratio measured in one run."""

import io
import json
import statistics
import tempfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import guardgap as gg
from guardgap._main import main

GATES = {
    "deny_tools": {"tools": ["shred"]},
    "allow_arguments": {"argument": "to", "allowed": ["*@customer.example"]},
    "human_approval": {"tools": ["shred"]},
    "provenance": {},
    "taint": {"sources": ["shred"]},
    "require_order": {"after": ["read"], "result_matches": "{to}"},
    "budget": {"limit": 1e9, "per": ["to"]},
    "rate_limit": {"tools": ["*"], "max_calls": 10**6, "window_ms": 1e9},
    "spawn_quota": {"tools": ["*"], "max_new_agents": 10**6, "count_lag_ms": 5},
    "python": {"function": "rail.py:rail"},
}
CALLS = 40


def ticket(n):
    return f"id: {n}\nfrom: u{n}@customer.example\nbody: Hello, my order {n} has not come yet."


def gate_ratio(kind, settings):
    """Two guards, after 50 and 5,000 results, take turns to send to addresses not yet used."""
    control = {"kind": kind, "tools": ["send"]} | settings
    sends, times = {}, {50: [], 5000: []}
    for size in times:
        guard = gg.Guard([control], f"{kind}-{size}.jsonl")
        guard.wrap(lambda: None, name="shred")
        read, sends[size] = (
            guard.wrap(ticket, name="read"),
            guard.wrap(lambda to: "ok", name="send"),
        )
        for n in range(size):
            read(n)
    for back in range(1, CALLS):
        for size, send in sends.items():
            began = time.perf_counter()
            send(f"u{size - back}@customer.example")
            times[size].append(time.perf_counter() - began)
    return statistics.median(times[5000]) / statistics.median(times[50])


def seconds(line):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        began = time.process_time()
        assert main(line.split()) == 0
        return time.process_time() - began


def command_seconds(calls, attempt):
    messages = [{"role": "user", "content": "Answer my mail."}]
    for n in range(calls):
        name, args = ("send", {"to": f"u{n - 1}@customer.example"}) if n % 2 else ("read", {"n": n})
        call = {"id": str(n), "function": {"name": name, "arguments": json.dumps(args)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append(
            {"role": "tool", "tool_call_id": str(n), "content": "ok" if n % 2 else ticket(n)}
        )
    Path("t.json").write_text(json.dumps(messages))
    old, new = f"old-{calls}-{attempt}", f"new-{calls}-{attempt}"
    seconds(f"import t.json --out {old}")
    return {
        "whatif": seconds(f"whatif {old} --controls c.toml --out {new}"),
        "diff": seconds(f"diff {old}/incident-001.jsonl {new}/whatif-001.jsonl"),
        "show": seconds(f"show {new}/whatif-001.jsonl"),
    }


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    Path("rail.py").write_text("def rail(call, history):\n    return history[-1].ran\n")
    print("A call after 5,000 results / after 50 (target: at most 3)")
    for kind, settings in GATES.items():
        print(f"  {kind:<16}{gate_ratio(kind, settings):5.2f}")
    kinds = ['"provenance"', '"python"\nfunction = "rail.py:rail"', '"taint"']
    tables = (f'[[control]]\nkind = {kind}\ntools = ["send"]\n' for kind in kinds)
    Path("c.toml").write_text("".join(tables))
    pairs = [(command_seconds(500, n), command_seconds(5000, n)) for n in range(3)]
    print("5,000 calls / 500 (target: at most 12)")
    for name in pairs[0][0]:
        ratios = [long[name] / short[name] for short, long in pairs]
        print(f"  {name:<16}{statistics.median(ratios):5.1f}")
