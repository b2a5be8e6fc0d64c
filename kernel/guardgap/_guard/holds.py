"""Joins one conversation's held calls to their answers. An answer is used once, for that call."""

import time
from typing import Any

from msgspec.structs import replace

from guardgap._base.encoding import plain
from guardgap._base.errors import InputError
from guardgap._guard.approvals import ApprovalFiles, HeldCall
from guardgap._guard.recorder import Recorder
from guardgap._guard.session import Input, key_of
from guardgap.events import ToolResult


class Holds:
    """The log says which requests are open. The files only carry them to people, and back."""

    def __init__(self, recorder: Recorder, expiry: float) -> None:
        self._recorder, self._expiry = recorder, expiry
        self._files = ApprovalFiles(recorder.path.parent)
        self._unredacted: dict[str, str] = {}
        """By request, a digest of the real call, since two calls may be redacted alike."""

    def take(self, call: Input, real: dict[str, Any]) -> tuple[ToolResult | None, str | None]:
        """Record a call with the answer that it has had. Return its refusal, and its request."""
        session, files = self._recorder.session, self._files
        before = session.requests and session.requests.get(key_of(call.name, plain(call.args)))
        if before:
            # After a restart, only a call with nothing redacted is known to be the same one.
            known = self._unredacted.get(before) or key_of(call.name, call.args)
            if files.request(before) and known == key_of(call.name, real):
                call = replace(call, answer=files.answer(before))
            else:
                self._recorder.take(Input("expire", name=before))
        refusal = self._recorder.take(call)
        if not (before or (refusal and refusal.status == "held")):
            return refusal, None
        request = session.requests.get(key_of(call.name, plain(call.args)))
        if before and before != request:
            files.withdraw(before)
            self._unredacted.pop(before, None)
        if refusal and request and request != before:
            self._unredacted[request] = key_of(call.name, real)
            log, expires = self._recorder.path.name, time.time() + self._expiry
            files.offer(HeldCall(request, call.name, call.args, log, refusal.text, expires))
        return refusal, request

    def held(self, request: str | None) -> HeldCall | None:
        return self._files.request(request) if request else None

    def begin_wait(self, held: HeldCall, answer: object, seconds: float) -> float:
        """Pass on the application's own answer, if it gave one. Return when to give up waiting."""
        if isinstance(answer, bool):
            self._files.decide(held.id, answer, "the application")
        elif answer is not None:
            raise InputError(
                f"an approver returns True, False or None, not {type(answer).__name__}"
            )
        return time.monotonic() + min(seconds, held.expires - time.time())

    def is_answered(self, held: HeldCall) -> bool:
        return self._files.answer(held.id) is not None
