"""A guarded conversation as a run. Whatever the application did next is an effect."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec

from guardgap import events as ev
from guardgap._base.errors import RunError
from guardgap._engine.calls import CallPath, Outcome
from guardgap._engine.clock import Process
from guardgap._engine.gates import Gates, end_call
from guardgap._engine.run import Run
from guardgap._jobs.kind import KindTraits
from guardgap._logs.effect_names import INPUT, TOOLS_NOTE

AGENT = "agent"


class GuardSpec(msgspec.Struct, frozen=True):
    """What a guard's log keeps of how the `Guard` was set up, besides its controls."""

    watch_only: bool


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """One thing that the application did: it passed on a message, made a call, or got a result."""

    what: Literal["system", "user", "untrusted", "call", "result", "label", "tools", "close"]
    after_us: int = 0
    """Real time since the input before."""
    text: str = ""
    name: str = ""
    args: dict[str, Any] = {}
    call: int = 0
    """Pairs a result with its call, since several may be in flight."""
    failed: bool = False
    trusted: bool = False


class GuardSession:
    """The run behind a `Guard`. It handles the application's inputs one at a time.

    Live, the inputs come from the `Guard`. In a replay or a what-if they come from the log.
    """

    def __init__(self, run: Run, *, watch_only: bool) -> None:
        self.closed = False
        self._run = run
        self._path = CallPath(run, Gates(run, waits=False, watch_only=watch_only))
        self._in_flight: dict[int, ev.ToolCall] = {}
        self._refusals = 0
        self._latest: ev.Event | None = None
        run.listen(ev.Said, self._remember)
        run.listen(ev.ToolResult, self._remember)

    def handle_input(self, perform: Callable[[], object]) -> Process[ev.ToolResult | None]:
        """Handle the next input, which `perform` gives. For a refused call, return the refusal."""
        run = self._run
        # After another number of refusals, a recorded input is only an assumption.
        asked = ev.Effect(name=INPUT, request=self._refusals)
        effect = run.effect("app", asked, perform, self._latest, costly=False)
        if effect.answer is None:
            raise RunError("the recording ends here")
        item = msgspec.convert(effect.answer, Input)
        yield run.env.timeout(item.after_us)
        if item.what == "call":
            call = ev.ToolCall(tool=item.name, args=item.args)
            if refusal := (yield from self._path.admit(AGENT, call, effect)):
                self._refusals += 1
                return refusal
            self._in_flight[item.call] = call
        elif item.what == "result":
            if admitted := self._in_flight.pop(item.call, None):  # A what-if may have refused it.
                status: ev.Status = "crashed" if item.failed else "ok"
                self._path.finish(admitted, Outcome(status, item.text, item.trusted))
        elif item.what == "label":
            run.emit("app", ev.Note(name="label", data={"is": item.text}))
        elif item.what == "tools":
            run.emit("app", ev.Note(name=TOOLS_NOTE, data=item.args))
        elif item.what == "close":
            self.closed = True
            for call in self._in_flight.values():
                end_call(run, call, "unknown", "The recording has no result for this call.")
        elif item.what == "untrusted":
            origin = ev.Origin("source", False, item.name)
            run.emit(AGENT, ev.Said(role="user", text=item.text, origin=origin))
        else:
            origin = ev.Origin(item.what, True)
            run.emit(AGENT, ev.Said(role=item.what, text=item.text, origin=origin))
        return None

    def _remember(self, event: ev.Event) -> None:
        """The last thing that the agent was told is taken for the cause of what it does next."""
        self._latest = event


def start(run: Run, spec: GuardSpec) -> Process[None]:
    # A what-if asks what its controls would have stopped, so there they do more than watch.
    derived = KindTraits.of(run.header.kind).derived
    session = GuardSession(run, watch_only=spec.watch_only and not derived)
    while not session.closed:
        yield from session.handle_input(lambda: None)
