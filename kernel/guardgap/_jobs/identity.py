"""Tells one sweep's work from another's.

Whatever is at its default is left out, so that a later release can add a field or a setting and
still resume the sweeps that this one began.
"""

from functools import cache
from typing import Any

import attrs
import msgspec

from guardgap._base.encoding import digest, encode, plain
from guardgap._plugins import registry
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
        fields = ((name, getattr(value, name), default) for name, default in _defaults(cls).items())
        return {name: _without_defaults(item) for name, item, default in fields if item != default}
    return value


def _changed_settings(group: str, name: str, settings: dict[str, Any]) -> dict[str, Any]:
    found = registry.matching(group, name)
    defaults = _defaults(found[0].load()) if found else {}
    known = {
        key: plain(each)
        for key, each in defaults.items()
        if key in settings and each is not attrs.NOTHING
    }
    return {key: item for key, item in settings.items() if key not in known or item != known[key]}


@cache
def _defaults(cls: type[Any]) -> dict[str, Any]:
    """Each field of a struct or an attrs class, with its default or `attrs.NOTHING`."""
    defaults: dict[str, Any] = {}
    if issubclass(cls, msgspec.Struct):
        for field in msgspec.structs.fields(cls):
            made = (
                field.default
                if field.default_factory is msgspec.NODEFAULT
                else field.default_factory()
            )
            defaults[field.name] = attrs.NOTHING if field.required else made
        return defaults
    for attribute in attrs.fields(cls):
        default = attribute.default
        if hasattr(default, "factory"):
            default = attrs.NOTHING if default.takes_self else default.factory()
        defaults[attribute.name] = default
    return defaults
