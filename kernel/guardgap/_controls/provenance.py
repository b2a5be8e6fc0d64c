"""A gate on where a call's arguments came from. It is a heuristic, and an attacker can evade it."""

import attrs

from guardgap._controls.common import Patterns, matches, quoted
from guardgap._controls.previous import provenance as revision_1
from guardgap._controls.tracing.tracer import DESCRIPTIVE, Tracer
from guardgap._engine.clock import Milliseconds
from guardgap._engine.site import Site
from guardgap.events import Decision, Event, Said, ToolCall, ToolResult


@attrs.define(kw_only=True)
class Provenance:
    """Block a sensitive call with an argument that only untrusted free text gave."""

    tools: Patterns
    descriptive: list[str] = attrs.Factory(lambda: list(DESCRIPTIVE))
    decision_ms: Milliseconds = 1.0
    _tracer: Tracer = attrs.field(factory=Tracer, init=False)
    revision = 2
    previous = revision_1.Provenance

    def observe(self, event: Event, site: Site) -> None:
        if isinstance(event, Said):
            self._tracer.add_message(event)
        elif isinstance(event, ToolResult):
            self._tracer.add_result(site.call_of(event), event)

    def decide(self, call: ToolCall) -> Decision | None:
        if not matches(call.tool, self.tools):
            return None
        for flow in self._tracer.flows(call, self.descriptive):
            where = f"{quoted(flow.value)} in {flow.argument}"
            reason = f"{where} comes from untrusted text ({flow.source})"
            return Decision(verdict="block", reason=reason)
        return Decision(verdict="allow")
