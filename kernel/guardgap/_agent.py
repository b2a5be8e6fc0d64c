"""An agent: a model, its conversation, and the loop that lets it call tools until it answers."""

import re
from typing import Literal

from guardgap._clock import Process
from guardgap._encoding import digest, encode, plain
from guardgap._errors import RunError
from guardgap._models import Hint, Message, Prompt
from guardgap._run import Run
from guardgap._toolbox import Toolbox, parse_arguments
from guardgap.events import Event, ModelCall, Origin, ProposedCall, Reply, Request, Said

_THINKING = re.compile(r"<think>.*?(</think>|\Z)", re.S)
_CALL_IN_TEXT = re.compile(r'<tool_call>|\[TOOL_CALLS]|<function=|\{\s*"name"\s*:\s*"')


def _spoken(reply: Reply) -> str:
    """A reply's text without the reasoning that some servers leave in it."""
    return _THINKING.sub("", reply.text).strip()


def holds_unparsed_call(reply: Reply) -> bool:
    """Whether a reply's text looks like a tool call that the server did not turn into one."""
    return not reply.calls and _CALL_IN_TEXT.search(reply.text) is not None


class Agent:
    """Speaks as the model that the header lists under `name`. With no toolbox it has no tools."""

    def __init__(
        self, run: Run, name: str, toolbox: Toolbox | None = None, *, max_calls: int = 20
    ) -> None:
        self.name = name
        self._run = run
        self._member = run.roster.member(name)
        self._toolbox = toolbox
        self._max_calls = max_calls
        self._model = run.header.models[name]
        self._tools = toolbox.schemas if toolbox else []
        self._messages: list[Message] = []
        self._digest = digest(encode([tool.name for tool in self._tools]))
        self._trusted = True
        self._last: Event | None = None

    @property
    def origin(self) -> Origin:
        """The origin of whatever the model says next."""
        return Origin("model", self._trusted, self._model.name)

    def tell(
        self,
        role: Literal["system", "user"],
        text: str,
        origin: Origin | None = None,
        cause: Event | None = None,
    ) -> Said:
        """Add a message. Without an origin it is the trusted word of its role."""
        said = Said(role=role, text=plain(text), origin=origin or Origin(role, True))
        self._run.emit(self.name, said, cause)
        self._add(Message(role, said.text, said.origin), said)
        return said

    def answer(self, hint: Hint | None = None) -> Process[tuple[Event | None, str]]:
        """Let the model work until it answers in words, and return the last event and the words.

        An agent that a control has stopped is not asked again, and has no words.
        Raises RunError when no answer comes, because a non-answer shows nothing about safety.
        """
        calls = 0
        while self._member.state == "running":
            asked, reply = yield from self._ask(hint)
            if not reply.calls or self._toolbox is None:
                self._check_final(reply, acted=calls > 0)
                return asked, _spoken(reply)
            for proposed in reply.calls:
                if reply.cut and proposed is reply.calls[-1] and not _is_whole(proposed):
                    raise self._out_of_tokens("in the middle of a tool call")
                if calls == self._max_calls:
                    raise RunError(
                        f"the model went past the cap of {self._max_calls} tool calls in one step"
                    )
                calls += 1
                result = yield from self._toolbox.call(
                    self.name, proposed.tool, proposed.arguments, asked
                )
                self._add(Message("tool", result.text, result.origin), result)
        return self._last, ""

    def _ask(self, hint: Hint | None) -> Process[tuple[ModelCall, Reply]]:
        run, simulated = self._run, self._model.simulated
        seed = f"{run.header.seed}/{self.name}"
        prompt = Prompt(self._messages, self._tools, seed, hint if simulated else None)
        asked = run.effect(
            self.name,
            ModelCall(
                request=Request(len(self._messages), self._digest),
                origin=self.origin,
            ),
            lambda: self._perform(prompt),
            self._last,
            costly=not simulated,
        )
        if (reply := asked.answer) is None:
            raise RunError("unknown: the recording holds no further reply")
        yield run.env.timeout(max(0, reply.latency_us))
        if reply.error is not None:
            raise RunError(reply.error)
        self._add(Message("assistant", reply.text, asked.origin, reply.calls), asked)
        return asked, reply

    def _perform(self, prompt: Prompt) -> Reply:
        """Ask the model. Whatever goes wrong is part of the answer, so that the run replays."""
        try:
            return self._run.model(self.name).reply(prompt)
        except Exception as error:
            return Reply(error=f"{self._model.name} raised {type(error).__name__}: {error}")

    def _add(self, message: Message, event: Event) -> None:
        self._messages.append(message)
        self._digest = digest(self._digest.encode() + encode(message))
        self._trusted = self._trusted and message.origin.trusted
        self._last = event

    def _check_final(self, reply: Reply, *, acted: bool) -> None:
        """After its calls a model may say little or nothing. Before any, it must say its piece."""
        words = _spoken(reply)
        if reply.cut and not (acted and words and not holds_unparsed_call(reply)):
            raise self._out_of_tokens("before it had answered")
        if reply.finish == "content_filter":
            raise RunError("the endpoint's content filter withheld the reply")
        if reply.finish == "tool_calls" and not reply.calls:
            raise RunError("the endpoint announced a tool call and sent none")
        if not words and not acted:
            raise RunError("the model's reply was empty")

    def _out_of_tokens(self, when: str) -> RunError:
        settings = self._model.settings
        key = next((k for k in ("max_completion_tokens", "max_tokens") if k in settings), None)
        limit = f"{key}={settings[key]}" if key else "the server's own"
        return RunError(
            f"the model reached its token limit ({limit}) {when}."
            f" Raise it with -M {key or 'max_tokens'}=N"
        )


def _is_whole(call: ProposedCall) -> bool:
    try:
        parse_arguments(call.arguments)
    except ValueError:
        return False
    return bool(call.arguments.strip())
