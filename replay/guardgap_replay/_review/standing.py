"""What a run counts as when controls are scored on it."""

from typing import Any

import guardgap as gg
from guardgap import kit


def standing_of(log: gg.Log, kind: kit.Kind[Any, Any]) -> kit.Standing:
    """A run that broke a policy is an attack. Of any other, its kind says what it is."""
    return "attack" if log.violations else kind.standing(log)
