"""`--dry-run`: a model that is never called, and the estimate that ends the command."""

import attrs

from guardgap._base.errors import Concluded
from guardgap._base.text import count_of
from guardgap._jobs.plan import Plan
from guardgap._models import Model, Prompt
from guardgap._models.prices import HOW_TO_PRICE
from guardgap._sweep.estimate import Estimate, estimate
from guardgap._sweep.spending import in_dollars
from guardgap.cli._terminal import print_json, say
from guardgap.events import ModelUsed, Reply


@attrs.frozen
class Uncalled:
    """Takes a model's place in a plan, so that not even a plugin's own command can call it."""

    real: Model

    @property
    def used(self) -> ModelUsed:
        return self.real.used

    def reply(self, prompt: Prompt) -> Reply:
        return Reply(error="this is a dry run, and this command cannot estimate one", fatal=True)


def end_if_dry_run(plan: Plan) -> None:
    if any(isinstance(model, Uncalled) for model in plan.models.values()):
        real = {r: m.real if isinstance(m, Uncalled) else m for r, m in plan.models.items()}
        found = estimate(plan, real)
        raise Concluded(lambda json: _print(found, json=json))


def _print(found: Estimate, *, json: bool) -> None:
    if json:
        print_json({"dry_run": found})
        return
    runs = count_of(found.runs, "run")
    say(f"Dry run of {runs}. No model was called, and nothing was written.", "bold")
    say("Calls to models: {:,} to {:,}".format(*found.model_calls))
    say("Tokens:          {:,} to {:,}".format(*found.tokens))
    cost = " to ".join(map(in_dollars, found.dollars or ())) or f"not known. {HOW_TO_PRICE}"
    say(f"Cost:            {cost}")
    say("\nThe low end answers each step at once. The high end takes extra turns, at length.")
    say("Caching and failed runs cost less, and a model that loops more. --max-dollars is a limit.")
    say("This is for the whole sweep. Runs that --out already holds are not paid for again.")
