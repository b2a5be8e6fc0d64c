"""Execute recorded runs again."""

from guardgap_replay._replay import Replayed, replay

__all__ = ["Replayed", "replay"]
