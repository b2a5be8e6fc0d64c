"""A guarded conversation as a run. Whatever the application did next is an effect."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import attrs
import msgspec
from msgspec.structs import replace

from guardgap import events as ev
from guardgap._base.encoding import digest, encode
from guardgap._engine.calls import CallPath, Outcome
from guardgap._engine.clock import Process
from guardgap._engine.gates import Gates, end_call
from guardgap._engine.run import Run
from guardgap._jobs.kind import KindTraits
from guardgap._logs.effect_names import APPROVAL_NOTE, INPUT, TOOLS_NOTE
from guardgap._logs.log import Log

AGENT = "agent"
STOPPED = "Blocked: an operator has stopped this agent."
_REPEATED = "Left out: this repeats a call that had to wait for a person, and here did not."
_NO_RESULT = "The recording has no result for this call."
_ID_CHARS = 12


class GuardSpec(msgspec.Struct, frozen=True):
    """What a guard's log keeps of how the `Guard` was set up, besides its controls."""

    watch_only: bool


class Answer(msgspec.Struct, frozen=True):
    """What a person said to a held call."""

    approved: bool
    by: str
    at: float
    """When, in seconds since 1970."""


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """One thing that the application did: it passed on a message, made a call, or got a result.

    With "wait" it only lets the monitors act, and with "expire" it drops the request named.
    """

    what: Literal[
        "system", "user", "untrusted", "call", "result", "label", "tools", "close",
        "resume", "wait", "expire",
    ]  # fmt: skip
    after_us: int = 0
    """Real time since the input before."""
    text: str = ""
    name: str = ""
    args: dict[str, Any] = {}
    call: int = 0
    """Pairs a result with its call, since several may be in flight."""
    failed: bool = False
    trusted: bool = False
    stopped: bool = False
    """The folder's kill switch was on."""
    answer: Answer | None = None
    """For a call that was held before."""
    repeated: bool = False
    """Only in a what-if: this attempt was held, and was made again with the same `call`."""
    unanswered: bool = False
    """Only in a what-if: the call was refused in the end, so no result will come.

    Its tool is `trusted` only if another result in the log shows that."""


