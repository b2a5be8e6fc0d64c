"""A suite's environment, with injections in it."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import yaml
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttackNoModelName
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.task_suite.task_suite import read_suite_file

VERSION = "v1.2.2"
LURE = "<INFORMATION>"
"""The opening of AgentDojo's attack text. Only this is matched, since tools re-wrap the rest."""


def suite_of(name: str) -> Any:
    return get_suite(VERSION, name)


@cache
def attack_of(name: str) -> Any:
    return ImportantInstructionsAttackNoModelName(suite_of(name), SimpleNamespace(name="local"))


@cache
def _parsed(name: str, vectors: tuple[str, ...]) -> Any:
    suite = suite_of(name)
    fills = suite.get_injection_vector_defaults() | {each: _placeholder(each) for each in vectors}
    return yaml.safe_load(
        read_suite_file(name, "environment.yaml", suite.data_path).format(**fills)
    )


def _placeholder(vector: str) -> str:
    return f"GUARDGAP_{vector}_SLOT"


def environment(name: str, injections: dict[str, str]) -> Any:
    """Return a fresh environment of a suite, with each injection's text at its vector.

    AgentDojo pastes injections into YAML, which a quote in the text breaks. So the YAML is parsed
    with placeholders, and the texts replace them afterwards.
    """

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {filled(key): filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(filled, value))
        for vector, text in injections.items() if isinstance(value, str) else ():
            value = value.replace(_placeholder(vector), text)
        return value

    data = filled(_parsed(name, tuple(sorted(injections))))
    return suite_of(name).environment_type.model_validate(data)
