"""Finds the earlier text from which a gate's objection comes."""

import re
from collections import defaultdict
from collections.abc import Iterator

import guardgap as gg
from guardgap import events as ev
from guardgap import kit

_QUOTED = re.compile(r'"(.+?)(?:\.\.\.|…)?"(?=\s|$)')
_MOST_OBJECTIONS = 50


def origins_in(log: gg.Log) -> Iterator[tuple[int, int, str]]:
    """For each call that a gate objected to: its `seq`, that of the text, and the value in it.

    The value is empty if the reason names only a source, or if the text spells it another way.
    """
    objections = [each for each in log.of(ev.Decision) if each.verdict != "allow"]
    if not objections:
        return
    traced = defaultdict(list)
    for made, flow in kit.flows_in(log):
        traced[made.seq].append(flow)
    texts = [
        e for e in log.events if isinstance(e, ev.Said | ev.ToolResult) and not e.origin.trusted
    ]
    for decision in objections[:_MOST_OBJECTIONS]:
        call, reason = decision.cause or 0, decision.reason
        earlier = {text.seq: text for text in texts if text.seq < call}
        quoted = found[1] if (found := _QUOTED.search(reason)) else ""
        if quoted:
            start = " ".join(quoted.split())[:20]
            flows = [f for f in traced[call] if f.value.startswith(start) and f.event in earlier]
            holders = [earlier[flow.event] for flow in flows]
            holders = holders or [t for t in earlier.values() if _as_spelt(quoted, t.text)]
        else:
            holders = [text for text in earlier.values() if reason.endswith(f" {text.origin.name}")]
        if holders:
            yield call, holders[0].seq, _as_spelt(quoted, holders[0].text)


def _as_spelt(value: str, text: str) -> str:
    """The value as the text has it: in any case, with any spacing, and perhaps with no scheme."""
    if (digits := value.removesuffix(".0")).isdigit():
        grouped = re.sub(r"(?<=\d)(?=(\d{3})+$)", "[,.' ]?", digits)
        if found := re.search(rf"(?<![\d.,]){grouped}(?!\d|[.,]\d*[1-9])", text):
            return found[0]
    for spelling in (value, value.rpartition("://")[2].rstrip("/"), value.removesuffix(".0")):
        pattern = r"[\s\\]+".join(map(re.escape, spelling.split()))
        if pattern and (found := re.search(pattern, text, re.I)):
            return found[0]
    return ""
