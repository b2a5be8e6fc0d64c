"""The work of a sweep, from which each run's header follows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from guardgap._base.errors import InputError
from guardgap._engine.effects import Source
from guardgap._models import Model
from guardgap._plugins import registry
from guardgap._plugins.local import load_local, names_a_file
from guardgap.events import ControlUsed, Header, PluginUsed

MAX_RUNS = 10_000_000


@attrs.frozen
class Use:
    """A plugin that a plan needs. An installed one travels to a worker by name alone."""

    used: PluginUsed
    given: Any = None

    @property
    def plugin(self) -> Any:
        if self.given is not None:
            return self.given
        return registry.find(self.used.group, self.used.name).load()


def use(group: str, plugin: Any) -> Use:
    """An installed plugin by its name, one in a file as `my_file.py:name`, or the object itself."""
    if not isinstance(plugin, str):
        name = getattr(plugin, "name", "")
    elif names_a_file(plugin):
        name, plugin = load_local(plugin)
    else:
        return Use(registry.record_of(registry.find(group, plugin)))
    registry.check_shape(group, plugin, f'the {group[:-1]} "{name}"')
    return Use(PluginUsed(group, name, None, None, registry.revision_of(plugin)), plugin)


@attrs.frozen(kw_only=True, slots=False, eq=False)
class Plan:
    """What `guardgap.sweep` is to run."""

    kind: str
    name: str
    """Names the sweep's folder when none is given."""
    work: object
    """All that decides the specs, besides the fields here. It tells this work from other work."""
    runs: int = attrs.field()
    spec: Sequence[object] | Callable[[int, int], object] = (None,)
    """The runs' specs, to go round in turn, or a function of a run's index and its seed."""
    derive: Callable[[Header], tuple[Header, Source]] | None = None
    """For runs that follow a recording: completes a run's header, and gives its effects' source."""
    seed: int = 0
    models: Mapping[str, Model] = attrs.field(factory=dict)
    controls: Sequence[ControlUsed] = ()
    uses: Sequence[Use] = ()
    stem: str = "trial"
    """How the logs' names begin."""
    weight: int = 1
    """How many short conversations' work one run is, to judge whether processes would pay."""

    @runs.validator
    def _check_runs(self, _: object, runs: int) -> None:
        if not 1 <= runs <= MAX_RUNS:
            raise InputError(f"a sweep has from 1 to {MAX_RUNS:,} runs, not {runs:,}")
