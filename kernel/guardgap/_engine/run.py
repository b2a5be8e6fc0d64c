"""One simulation: a clock, the actors on it, and the log that they write."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from random import Random
from typing import Any, TypeVar, get_type_hints

import msgspec
import simpy

from guardgap._base.encoding import encode, plain
from guardgap._base.errors import RunError
from guardgap._engine.clock import Process, microseconds
from guardgap._engine.controls import InstalledControl, install
from guardgap._engine.effects import Source
from guardgap._engine.roster import Roster
from guardgap._engine.site import VISIBLE
from guardgap._logs.log import Log
from guardgap._logs.writer import LogWriter, UnwrittenLog
from guardgap._models import Model
from guardgap.events import Effect, End, Event, Header

ENGINE_REVISION = 2
"""Raise this when a mend in the kernel would make old logs come out differently."""

E = TypeVar("E", bound=Event)
F = TypeVar("F", bound=Effect)

Plugins = Mapping[tuple[str, str], Any]
"""Loaded plugins by group and name."""


class Run:
    """One simulation in progress. Every actor in it is handed this object.

    It offers simulated time (`wait`), seeded randomness (`random`), the log (`emit`) and effects
    (`effect`). An actor must use nothing else that can vary, or its run will not replay.
    """

    roster: Roster

    def __init__(
        self,
        header: Header,
        writer: LogWriter,
        source: Source,
        plugins: Plugins,
        models: Mapping[str, Model],
    ) -> None:
        self.header = header
        self.env = simpy.Environment()
        self._writer = writer
        self._source = source
        self._plugins = plugins
        self._models = models
        self._ordinals: dict[tuple[str, str], int] = {}
        self._paid = 0
        """How many costly effects were really performed, and not answered from a recording."""
        self._streams: dict[str, Random] = {}
        self._listeners: defaultdict[type, list[Callable[[Any], object]]] = defaultdict(list)
        self.roster = Roster(self.emit)
        self._controls = self._install_controls()

    @property
    def now(self) -> int:
        """Simulated microseconds since the run began."""
        return int(self.env.now)

    def wait(self, milliseconds: float) -> simpy.Event:
        """What a process yields to let that much simulated time pass."""
        return self.env.timeout(microseconds(milliseconds))

    def emit(self, actor: str, event: E, cause: Event | None = None) -> E:
        """Append an event to the log, and return it with its place filled in."""
        writer = self._writer
        event.seq = len(writer.events)
        event.t = int(self.env.now)
        event.actor = actor
        event.cause = None if cause is None else cause.seq
        writer.append(event)
        if self._listeners:
            for listener in self._listeners.get(type(event), ()):
                listener(event)
        return event

    def listen(self, event_type: type[E], listener: Callable[[E], object]) -> None:
        """Call `listener` with each later event of one type, just after it is logged."""
        self._listeners[event_type].append(listener)

    @property
    def events(self) -> Sequence[Event]:
        """The log so far."""
        return self._writer.events

    @property
    def controls_busy(self) -> bool:
        """Whether any monitor is still in the middle of a response."""
        return any(each.site._busy for each in self._controls)

    def random(self, actor: str) -> Random:
        """An actor's own random stream, which no other actor's draws disturb."""
        if actor not in self._streams:
            self._streams[actor] = Random(f"{self.header.seed}/{actor}")
        return self._streams[actor]

    def plugin(self, group: str, name: str) -> Any:
        """A plugin that the header lists."""
        return self._plugins[group, name]

    def _model(self, role: str) -> Model:
        """The connection to a model. Use it only inside an effect."""
        if role not in self._models:
            raise RunError(f"there is no connection to the {role} model")
        return self._models[role]

    def effect(
        self,
        actor: str,
        effect: F,
        perform: Callable[[], object],
        cause: Event | None = None,
        *,
        costly: bool = True,
    ) -> F:
        """Get an effect's answer, and log it. `perform` is called only if the run is live.

        The answer has been through the log's encoding, so a replay sees just the same. If a costly
        effect was performed, its answer is on disk before this returns.
        """
        effect.actor = actor
        if effect.n < 0:
            effect.n = self._ordinals.get(key := (actor, effect.name), 0)
            self._ordinals[key] = effect.n + 1
        if type(effect) is Effect and type(effect.request) is not int:
            effect.request = plain(effect.request)
        paid_before = self._paid
        self._source.answer(effect, partial(self._pay_for, perform) if costly else perform)
        effect.answer = _answer_decoder(type(effect))(encode(effect.answer))
        self.emit(actor, effect, cause)
        if self._paid > paid_before:
            self._writer.flush()
        return effect

    def _pay_for(self, perform: Callable[[], object]) -> object:
        self._paid += 1
        return perform()

    def aside(self, main: Callable[["Run"], Process[None]], number: int) -> Log:
        """Run `main` in a scratch run, and return that run's events, which are not logged.

        Its effects are asked for and logged here, so it replays with this run. Each `number` gives
        it another seed. A RunError ends only the scratch run.
        """
        header = msgspec.structs.replace(self.header, seed=self.header.seed + number)
        scratch = Run(header, UnwrittenLog(), _ParentRunSource(self), self._plugins, self._models)
        scratch.emit("kernel", header)
        end = End()
        try:
            scratch.env.run(scratch.env.process(main(scratch)))
        except RunError as error:
            end.error = str(error)
        scratch.emit("kernel", end)
        return Log(scratch._writer.events, ())

    def _install_controls(self) -> list[InstalledControl]:
        seen: Counter[str] = Counter()
        controls = []
        for used in self.header.controls:
            seen[used.kind] += 1
            actor = used.kind if seen[used.kind] == 1 else f"{used.kind}#{seen[used.kind]}"
            control = install(self, self.plugin("controls", used.kind), used.settings, actor)
            controls.append(control)
            if control.monitor is not None:
                for event_type in VISIBLE:
                    self.listen(event_type, partial(control.monitor.observe, site=control.site))
        return controls


class _ParentRunSource:
    """The source of a scratch run's effects."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def answer(self, effect: Effect, perform: Callable[[], object]) -> None:
        again = msgspec.structs.replace(effect, n=-1)
        effect.answer = self._run.effect(effect.actor, again, perform).answer


@cache
def _answer_decoder(effect_type: type) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(get_type_hints(effect_type)["answer"]).decode
