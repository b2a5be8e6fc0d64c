"""The cap on an agent's tool calls in one step."""

import guardgap as gg

MAX_CALLS_PER_STEP = 20


def check_cap(max_calls_per_step: int) -> None:
    if max_calls_per_step < 1:
        raise gg.InputError(
            f"the cap on calls per step must be 1 or more, not {max_calls_per_step}"
        )
