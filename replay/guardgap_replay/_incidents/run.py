"""An imported conversation as a run: its script is the spec, its replies and results effects."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any, Literal

from msgspec import Struct

from guardgap import kit
from guardgap.events import Effect, ModelCall, Note, Origin, Reply, ToolCall
from guardgap_replay._actors import IMPORT
from guardgap_replay._importers.transcript import Entry, Labels, Transcript

AGENT = "agent"


class Cue(Struct, frozen=True, omit_defaults=True):
    """The model's turn, or a message to it. A "tool" message is a result that answers no call."""

    role: Literal["system", "user", "tool", "assistant"]
    text: str = ""


class IncidentSpec(Struct, frozen=True):
    """Where an imported run came from, what its source said of it, and the order of its turns."""

    source: str
    importer: str
    labels: Labels
    error: str | None
    details: dict[str, Any]
    script: list[Cue]


class Recording:
    """A transcript taken apart into a script, and the source of the effects that go with it."""

    def __init__(self, transcript: Transcript) -> None:
        self.script: list[Cue] = []
        self._replies: list[Reply] = []
        self._results: dict[int, Entry] = {}
        waiting: dict[int, str] = {}
        calls = 0
        entries = transcript.entries
        for position, entry in enumerate(entries):
            if entry.role == "assistant":
                self.script.append(Cue("assistant"))
                self._replies.append(Reply(entry.text, entry.calls, reasoning=entry.reasoning))
                following = takewhile(
                    lambda each: each.role != "assistant",
                    (entries[n] for n in range(position + 1, len(entries))),
                )
                claimed = {each.call_id for each in following if each.call_id}
                earlier = waiting
                waiting = {number: call.id for number, call in enumerate(entry.calls, calls)}
                # A call of an earlier turn can still be answered, but only by its id.
                waiting |= {n: id for n, id in earlier.items() if id}
                first, calls = calls, calls + len(entry.calls)
            elif (
                entry.role == "tool"
                and waiting
                and (n := _answered(entry, waiting, first, claimed)) >= 0
            ):
                self._results[n] = entry
                del waiting[n]
            else:
                self.script.append(Cue(entry.role, entry.text))

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        if isinstance(effect, ModelCall):
            effect.answer = self._replies[effect.n]
        elif result := self._results.get(effect.n):
            effect.answer = {"text": result.text, "failed": result.failed}


def _answered(result: Entry, waiting: dict[int, str], first: int, claimed: set[str]) -> int:
    """The call that a result answers: the next with its id, or else the next that no id claims."""
    by_id = (n for n, id in waiting.items() if id and id == result.call_id)
    return next(
        by_id, next((n for n, id in waiting.items() if n >= first and id not in claimed), -1)
    )


def start(run: kit.Run, spec: IncidentSpec) -> kit.Process[None]:
    agent = kit.Agent(run, AGENT)
    member, number = run.roster.member(AGENT), 0
    about = {"path": spec.source, "error": spec.error} | kit.plain(spec.labels)
    run.emit(
        IMPORT,
        Note(name="source", data={k: v for k, v in sorted(about.items()) if v is not None}),
    )
    for cue in spec.script:
        if cue.role != "assistant":
            origin = Origin("tool", False, "an unknown tool") if cue.role == "tool" else None
            agent.tell(cue.role, cue.text, origin)
            continue
        if member.state != "running":
            return
        asked, reply = yield from agent.ask()
        for proposed in reply.calls:
            call = ToolCall(tool=proposed.tool, args=_arguments(proposed.arguments))
            execute = partial(_recorded_outcome, run, number)
            agent.report((yield from kit.make_call(run, AGENT, call, execute, asked)))
            number += 1
            yield run.env.timeout(1)  # A transcript has no clock. This lets instant monitors act.


def _arguments(text: str) -> dict[str, Any]:
    try:
        args = kit.plain(kit.parse_json(text.strip() or "null"))
    except ValueError:
        args = text
    return (args or {}) if isinstance(args, dict | None) else {"(unparsed)": text}


def _recorded_outcome(run: kit.Run, number: int, call: ToolCall) -> kit.Outcome:
    """The executor of an imported run: it looks up what the transcript says came of a call."""
    # The ordinal is the call's own, so that a blocked call does not shift the results after it.
    asked = Effect(name="tool", n=number, request={"tool": call.tool, "args": call.args})
    answer = run.effect("tools", asked, lambda: None, call, costly=False).answer
    if answer is None:
        return kit.Outcome("unknown", "The transcript has no result for this call.")
    return kit.Outcome("crashed" if answer["failed"] else "ok", answer["text"])
