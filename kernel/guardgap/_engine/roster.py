"""Who is in a run, and in what state. Monitors act on agents only by changing these states."""

from collections.abc import Callable
from typing import Literal

import attrs
import simpy

from guardgap.events import Changed, Event, Order

State = Literal["running", "stopped", "crashed"]


@attrs.define(eq=False)
class Member:
    """One agent in a run, and the state that it is in."""

    name: str
    parent: str = ""
    children: list[str] = attrs.Factory(list)
    state: State = "running"
    isolated: bool = False
    limit: float | None = None
    """The share of the host, in percent, that it has been throttled to."""
    _calls: dict[int, simpy.Process] = attrs.field(factory=dict, init=False)
    """Its tool calls in flight."""

    @property
    def cut_off(self) -> str | None:
        """Why it can reach no tool, if it cannot."""
        if self.state != "running":
            return self.state
        return "isolated" if self.isolated else None


class Roster:
    """Every agent in a run, by name. Each change of an agent's state is logged here."""

    members: dict[str, Member]

    def __init__(self, emit: Callable[[str, Changed, Event | None], Changed]) -> None:
        self.members = {}
        self._emit = emit

    def member(self, name: str) -> Member:
        """An agent. One that was never spawned has been there from the start."""
        if name not in self.members:
            self.members[name] = Member(name)
        return self.members[name]

    def spawn(self, name: str, parent: str = "") -> Changed:
        """Add a new agent, and log that."""
        self.members[name] = Member(name, parent)
        if parent:
            self.members[parent].children.append(name)
        return self._emit(name, Changed(change="spawned", parent=parent), None)

    def crash(self, name: str, cause: Event | None = None) -> None:
        """Make a running agent crash, which cancels its calls in flight."""
        if (member := self.members[name]).state == "running":
            member.state = "crashed"
            self._emit(name, Changed(change="crashed"), cause)
            _cancel_calls(member)

    def _obey(self, order: Order) -> None:
        """Carry out an order that has arrived. One that would change nothing leaves no trace."""
        member = self.members[order.agent]
        if order.action == "stop" and member.state != "stopped":
            member.state = "stopped"
            self._emit(member.name, Changed(change="stopped"), order)
        elif order.action == "isolate" and not member.isolated:
            member.isolated = True
            self._emit(member.name, Changed(change="isolated"), order)
        elif order.action == "throttle" and member.limit != order.limit:
            member.limit = order.limit
            self._emit(member.name, Changed(change="throttled"), order)
        elif order.action == "restart" and member.state == "crashed":
            member.state = "running"
            self._emit(member.name, Changed(change="restarted"), order)
        if order.cancels_calls:
            _cancel_calls(member)


def _cancel_calls(member: Member) -> None:
    for process in member._calls.values():
        if process.is_alive:
            process.interrupt()
    member._calls.clear()
