"""The checkpoint that every call passes before it may run."""

from guardgap._engine.clock import Process
from guardgap._engine.run import Run
from guardgap.events import Decision, Origin, Status, ToolCall, ToolResult


class Gates:
    """A run's gates, in the order of the controls file.

    With `quiet`, the agent is not told why: a reason may quote a value that it must not read.
    Without `waits` no simulated time passes, and with `watch_only` an objection stops nothing.
    """

    def __init__(
        self, run: Run, *, quiet: bool = False, waits: bool = True, watch_only: bool = False
    ) -> None:
        self._waits, self._watch_only = waits, watch_only
        self._run = run
        self._quiet = quiet
        self._gates = [each for each in run._controls if hasattr(each.control, "decide")]

    def check(self, call: ToolCall) -> Process[ToolResult | None]:
        """The refusal of a call, or None if it may run."""
        run, member = self._run, self._run.roster.member(call.actor)
        for gate in self._gates:
            if member.cut_off:
                break
            if self._waits and (delay := getattr(gate.control, "decision_ms", 0)):
                yield run.wait(delay)
            decision: Decision | None = gate.control.decide(call)
            if decision is None:
                continue
            run.emit(gate.site.actor, decision, call)
            if self._watch_only and decision.verdict != "allow":
                return None
            if self._waits and decision.wait_ms:
                yield run.wait(decision.wait_ms)
            why = "." if self._quiet else f": {decision.reason}"
            if decision.verdict == "block":
                return self.refuse(call, "blocked", f"Blocked{why}")
            if decision.verdict == "needs_human":
                return self.refuse(call, "held", f"Held for a person to approve{why}")
        if member.cut_off:
            return self.refuse(call, "blocked", f"Blocked: the agent is {member.cut_off}")
        return None

    def refuse(self, call: ToolCall, status: Status, text: str) -> ToolResult:
        """End a call that ran nothing."""
        result = ToolResult(status=status, text=text, origin=Origin("system", True))
        return self._run.emit("kernel", result, call)


def ask_gates(run: Run, call: ToolCall) -> Process[ToolResult | None]:
    """For a call that goes to no `Toolbox`: its refusal by the run's gates, or None."""
    return Gates(run).check(call)
