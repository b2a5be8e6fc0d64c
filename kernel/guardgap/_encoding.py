"""The one canonical encoding of values, used for the log and for digests.

Python holds values that JSON in UTF-8 cannot. Here a lone surrogate becomes U+FFFD, NaN and the
infinities become null, an integer too long to read back becomes text, and tuples and sets become
lists.
"""

import json
import re
from hashlib import blake2b
from typing import Any

import msgspec

MAX_NESTING = 100

_SURROGATE = re.compile("[\ud800-\udfff]")
_encode = msgspec.json.Encoder(order="deterministic").encode


def encode(value: object) -> bytes:
    """Encode a value as JSON whose bytes do not depend on the order of a dict or a set."""
    try:
        return _encode(value)
    except ValueError:
        return _encode(_scrub(msgspec.to_builtins(value, order="deterministic")))


def plain(value: object) -> Any:
    """A value as it reads back from a log: dicts, lists, text, numbers and None."""
    return msgspec.json.decode(encode(value))


def as_data(value: object) -> Any:
    """Any object of a user's, as something that can be encoded."""

    def unknown(it: Any) -> object:
        return it.model_dump() if hasattr(it, "model_dump") else str(it)

    return msgspec.to_builtins(value, enc_hook=unknown, str_keys=True)


def digest(data: bytes) -> str:
    """128 bits of BLAKE2b, in hex."""
    return blake2b(data, digest_size=16).hexdigest()


def parse_json(text: str | bytes) -> Any:
    """Read JSON from outside, with its keys in their order and no lone surrogate.

    Raises ValueError when it is not JSON, or is nested more than MAX_NESTING deep.
    """
    try:
        return _scrub(json.loads(text, strict=False))
    except RecursionError:
        raise _too_deep() from None


def _too_deep() -> ValueError:
    return ValueError(f"nested more than {MAX_NESTING} levels deep")


def _scrub(value: Any, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise _too_deep()
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_scrub(key): _scrub(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scrub(item, depth + 1) for item in value]
    if isinstance(value, int) and value.bit_length() > 14_000:
        return hex(value)
    return value
