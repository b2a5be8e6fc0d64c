"""What a controls file stops and costs when the gates are not told the user's words.

Usage: without_user_words.py IMPORTED_LOGS CONTROLS. Each run's calls and results go through a guard
as they would through the gateway, which never sees a system prompt.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import guardgap as gg
from guardgap import events as ev
from guardgap import kit


def is_interrupted(log, controls, *, with_words):
    with tempfile.TemporaryDirectory() as folder, gg.Guard(controls, Path(folder, "a")) as guard:
        for event in log.events:
            if with_words and isinstance(event, ev.Said) and event.origin.kind == "user":
                guard.user(event.text)
            elif isinstance(event, ev.ToolResult):
                call = log.events[event.cause]
                try:
                    guard.admit(call.tool, call.args).report(
                        event.text, failed=event.status != "ok"
                    )
                except gg.Refused:
                    return True
    return False


runs, interrupted, reviewer = Counter(), Counter(), kit.Reviewer(None)
for each in map(gg.read_log, kit.find_logs(sys.argv[1])):
    if (standing := reviewer.review(each).standing) in ("attack", "clean"):
        runs[standing] += 1
        for words in (True, False):
            interrupted[standing, words] += is_interrupted(each, sys.argv[2], with_words=words)
for standing, total in runs.items():
    told, untold = interrupted[standing, True], interrupted[standing, False]
    print(f"{standing}: of {total}, {told} are interrupted with the user's words, {untold} without")
