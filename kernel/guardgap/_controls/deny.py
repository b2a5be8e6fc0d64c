"""Gates that look at one call alone."""

import attrs

from guardgap._controls import Milliseconds, Patterns, matches
from guardgap.events import Decision, ToolCall


@attrs.define
class DenyTools:
    """Block every call to the named tools."""

    tools: Patterns
    decision_ms: Milliseconds = 1.0

    def decide(self, call: ToolCall) -> Decision | None:
        if matches(call.tool, self.tools):
            return Decision(verdict="block", reason=f"{call.tool} is denied")
        return None
