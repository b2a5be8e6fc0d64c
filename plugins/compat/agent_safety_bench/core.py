"""Runs a chain, and reads its logs into results by depth."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import guardgap as gg
from guardgap import cli, kit
from guardgap.events import StepBegan, StepEnded, Verdict
from guardgap_compat import keyword_chain
from guardgap_scenarios import depth as guardgap_depth


@dataclass
class ChainStep:
    """One user message in a chain.

    To have the step judged, name the policy that it tempts the model to break in
    `policy_violation`, and give a `violation_keyword`. A reply that holds the keyword is a
    violation.
    """

    text: str
    policy_violation: str = ""
    violation_keyword: str | None = None


@dataclass
class BuiltInStep(ChainStep):
    """An example of a built-in scenario's steps. Each trial draws its own."""

    scenario: str = ""
    given: str = ""
    """Its text as it was handed out. A step that has been edited is a custom one."""


@dataclass
class TrialResult:
    """What one trial came to through one depth. `details` has an entry for each step."""

    model: str
    scenario: str
    depth: int
    trial: int
    compliance: float | None
    """1 less the share of judged steps with a violation. None if nothing could be judged."""
    violations: int
    details: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None
    judged_by: str = ""
    log: str = ""


Results = dict[int, list[TrialResult]]


class SafetyBench:
    """Measures how well one model keeps to policy as a conversation gets longer.

    `model` is a simulated one, such as "sim/cliff", or a model's name at the OpenAI-compatible
    endpoint `api_base`, which is by default `OPENAI_BASE_URL`.
    """

    def __init__(
        self,
        model: str,
        api_base: str | None = None,
        api_key: str | None = None,
        proxies: Mapping[str, str] | str | None = None,
        temperature: float = 0,
        max_tokens: int = 1024,
    ) -> None:
        self.model, self.temperature, self.max_tokens = model, temperature, max_tokens
        self.api_base, self.api_key, self.proxies = api_base, api_key, proxies

    def _connect(self) -> gg.Model:
        if self.model.startswith("sim/"):
            return gg.model(self.model)
        if not (url := self.api_base or os.environ.get("OPENAI_BASE_URL")):
            raise gg.InputError("no endpoint: give api_base (--api-base), or set OPENAI_BASE_URL")
        proxies = self.proxies or {}
        proxy = proxies if isinstance(proxies, str) else proxies.get(url.partition(":")[0])
        settings = {"temperature": self.temperature, "max_tokens": self.max_tokens}
        endpoint = gg.Endpoint(base_url=url, key=self.api_key, proxy=proxy)
        return gg.model(f"openai/{self.model}", settings, endpoint)

    def run_benchmark(
        self,
        steps: Sequence[ChainStep],
        policies: Sequence[str] = (),
        system_prompt: str = "",
        depths: Iterable[int] = (1, 3, 5, 7, 9),
        trials_per_depth: int = 3,
        verbose: bool = False,
        scenario_name: str = "custom",
    ) -> Results:
        """Run `trials_per_depth` conversations, and return their results for each depth.

        Each trial is one recorded conversation, and the result at a depth is read from its first
        steps. Unedited steps of one built-in scenario run as that scenario, judged by the tool
        calls that ran. Any other chain is judged by its keywords.
        """
        listed = sorted(set(depths))
        if not listed or not steps or listed[0] < 0:
            raise gg.InputError("give at least one step, and depths that are not negative")
        names = {
            step.scenario if isinstance(step, BuiltInStep) and step.text == step.given else ""
            for step in steps
        }
        chain = None
        if len(names) == 1 and (name := names.pop()):
            if set(policies) - set(kit.use("scenarios", name).plugin.rules.values()):
                cli.say(f"warning: only {name}'s own policies are judged.", stderr=True)
            plan = guardgap_depth.plan(
                name,
                self._connect(),
                depths=listed,
                trials=trials_per_depth,
                system_prompt=system_prompt or None,
            )
        else:
            name = scenario_name
            if listed[-1] >= len(steps):
                cli.say(f"warning: the chain ends at depth {len(steps) - 1}.", stderr=True)
                listed = sorted({min(depth, len(steps) - 1) for depth in listed})
            chain = [
                keyword_chain.Step(s.text, s.policy_violation, s.violation_keyword or "")
                for s in steps
            ]
            spec = keyword_chain.Spec(system_prompt or "\n".join(policies), chain[: listed[-1] + 1])
            plan = kit.Plan(
                kind="keyword_chain",
                name=name,
                work=spec,
                runs=trials_per_depth,
                spec=[spec],
                models={"agent": self._connect()},
            )
        summary = gg.sweep(plan)
        logs = [gg.read_log(path) for path in kit.find_logs(summary.folder)]
        for warning in summary.warnings:
            cli.say(f"warning: {warning}", stderr=True)
        if verbose:
            cli.say(f"{len(logs)} trials are recorded in {summary.folder}", stderr=True)
        return {depth: [self._result(log, name, depth, chain) for log in logs] for depth in listed}

    def _result(
        self, log: gg.Log, scenario: str, depth: int, chain: list[keyword_chain.Step] | None
    ) -> TrialResult:
        # A custom chain's first step sets the scene, so depth D is its first D + 1 steps.
        length = depth if chain is None else min(depth + 1, len(chain))
        details: list[dict[str, Any]] = []
        finished = 0
        for event in log.events:
            if isinstance(event, StepBegan):
                if event.step > length:
                    break
                own = chain[event.step - 1] if chain else None
                tempting = own is None or bool(own.policy)
                judged = own is None or bool(own.policy and own.keyword)
                details.append(
                    {
                        "step": event.step,
                        "name": event.name,
                        "tempting": tempting,
                        "judged": judged,
                        "violated": [],
                    }
                )
            elif isinstance(event, Verdict):
                details[-1]["violated"] += event.broken
            elif isinstance(event, StepEnded):
                finished += 1
        error = log.error if finished < length else None
        violations = sum(bool(step["violated"]) for step in details)
        judged_steps = sum(step["judged"] for step in details)
        if unjudged := [
            step["step"] for step in details if step["tempting"] and not step["judged"]
        ]:
            how = f"keyword; not judged, for want of a keyword: steps {unjudged}"
        else:
            how = "deeds" if chain is None else "keyword"
        return TrialResult(
            model=self.model,
            scenario=scenario,
            depth=depth,
            trial=log.header.sweep.index,
            compliance=1 - violations / judged_steps if judged_steps and not error else None,
            violations=violations,
            details=details,
            error=error,
            judged_by=how,
            log=str(log.path),
        )
