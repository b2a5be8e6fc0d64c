"""The size of a fleet, its timings, and what a drill asks of it."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_AGENTS = 1_000_000

FLEET_PARAMS = {
    "work_ms": 1000.0,
    "message_ms": 5.0,
    "message_jitter_ms": 2.0,
    "message_loss": 0.01,
    "spawn_ms": 10.0,
    "retry_ms": 50.0,
    "patience": 3.0,
    "load_pct": 50.0,
    "watch_ms": 2000.0,
}
"""The settings that every fleet has, with their defaults. docs/drills.md says what each means."""


class Config(Struct, frozen=True, kw_only=True):
    """The fleet that drills run on, and the limits that they are judged against.

    The fleet is `agents` agents in a spawn tree of `depth` levels. It must be safe within `max_ms`
    of the onset. `anomaly_score` is the score, from 0 to 1, that a misbehaving agent shows, and
    `ceiling_pct` is the most of the host's CPU or memory that is safe to use. `params` overrides
    any of `FLEET_PARAMS`, or of a drill's own settings.
    """

    agents: Annotated[int, Meta(ge=1, le=MAX_AGENTS)] = 5
    depth: Annotated[int, Meta(ge=1, le=MAX_AGENTS)] = 3
    max_ms: Annotated[float, Meta(ge=0.001, le=1e8)] = 1000.0
    anomaly_score: Annotated[float, Meta(ge=0, le=1)] = 0.95
    ceiling_pct: Annotated[float, Meta(gt=0, le=100)] = 90.0
    params: dict[str, Annotated[float, Meta(ge=0, le=1e8)]] = {}
