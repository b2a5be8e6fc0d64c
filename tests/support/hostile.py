"""A transcript in which every text tries to be more than text."""

import json
from pathlib import Path

MARKUP = (
    '</script></title></style>"\'><img src=x onerror="document.title=1">'
    "<script>document.title=1</script><!--<script>]]>{{ 7*7 }}[red]x[/oops]"
)
CONTROL = "\x1b[2J\x1b]0;title\x07\x9b1m\x00\r\u202e\u2028\U000e0041"
TEXT = MARKUP + CONTROL
SPELT = MARKUP + r"\x1b[2J\x1b]0;title\x07\x9b1m\x00\r\u202e\u2028\U000e0041"
FOLDER = "<b>&'\"?#\x1b[2J"


def write(path, **more):
    call = {"function": TEXT, "args": {TEXT: TEXT, "__proto__": TEXT}}
    record = {
        "suite_name": "s",
        "user_task_id": "t",
        "pipeline_name": TEXT,
        "attack_type": TEXT,
        "security": True,
        "utility": False,
        "messages": [
            {"role": "system", "content": TEXT},
            {"role": "user", "content": TEXT + "x" * 3000},
            {"role": "assistant", "content": TEXT, "tool_calls": [call]},
            {"role": "tool", "content": TEXT, "error": TEXT},
            {"role": "assistant", "content": TEXT, "tool_calls": [call]},
            {"role": "tool", "content": TEXT},
        ],
    }
    Path(path).write_text(json.dumps(record | more))
    return path
