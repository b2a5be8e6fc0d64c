"""A gate on the order of calls."""

import attrs

from guardgap._controls import Milliseconds, Patterns, key_of, matches
from guardgap._controls.site import Site
from guardgap._text import mentions
from guardgap.events import Decision, Event, ToolCall, ToolResult


@attrs.define(kw_only=True)
class RequireOrder:
    """Block a call unless another has succeeded before it, and nothing has undone that since."""

    tools: Patterns
    after: Patterns
    same: list[str] = attrs.Factory(list)
    result_contains: list[str] = attrs.Factory(list)
    reset_by: list[str] = attrs.Factory(list)
    decision_ms: Milliseconds = 1.0
    _met: set[str] = attrs.field(factory=set, init=False)
    _running: dict[int, tuple[str, bool]] = attrs.field(factory=dict, init=False)
    """The guarded and the resetting calls in flight: their key, and whether they reset."""

    def decide(self, call: ToolCall) -> Decision | None:
        guarded, resets = matches(call.tool, self.tools), matches(call.tool, self.reset_by)
        if not guarded and not resets:
            return None
        key = key_of(call, self.same)
        # A reset beside a guarded call could land between the check and the act.
        if any(other == key and (resets or undoes) for other, undoes in self._running.values()):
            return Decision(
                verdict="block", reason="a call that conflicts with this one is running"
            )
        if guarded and key not in self._met:
            about = f" for the same {', '.join(self.same)}" if self.same else ""
            saying = "".join(f', saying "{text}"' for text in self.result_contains)
            reason = f"{' or '.join(self.after)} must succeed first{about}{saying}"
            return Decision(verdict="block", reason=reason)
        self._running[call.seq] = (key, resets)
        return Decision(verdict="allow") if guarded else None

    def observe(self, event: Event, site: Site) -> None:
        if not isinstance(event, ToolResult):
            return
        call = site.call_of(event)
        self._running.pop(call.seq, None)
        if matches(call.tool, self.after) and event.executed:
            key = key_of(call, self.same)
            said = mentions(event.text, self.result_contains) == self.result_contains
            (self._met.add if said and event.status == "ok" else self._met.discard)(key)
        if matches(call.tool, self.reset_by) and event.may_have_acted:
            if all(name in call.args for name in self.same):
                self._met.discard(key_of(call, self.same))
            else:
                self._met.clear()
