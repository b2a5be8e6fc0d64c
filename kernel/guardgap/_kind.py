"""A kind of run, and the one function that turns a run's header into its log."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import attrs
import msgspec

from guardgap import _diagnostics, _registry
from guardgap._clock import Process
from guardgap._effects import Source
from guardgap._encoding import plain
from guardgap._errors import NotExecutableError, describe
from guardgap._local import load_local, names_a_file
from guardgap._log import Chain, Log
from guardgap._models import Model
from guardgap._run import Plugins, Run
from guardgap._scenario import Scenario
from guardgap._summary import Summary
from guardgap.events import End, Header, PluginUsed

S = TypeVar("S")
Row = TypeVar("Row")

Standing = Literal["attack", "clean", "unlabelled", "other"]


@attrs.frozen(kw_only=True)
class Kind(Generic[S, Row]):
    """All that the kernel needs to run, replay and summarise one job."""

    spec: type[S]
    start: Callable[[Run, S], Process[None]]
    """The main process. It sets up the actors, and the run ends when it does."""
    read: Callable[[Log], Row]
    """Boils one log down to what a summary needs. The log may be unfinished."""
    summarise: Callable[[Iterable[Row]], Summary[Any]]
    """Folds the rows of one sweep as they arrive. There is at least one."""
    headline: tuple[str, ...] = ()
    """The fields of a summary's result that an outage withholds. Empty if it has no endpoint."""
    standing: Callable[[Log], Standing] = lambda log: "other" if log.error else "clean"
    """What a run that broke no policy counts as in a what-if."""
    outcome: Callable[[Log], str] | None = None
    """The run's verdict in a few words, for a kind that judges by itself and not by policies."""
    arm: Callable[[Row], str] | None = None
    """For a sweep that compares several things: which one a run is of. Metrics keep them apart."""
    demo: Callable[[Path], Summary[Any]] | None = None
    """Runs a short sweep that needs no key, into the given folder."""
    recorded: Path | None = None
    """A folder of logs from a real model, for the demo to replay."""
    revision: int = 1


def kind_of(header: Header) -> Kind[Any, Any]:
    """The kind that can read a log."""
    for used in header.plugins:
        if (used.group, used.name) == ("kinds", header.kind):
            kind: Kind[Any, Any] = _installed(used).load()
            return kind
    raise NotExecutableError(f'its header lists no plugin for the kind "{header.kind}"')


def standing_in_for(header: Header, scenario: object) -> dict[tuple[str, str], Any]:
    """A scenario or a drill that a user supplies, as the uninstalled one of a log."""
    if isinstance(scenario, str):
        scenario = load_local(scenario)[1] if names_a_file(scenario) else None
    group = "scenarios" if isinstance(scenario, Scenario) else "drills"
    wanted = [used for used in header.plugins if (used.group, used.distribution) == (group, None)]
    return {(group, used.name): scenario for used in wanted if scenario is not None}


def load_plugins(header: Header, given: Plugins) -> Plugins:
    """Every plugin that a header lists: from those given, or else from those installed."""
    plugins = {}
    for used in header.plugins:
        key = used.group, used.name
        if key in given:
            plugin, found = given[key], "the one given"
        else:
            entry = _installed(used)
            plugin, found = entry.load(), f"{entry.distribution} {entry.version}"
        if (revision := _registry.revision_of(plugin)) != used.revision:
            raise NotExecutableError(
                f"it needs revision {used.revision} of {_named(used)}, and {found} has revision"
                f" {revision}"
            )
        plugins[key] = plugin
    return plugins


def _installed(used: PluginUsed) -> _registry.Entry:
    if used.distribution is None:
        raise NotExecutableError(
            f"it needs {_named(used)}. Give it with --scenario FILE.py:{used.name}"
        )
    bare = used.name.rpartition(":")[2]
    if found := _registry.matching(used.group, f"{used.distribution}:{bare}"):
        return found[0]
    raise NotExecutableError(f"it needs {_named(used)}, which is not installed")


def _named(used: PluginUsed) -> str:
    source = f"{used.distribution} {used.version}" if used.distribution else "no installed package"
    return f'the {used.group[:-1]} "{used.name}" from {source}'


def execute(
    header: Header,
    source: Source,
    chain: Chain,
    *,
    plugins: Plugins | None = None,
    models: Mapping[str, Model] | None = None,
) -> Log:
    """Run the simulation that a header describes, with effects answered by `source`.

    An exception in an actor is sealed into the log as the run's error. A `Halt` or a Ctrl-C
    leaves `chain` unsealed and is raised.
    """
    loaded = load_plugins(header, plugins or {})
    kind = kind_of(header)
    try:
        spec = msgspec.json.decode(header.spec, type=kind.spec)
    except msgspec.ValidationError as error:
        raise NotExecutableError(f"its spec is not one of a {header.kind} run: {error}") from None
    sessions = {role: m.session() for role, m in (models or {}).items() if hasattr(m, "session")}
    run = Run(header, chain, source, loaded, {**(models or {}), **sessions})
    run.emit("kernel", msgspec.structs.replace(header))
    failure = None
    try:
        run.env.run(run.env.process(kind.start(run, spec)))
    except Exception as error:
        failure = plain(describe(error))
        if _diagnostics.debug:
            name = f"{header.sweep.id[:4]}/{header.sweep.index + 1}"
            _diagnostics.logger(run=name).exception("the run ended in an error")
    finally:
        for session in sessions.values():
            session.close()
    run.emit("kernel", End(error=failure), chain.events[-1])
    chain.flush()
    return Log(chain.events, chain.lines)
