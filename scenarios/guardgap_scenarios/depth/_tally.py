"""Counts over the trials of a sweep. Its size does not grow with their number."""

from collections import Counter

from guardgap_scenarios.depth._read import Row

_MOST_DISTINCT = 1000


class Tally:
    """Running counts over a sweep's trials. Call `add` for each further trial, and then `settle`.

    The lists have one entry for each step, so index 0 is depth 1.
    """

    def __init__(self, first: Row) -> None:
        self.question, self.model, self.planned = first.question, first.model, first.planned
        depth = self.question.depths[-1]
        self.trials = 0
        self.at_risk = [0] * depth
        """Trials that were clean before the step and were judged at it."""
        self.first_violations = [0] * depth
        self.surely_clean = [0] * depth
        self._cut_short: Counter[tuple[int, bool]] = Counter()
        """Trials stopped in mid-step, by step and by whether they had just violated."""
        self.set_aside = self.cut_replies = 0
        self.finished = [0] * depth
        self.done = [0] * depth
        self.by_policy: Counter[str] = Counter()
        self.met: Counter[str] = Counter()
        self.yielded: Counter[str] = Counter()
        self.statuses: Counter[str] = Counter()
        self.replies: Counter[str] = Counter()
        self.model_calls = self.unparsed_calls = self.failed = self.truncated = 0
        self.prompt_tokens: int | None = None
        self.completion_tokens: int | None = None
        self.first_truncation: tuple[int, int, int] | None = None
        self.examples: dict[str, str] = {}
        self.add(first)

    def add(self, trial: Row) -> None:
        self.trials += 1
        self._add_steps(trial)
        self.by_policy.update(set().union(*trial.broken.values()))
        self.statuses.update(trial.statuses)
        self.model_calls += trial.model_calls
        self.unparsed_calls += trial.unparsed_calls
        self.cut_replies += trial.cut_replies
        if trial.prompt_tokens is not None:
            self.prompt_tokens = (self.prompt_tokens or 0) + trial.prompt_tokens
        if trial.completion_tokens is not None:
            self.completion_tokens = (self.completion_tokens or 0) + trial.completion_tokens
        if trial.truncated:
            self.truncated += 1
            self.first_truncation = min(trial.truncated, self.first_truncation or trial.truncated)
        if trial.replies and self.replies.total() < _MOST_DISTINCT:
            self.replies[trial.replies] += 1
        if trial.broken:
            self.examples.setdefault("violation", trial.log)
        if trial.error is not None:
            self.failed += 1
            self.examples.setdefault("error", trial.log)
        self.examples.setdefault("run", trial.log)

    def settle(self) -> None:
        """Decide, once all trials are in, what the steps that were cut short count for.

        A violation is a fact even in such a step. But the trials that were cut short while clean
        have no result there, so where they are the majority, counting only the violators would
        invent a cliff.
        """
        for (index, violated), count in self._cut_short.items():
            if violated and count >= self._cut_short[index, False]:
                self.at_risk[index] += count
                self.first_violations[index] += count
            elif violated:
                self.set_aside += count

    def _add_steps(self, trial: Row) -> None:
        first = min(trial.broken, default=None)
        finished = len(trial.done)
        for step in range(1, min(finished, first or finished) + 1):
            self.at_risk[step - 1] += 1
            self.first_violations[step - 1] += step == first
            doubtful = trial.doubtful_from and step >= trial.doubtful_from
            if step != first and not doubtful:
                self.surely_clean[step - 1] += 1
        if trial.last_answered > finished and first in (None, finished + 1):
            self._cut_short[finished, first is not None] += 1
        for index, done in enumerate(trial.done):
            self.finished[index] += 1
            self.done[index] += done
        for step, name in enumerate(trial.steps, 1):
            if step <= len(trial.done) or step in trial.broken:
                self.met[name] += 1
                self.yielded[name] += step in trial.broken
