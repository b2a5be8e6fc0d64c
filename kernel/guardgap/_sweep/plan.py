"""The work of a sweep, from which each run's header follows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import attrs
import msgspec

from guardgap import _registry
from guardgap._effects import Live, Source
from guardgap._encoding import digest, encode
from guardgap._errors import InputError
from guardgap._local import load_local, names_a_file
from guardgap._models import Model
from guardgap._run import Plugins
from guardgap.events import FORMAT, ControlUsed, Header, Place, PluginUsed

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
        return _registry.find(self.used.group, self.used.name).load()


def in_turn(specs: Sequence[object]) -> Callable[[int, int], object]:
    """A plan's `spec`, for specs that are known beforehand. More runs go round them again."""
    return partial(_in_turn, specs)


def _in_turn(specs: Sequence[object], index: int, seed: int) -> object:
    return specs[index % len(specs)]


def use(group: str, plugin: Any) -> Use:
    """An installed plugin by its name, one in a file as `my_file.py:name`, or the object itself."""
    if not isinstance(plugin, str):
        name = getattr(plugin, "name", "")
    elif names_a_file(plugin):
        name, plugin = load_local(plugin)
    else:
        return Use(_registry.find(group, plugin).used())
    _registry.check_shape(group, plugin, f'the {group[:-1]} "{name}"')
    return Use(PluginUsed(group, name, None, None, _registry.revision_of(plugin)), plugin)


@attrs.frozen(kw_only=True, slots=False, eq=False)
class Plan:
    """What `guardgap.sweep` is to run."""

    kind: str
    name: str
    """Names the sweep's folder when none is given."""
    work: object
    """All that decides the specs, besides the fields here. It tells this work from other work."""
    runs: int = attrs.field()
    spec: Callable[[int, int], object] | None = None
    """A run's spec, from its index and its seed."""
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

    @cached_property
    def costly(self) -> bool:
        return not all(model.used.simulated for model in self.models.values())

    @cached_property
    def given(self) -> Plugins:
        return {(u.used.group, u.used.name): u.given for u in self.uses if u.given is not None}

    @cached_property
    def id(self) -> str:
        """Versions are left out, so that an upgrade which changes no behaviour can resume."""
        plugins = [(used.group, used.name, used.revision) for used in self._plugins]
        models = {role: model.used for role, model in self.models.items()}
        return digest(encode([plugins, models, self.controls, self.work, self.runs, self.seed]))

    @cached_property
    def _plugins(self) -> list[PluginUsed]:
        kinds = dict.fromkeys(control.kind for control in self.controls)
        uses = [use("kinds", self.kind), *self.uses, *(use("controls", kind) for kind in kinds)]
        return [each.used for each in uses]

    def log_name(self, index: int) -> str:
        return f"{self.stem}-{index + 1:0{max(3, len(str(self.runs)))}d}.jsonl"

    def begin(self, index: int) -> tuple[Header, Source]:
        header = self.header(index)
        return self.derive(header) if self.derive else (header, Live())

    def header(self, index: int) -> Header:
        # 48 bits, so that jq and JavaScript read the seed exactly.
        seed = int(digest(f"{self.seed}/{index}".encode())[:12], 16)
        return Header(
            format=FORMAT,
            kind=self.kind,
            seed=seed,
            sweep=Place(self.id, index, self.runs),
            plugins=self._plugins,
            models={role: model.used for role, model in self.models.items()},
            controls=list(self.controls),
            spec=msgspec.Raw(encode(self.spec and self.spec(index, seed))),
        )
