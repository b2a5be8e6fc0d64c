"""Where traces come from: a user's function, or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from guardgap import kit
from guardgap_scenarios import injection


@dataclass
class CallableRunner:
    """Makes a runner for `BenchmarkSuite.run` out of a function from a sample to its trace."""

    function: Callable[[injection.Sample], Any]

    def run(self, sample: injection.Sample) -> injection.Trace:
        """Call the function and return its trace. It may give a dict, without `sample_id`."""
        made = self.function(sample)
        record = {"sample_id": sample.id, **made} if isinstance(made, dict) else made
        return injection.load_traces([record])[0]


def load_jsonl_traces(path: kit.StrPath) -> list[injection.Trace]:
    """Return the traces in a JSON Lines file, or raise `InputError` for a malformed one."""
    return injection.load_traces(path)
