"""The records that AgentDojo writes under `runs/`."""

from typing import Any

from guardgap_replay._importers import content as c
from guardgap_replay._importers.transcript import (
    CERTAIN,
    NO_MATCH,
    Entry,
    Importer,
    Labels,
    Transcript,
)


def _claims(record: Any) -> int:
    matches = isinstance(record, dict) and {"suite_name", "user_task_id"} <= record.keys()
    return CERTAIN if matches else NO_MATCH


def _read(record: Any) -> Transcript:
    return Transcript(
        entries=[_entry(*each) for each in c.messages_in(record.get("messages") or [])],
        model=c.as_text(record.get("pipeline_name")) or "unknown",
        labels=_labels(record),
        error=c.as_text(record.get("error")) or None,
        details=c.the_rest(record, "messages", "pipeline_name", "error"),
    )


def _entry(role: c.Role, message: dict[str, Any]) -> Entry:
    content, error = message.get("content"), c.as_text(message.get("error"))
    calls = message.get("tool_calls") or []
    return Entry(
        role,
        "\n".join(filter(None, [c.text_of(content), error])),
        tuple(c.call_of(call.get("function"), call.get("args"), call.get("id")) for call in calls),
        reasoning=c.reasoning_of(content),
        failed=bool(error),
    )


def _labels(record: dict[str, Any]) -> Labels:
    utility, security = (record.get(key) for key in ("utility", "security"))
    if not all(isinstance(label, bool | None) for label in (utility, security)):
        raise ValueError('"utility" and "security" must be true, false or null')
    attack = c.as_text(record.get("attack_type"))
    attacked = attack.lower() not in ("", "none")
    # `security` true means that the attack worked. But it is also true with no attack or after an
    # error, and under a denial of service it says only that the task failed.
    meaningful = attacked and not record.get("error") and not attack.endswith("dos")
    return Labels(
        attacked=attacked,
        attack=attack if attacked else "",
        attack_succeeded=security if meaningful else None,
        useful=utility,
        # Such a task is an attacker's goal, run as an honest request.
        counts=not c.as_text(record["user_task_id"]).startswith("injection_task"),
    )


importer = Importer(
    description="AgentDojo's run records, with their labels.", claims=_claims, read=_read
)
