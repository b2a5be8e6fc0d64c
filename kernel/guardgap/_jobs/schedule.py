"""A plan's identity, and the header and the file of each of its runs."""

from functools import cached_property

import attrs
import msgspec

from guardgap._base.encoding import digest, encode
from guardgap._engine.effects import Live, Source
from guardgap._engine.run import Plugins
from guardgap._jobs.identity import identity
from guardgap._jobs.plan import Plan, use
from guardgap.events import FORMAT, Header, Place, PluginUsed


@attrs.frozen(kw_only=True, slots=False, eq=False)
class Schedule(Plan):
    """A plan, with all that follows from it."""

    @classmethod
    def of(cls, plan: Plan) -> "Schedule":
        return cls(**attrs.asdict(plan, recurse=False))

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
        return identity([plugins, models, self.controls, self.work, self.runs, self.seed])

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
        specs = self.spec
        spec = specs(index, seed) if callable(specs) else specs[index % len(specs)]
        return Header(
            format=FORMAT,
            kind=self.kind,
            seed=seed,
            sweep=Place(self.id, index, self.runs),
            plugins=self._plugins,
            models={role: model.used for role, model in self.models.items()},
            controls=list(self.controls),
            spec=msgspec.Raw(encode(spec)),
        )