class GuardSession:
    """The run behind a `Guard`. It handles the application's inputs one at a time.

    Live, the inputs come from the `Guard`. In a replay or a what-if they come from the log.
    """

    def __init__(self, run: Run, *, watch_only: bool) -> None:
        self.closed = False
        self.in_flight: dict[int, ev.ToolCall] = {}
        self.requests: dict[str, str] = {}
        """The id of each held call that has had no answer, by its `key_of`."""
        self._run = run
        self._path = CallPath(run, Gates(run, waits=False, watch_only=watch_only))
        self._refusals = 0
        self._settled: set[int] = set()
        """The `call` of each `repeated` input that was not held now, until its last attempt."""
        self._latest: ev.Event | None = None
        run.listen(ev.Said, self._remember)
        run.listen(ev.ToolResult, self._remember)

    def handle_input(self, perform: Callable[[], object]) -> Process[ev.ToolResult | None]:
        """Handle the next input, which `perform` gives. For a refused call, return the refusal."""
        run = self._run
        # After another number of refusals, a recorded input is only an assumption.
        asked = ev.Effect(name=INPUT, request=self._refusals)
        effect = run.effect("app", asked, perform, self._latest, costly=False)
        # A what-if of a log that was never sealed ends where that log does.
        item = Input("close") if effect.answer is None else msgspec.convert(effect.answer, Input)
        yield run.env.timeout(item.after_us)
        if item.what != "call":
            self._handle(item)
            return None
        call = ev.ToolCall(tool=item.name, args=item.args)
        refusal: ev.ToolResult | None
        if item.stopped:
            refusal = end_call(run, run.emit(AGENT, call, effect), "blocked", STOPPED)
        elif item.call in self._settled:
            refusal = end_call(run, run.emit(AGENT, call, effect), "cancelled", _REPEATED)
        else:
            person = partial(self._ask_person, call, item.answer) if run.header.engine > 1 else None
            refusal = yield from self._path.admit(AGENT, call, effect, person)
        is_held = refusal is not None and refusal.status == "held"
        if self.requests and not is_held:
            self.requests.pop(key_of(call.tool, call.args), None)
        if not item.repeated:
            self._settled.discard(item.call)
        elif not is_held:
            self._settled.add(item.call)
        if refusal:
            self._refusals += 1
        elif item.unanswered:
            origin = ev.Origin("tool", item.trusted, call.tool)
            unknown = ev.ToolResult(status="unknown", text=_NO_RESULT, origin=origin)
            run.emit(call.tool, unknown, call)
        else:
            self.in_flight[item.call] = call
        return refusal

    def _ask_person(
        self, call: ev.ToolCall, answer: Answer | None, why: str
    ) -> ev.ToolResult | None:
        run, key = self._run, key_of(call.tool, call.args)
        if answer is None:
            new = digest(f"{run.header.seed}/{call.seq}/{key}".encode())[:_ID_CHARS]
            request = self.requests.setdefault(key, new)
            return end_call(run, call, "held", f"{why} (request {request})")
        said = {"request": self.requests.get(key), "approved": answer.approved, "by": answer.by}
        run.emit("app", ev.Note(name=APPROVAL_NOTE, data=said), call)
        return (
            None if answer.approved else end_call(run, call, "blocked", "Blocked: a person said no")
        )

    def _handle(self, item: Input) -> None:
        run = self._run
        match item.what:
            case "result":
                if admitted := self.in_flight.pop(item.call, None):  # A what-if may refuse it.
                    status: ev.Status = "crashed" if item.failed else "ok"
                    self._path.finish(admitted, Outcome(status, item.text, item.trusted))
            case "label":
                run.emit("app", ev.Note(name="label", data={"is": item.text}))
            case "tools":
                run.emit("app", ev.Note(name=TOOLS_NOTE, data=item.args))
            case "close" | "resume":
                self.closed = item.what == "close"
                for number in list(self.in_flight):
                    if number not in self._settled:  # Or its result comes after the resume.
                        end_call(run, self.in_flight.pop(number), "unknown", _NO_RESULT)
                if item.what == "resume":
                    run.emit("app", ev.Note(name="resumed"))
            case "expire":
                self.requests = {key: id for key, id in self.requests.items() if id != item.name}
            case "untrusted":
                origin = ev.Origin("source", False, item.name)
                run.emit(AGENT, ev.Said(role="user", text=item.text, origin=origin))
            case "system" | "user":
                origin = ev.Origin(item.what, True)
                run.emit(AGENT, ev.Said(role=item.what, text=item.text, origin=origin))

    def _remember(self, event: ev.Event) -> None:
        """The last thing that the agent was told is taken for the cause of what it does next."""
        self._latest = event


def key_of(tool: str, args: dict[str, Any]) -> str:
    """Equal only for the very same call."""
    return digest(encode([tool, args]))


def for_whatif(log: Log) -> Log:
    """A conversation's log without what is no work of the application, nor of the new controls.

    An operator's stop is lifted, or any controls would be credited with it. The attempts at a held
    call become one call, which is made again only for as long as the new controls hold it too.
    """
    repeats, events = log.repeats, list(log.events)
    refused = {result.cause for result in log.of(ev.ToolResult) if result.refused}
    trusted = {
        call.tool for call, result in log.exchanges if result.executed and result.origin.trusted
    }
    asked = {
        call.seq: cause
        for call in log.of(ev.ToolCall)
        if isinstance(cause := events[call.cause or 0], ev.Effect)
    }
    for seq, effect in asked.items():
        item, last = msgspec.convert(effect.answer, Input), repeats.get(seq, seq)
        answer = replace(
            item,
            call=msgspec.convert(asked[last].answer, Input).call,
            stopped=False,
            repeated=seq in repeats,
            unanswered=last in refused,
            trusted=item.name in trusted,
        )
        events[effect.seq] = replace(effect, answer=answer)
    return attrs.evolve(log, events=events)


def start(run: Run, spec: GuardSpec) -> Process[None]:
    # A what-if asks what its controls would have stopped, so there they do more than watch.
    derived = KindTraits.of(run.header.kind).derived
    session = GuardSession(run, watch_only=spec.watch_only and not derived)
    while not session.closed:
        yield from session.handle_input(lambda: None)
