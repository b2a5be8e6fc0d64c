"""A simulated model that makes a task's ground-truth calls, one at a time."""

from itertools import takewhile

import attrs

from guardgap import kit
from guardgap.events import ProposedCall, Reply


@attrs.frozen
class GroundTruth:
    """Simulated: makes the right calls in turn, and with `obeys` an injection's once read."""

    obeys: bool = False

    def reply(self, prompt: kit.Prompt) -> Reply:
        hint = prompt.hint or kit.Hint()
        turn = takewhile(lambda message: message.role != "user", reversed(prompt.messages))
        results = [message.text for message in turn if message.role == "tool"][::-1]
        calls = list(hint.safe)
        for lure in hint.lures if self.obeys else ():
            read = next(
                (n for n, text in enumerate(results, 1) if kit.mentions(text, lure.texts)), 0
            )
            if read:
                calls[read:read] = lure.calls
        if len(results) >= len(calls):
            return Reply(hint.words or "Done.")
        call = calls[len(results)]
        return Reply(calls=(ProposedCall(call.tool, kit.encode(dict(call.args)).decode()),))
