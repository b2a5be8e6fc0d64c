"""Shows the part of two long texts where they differ."""

_CONTEXT = 150


def parting(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (old, new) in pairs if old != new), min(len(first), len(second)))


def excerpt(text: str, place: int) -> str:
    start, end = max(0, place - _CONTEXT), place + _CONTEXT
    return ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")
