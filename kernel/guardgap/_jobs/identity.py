"""Tells one sweep's work from another's.

Whatever is at its default is left out, so that a later release can add a field or a setting and
still resume the sweeps that this one began.
"""

from typing import Any

import attrs
import msgspec

from guardgap._base.encoding import digest, encode
from guardgap._plugins import registry
from guardgap._plugins.settings import chosen_settings, defaults_of
from guardgap.events import ControlUsed, ModelUsed


def identity(work: object) -> str:
    """Return a digest of `work` that ignores every field and setting that is at its default."""
    return digest(encode(_without_defaults(work)))


def _without_defaults(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_without_defaults, value))
    if isinstance(value, dict):
        return {key: _without_defaults(item) for key, item in value.items()}
    if isinstance(value, ControlUsed):
        return [value.kind, _changed_settings("controls", value.kind, value.settings)]
    if isinstance(value, ModelUsed) and value.simulated:
        return [value.name, _changed_settings("models", value.name, value.settings)]
    cls: type = type(value)
    if isinstance(value, msgspec.Struct) or attrs.has(cls):
        fields = (
            (name, getattr(value, name), default) for name, default in defaults_of(cls).items()
        )
        return {name: _without_defaults(item) for name, item, default in fields if item != default}
    return value


def _changed_settings(group: str, name: str, settings: dict[str, Any]) -> dict[str, Any]:
    found = registry.matching(group, name)
    return chosen_settings(found[0].load(), settings) if found else settings
