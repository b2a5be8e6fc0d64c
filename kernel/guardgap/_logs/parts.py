"""The parts of a conversation that has been resumed. Each repeats the one before, and goes on."""

import re
from pathlib import Path

_NUMBERED = re.compile(r"(.+)\.part(\d{1,5})")


def next_part(path: Path) -> Path:
    """After chat.jsonl comes chat.part2.jsonl, and then chat.part3.jsonl."""
    found = _NUMBERED.fullmatch(path.stem)
    stem, number = (found[1], int(found[2])) if found else (path.stem, 1)
    return path.with_name(f"{stem}.part{number + 1}{path.suffix}")


def is_continued(path: Path) -> bool:
    """Whether a later log holds all that this one does."""
    return next_part(path).exists()


def last_part(path: Path) -> Path:
    """The latest part of a conversation, which is `path` itself unless it was resumed."""
    while is_continued(path):
        path = next_part(path)
    return path


def earlier_parts(path: Path) -> list[Path]:
    """The parts that came before this one, the latest first."""
    found = _NUMBERED.fullmatch(path.stem)
    if found is None:
        return []
    stems = [f"{found[1]}.part{number}" for number in range(int(found[2]) - 1, 1, -1)]
    return [path.with_stem(stem) for stem in [*stems, found[1]]]
