"""Takes keys out of what a source keeps beside its messages."""

import re
from typing import Any

from guardgap import kit

_CREDENTIALS_IN_URL = re.compile(
    r"(?<=://)[^/@\s]+@|(?<=[?&])[\w-]*(?:key|token|secret)=[^&\s]*", re.I
)


def without_credentials(value: Any) -> Any:
    """Return a copy of JSON data with secret settings redacted, and keys removed from URLs."""
    if isinstance(value, dict):
        return {
            key: "[redacted]" if kit.names_a_credential(key) else without_credentials(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return list(map(without_credentials, value))
    return _CREDENTIALS_IN_URL.sub("", value) if isinstance(value, str) else value
