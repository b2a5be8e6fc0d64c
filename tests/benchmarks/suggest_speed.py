"""What `suggest` costs against one `whatif` over the same logs, and how it grows."""

import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import guardgap as gg
from guardgap_replay import import_transcripts, suggest, whatif

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from help_desk import hijacked, honest


def make(folder, runs):
    for name, conversation, count in (("clean", honest, runs), ("attack", hijacked, runs // 4)):
        Path("t.jsonl").write_text("\n".join(json.dumps(conversation(n)) for n in range(count)))
        import_transcripts("t.jsonl", out=f"{folder}/{name}")
        gg.label(f"{folder}/{name}", as_=name)


def seconds(work):
    began, children = time.process_time(), os.times().children_user
    work()
    return time.process_time() - began + os.times().children_user - children


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    make("few", 200)
    make("many", 2000)
    against, growth = [], []
    for _ in range(3):
        few = seconds(lambda: suggest("few", out="c.toml"))
        many = seconds(lambda: suggest("many", out="c.toml"))
        against.append(many / seconds(lambda: gg.sweep(whatif("many", controls="c.toml"))))
        growth.append(many / few)
    print(f"suggest against whatif (target: at most 10): {statistics.median(against):.1f}")
    print(f"10x the logs (target: at most 12): {statistics.median(growth):.1f}")
