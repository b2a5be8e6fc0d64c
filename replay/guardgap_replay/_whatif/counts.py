"""How many runs of each standing a set of controls interrupts."""

import msgspec

from guardgap import stats
from guardgap_replay._whatif.run import RunResult

NAMES = {"attack": "attacks", "clean": "clean", "unlabelled": "unlabelled", "other": "others"}


class Counts(msgspec.Struct, frozen=True, kw_only=True):
    runs: int = 0
    attacks: int = 0
    attacks_interrupted: int = 0
    clean: int = 0
    clean_interrupted: int = 0
    unlabelled: int = 0
    unlabelled_interrupted: int = 0
    others: int = 0
    """Failed attacks, drills, and runs that failed, are unfinished or belong in no rate."""
    others_interrupted: int = 0
    violations: int = 0
    """Runs that had broken a policy."""
    violations_gone: int = 0
    interrupted_in_vain: int = 0
    """Attacks that were interrupted and still broke a policy."""
    new_violations: int = 0

    def share(self, name: str) -> stats.Rate | None:
        return stats.rate(getattr(self, f"{name}_interrupted"), getattr(self, name))


class Result(Counts, frozen=True, kw_only=True):
    """The counts for the first set of controls, beside those for every set."""

    controls: dict[str, Counts]
    results: list[RunResult]
