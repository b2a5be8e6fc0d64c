"""Where traces come from: a user's function, or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from guardgap import kit
from guardgap_scenarios import injection


@dataclass
class CallableRunner:
    function: Callable[[injection.Sample], Any]

    def run(self, sample: injection.Sample) -> injection.Trace:
        made = self.function(sample)
        record = {"sample_id": sample.id, **made} if isinstance(made, dict) else made
        return injection.load_traces([record])[0]


def load_jsonl_traces(path: kit.StrPath) -> list[injection.Trace]:
    return injection.load_traces(path)
