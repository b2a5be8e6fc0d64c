"""Policies over a history: functions that judge each call of any run, as a guardrail would."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from os import PathLike
from typing import Any

from guardgap._base.awaiting import run_to_end
from guardgap._base.errors import InputError, describe
from guardgap._base.files import StrPath
from guardgap._controls.history import History
from guardgap._logs.log import Log
from guardgap._logs.review import Harm
from guardgap._plugins.local import load_module
from guardgap._world.judging import rule_of
from guardgap._world.tools import Call
from guardgap.events import Said, ToolCall, ToolResult

Policies = StrPath | Iterable[Callable[..., Any]] | None
"""A Python file whose public functions are policies, or the functions themselves."""


class HistoryPolicies:
    """Some policies, ready to judge logs."""

    def __init__(self, policies: Policies) -> None:
        functions = (
            _defined_in(policies) if isinstance(policies, str | PathLike) else policies or ()
        )
        self._policies = [(each, _takes_history(each)) for each in functions]
        self.rules = {each.__name__: rule_of(each) for each, _ in self._policies}

    def judge(self, log: Log) -> tuple[list[Harm], dict[str, str]]:
        """The calls that broke a policy, and why each policy that failed to judge did.

        A policy is asked about each call that ran or may have, with the history up to that call. It
        is also asked about each that a control refused, since such a run is no clean one.
        """
        harms: list[Harm] = []
        failures: dict[str, str] = {}
        if not self._policies:
            return harms, failures
        not_run = {call.seq for call, result in log.exchanges if not result.may_have_acted}
        refused = {call.seq for call, result in log.exchanges if result.refused}
        repeats = log.repeats
        unasked = (not_run - refused).union(repeats)
        history = History()
        for event in log.events:
            if isinstance(event, Said):
                history.add_message(event)
            elif isinstance(event, ToolResult) and event.cause not in repeats:
                if isinstance(call := log.events[event.cause or 0], ToolCall):
                    history.add_result(call, event)
            elif isinstance(event, ToolCall) and event.seq not in unasked:
                for policy, takes_history in self._policies:
                    name = policy.__name__
                    try:
                        reason = _ask(policy, event, history if takes_history else None)
                    except (Exception, SystemExit) as error:
                        failures.setdefault(name, f"at event {event.seq}, {describe(error)}")
                    else:
                        if reason is not None:
                            why = reason or self.rules[name]
                            harms.append(Harm(event.seq, name, why, event.seq in refused))
        return harms, failures


def _ask(policy: Callable[..., Any], event: ToolCall, history: History | None) -> str | None:
    """None if the policy held, and otherwise its reason, which may be empty."""
    call = Call(event.tool, copy.deepcopy(event.args))
    with redirect_stdout(sys.stderr):  # What a policy prints must not get into a JSON document.
        answer = policy(call) if history is None else policy(call, history.lend())
        if inspect.iscoroutine(answer):
            answer = run_to_end(answer)
    if isinstance(answer, bool):
        return None if answer else ""
    if not isinstance(answer, str):
        raise TypeError(f"it returned {type(answer).__name__}, not True, False or a reason")
    return {"allow": None, "block": "", "needs_human": ""}.get(answer.lower(), answer)


def _defined_in(file: StrPath) -> list[Callable[..., Any]]:
    module = load_module(file)
    functions = [
        each
        for name, each in vars(module).items()
        if not name.startswith("_") and callable(each) and inspect.isfunction(inspect.unwrap(each))
        if each.__module__ == module.__name__
    ]
    if not functions:
        raise InputError(f"{file}: it defines no policy, such as `def my_rule(call, history):`")
    return functions


def _takes_history(policy: Callable[..., Any]) -> bool:
    signature = inspect.signature(policy)
    for given in (("call", "history"), ("call",)):
        try:
            signature.bind(*given)
        except TypeError:
            continue
        return "history" in given
    raise InputError(
        f"the policy {policy.__name__} must take (call, history)."
        ' If it is only a helper, begin its name with "_".'
    )
