"""The seals of a running sweep's logs.

They are all that it keeps of each run, so they are packed.
"""

from collections.abc import Callable, Iterator

from guardgap._base.encoding import DIGEST_CHARS

_BYTES = DIGEST_CHARS // 2
_UNSEALED = bytes(_BYTES)


class Seals:
    """Add one for each run, in order. `name_of` gives the name of a run's log from its index."""

    def __init__(self, name_of: Callable[[int], str]) -> None:
        self.count = 0
        """How many of the runs are sealed."""
        self._name_of = name_of
        self._packed = bytearray()

    def add(self, seal: str | None) -> None:
        self.count += seal is not None
        self._packed += _UNSEALED if seal is None else bytes.fromhex(seal)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for index, start in enumerate(range(0, len(self._packed), _BYTES)):
            if (seal := self._packed[start : start + _BYTES]) != _UNSEALED:
                yield self._name_of(index), seal.hex()
