"""What the gates and the log are shown of a server's words, without credentials and pictures."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from guardgap import kit
from guardgap_mcp._protocol import Json, RpcError

Redact = Callable[[str], str]

_UNMISTAKABLE = re.compile(r"(?=.*\d).{12,}|.{20,}")
_TEXT_BEARING = ("content", "structuredContent", "isError")


def hiding(secrets: Iterable[tuple[str, str]]) -> Redact:
    """A function that puts `<NAME>` for each of the servers' credentials in a text."""
    names = {value: name for name, value in secrets}
    names |= {kit.encode(value).decode()[1:-1]: name for value, name in names.items()}
    if not names:
        return str
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return partial(pattern.sub, lambda found: f"<{names[found[0]]}>")


def redaction(secrets: Iterable[tuple[str, str]], own: Redact | None) -> Redact | None:
    """What every text goes through, arguments included, before a gate sees it.

    It leaves a password that could be an ordinary word, such as "postgres". To hide that would
    change what the gates judge, so it is hidden only in what the servers say.
    """
    unmistakable = [each for each in secrets if _UNMISTAKABLE.search(each[1])]
    hide = hiding(unmistakable)
    return own if not unmistakable else hide if own is None else lambda text: own(hide(text))


def each_text(value: Any, change: Redact) -> Any:
    if isinstance(value, dict):
        return {key: each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def error_text(error: RpcError) -> str:
    data = error.error.get("data")
    return str(error) if data is None else f"{error} {kit.encode(data).decode()}"


def tool_result(result: Json) -> Json:
    shown = {key: result[key] for key in _TEXT_BEARING if key in result}
    if "toolResult" in result:  # The first version of the protocol had this in place of content.
        shown.setdefault("structuredContent", result["toolResult"])
    return shown | {"content": _readable(shown.get("content", []))}


def as_text(result: Json) -> str:
    """A tool's result as a model would read it."""
    shown = tool_result(result)
    text = "\n".join(_texts(shown["content"]))
    return text or kit.encode(shown.get("structuredContent", shown["content"])).decode()


def document(result: Json) -> str:
    """The text of a resource or of a prompt."""
    return "\n\n".join(_texts(_readable([result.get(key) for key in ("contents", "messages")])))


def _readable(value: Any) -> Any:
    """A blob that is text is decoded, since a client may do so. Other data becomes its size."""
    if isinstance(value, list):
        return list(map(_readable, value))
    if not isinstance(value, dict):
        return value
    shown = {key: _readable(item) for key, item in value.items()}
    for key in ("blob", "data"):
        if isinstance(encoded := shown.get(key), str):
            shown[key] = f"[{len(encoded):,} characters of base64]"
            if key == "blob":
                with suppress(ValueError):
                    shown[key] = b64decode(encoded).decode()
    return shown


def _texts(value: Any) -> Iterable[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        is_link = value.get("type") == "resource_link"
        wanted = ("name", "description", "uri") if is_link else ("text", "blob")
        yield from (value[key] for key in wanted if isinstance(value.get(key), str))
        yield from _texts([value.get("content"), value.get("resource")])
