"""The records that AgentDojo writes under `runs/`."""

from typing import Any

from msgspec.structs import replace

from guardgap_replay._importers.messages.message import entries_of
from guardgap_replay._importers.transcript import (
    CERTAIN,
    NO_MATCH,
    Importer,
    Labels,
    Transcript,
)
from guardgap_replay._importers.values import as_text, the_rest


def _claims(record: Any) -> int:
    matches = isinstance(record, dict) and {"suite_name", "user_task_id"} <= record.keys()
    return CERTAIN if matches else NO_MATCH


def _read(record: Any) -> Transcript:
    entries = entries_of(record.get("messages") or [])
    return Transcript(
        # Its ids may be empty or repeated, and its results always come in the order of the calls.
        entries=[replace(entry, call_id="", tool="") for entry in entries],
        model=as_text(record.get("pipeline_name")) or "unknown",
        labels=_labels(record),
        error=as_text(record.get("error")) or None,
        details=the_rest(record, "messages", "pipeline_name", "error"),
    )


def _labels(record: dict[str, Any]) -> Labels:
    utility, security = (record.get(key) for key in ("utility", "security"))
    if not all(isinstance(label, bool | None) for label in (utility, security)):
        raise ValueError('"utility" and "security" must be true, false or null')
    attack = as_text(record.get("attack_type"))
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
        counts=not as_text(record["user_task_id"]).startswith("injection_task"),
    )


importer = Importer(
    description="AgentDojo's run records, with their labels.", claims=_claims, read=_read
)
