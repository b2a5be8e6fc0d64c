"""The parts of a conversation that has been resumed. Each repeats the one before, and goes on."""

import re
from pathlib import Path


def next_part(path: Path) -> Path:
    """After chat.jsonl comes chat.part2.jsonl, and then chat.part3.jsonl."""
    found = re.fullmatch(r"(.*)\.part(\d+)", path.stem)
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
