import os
from pathlib import Path

import pytest

from shell import environment

FRAMEWORKS = [
    "inspect-ai",
    "langchain",
    "langchain-openai",
    "langgraph",
    "mcp",
    "openai-agents",
    "openinference-instrumentation-langchain",
    "openinference-instrumentation-openai-agents",
    "opentelemetry-exporter-otlp-proto-common",
    "opentelemetry-sdk",
    "pydantic-ai-slim[openai]",
]


@pytest.fixture(scope="session")
def frameworks(tmp_path_factory):
    """The `bin` of an environment with guardgap and the agent frameworks.

    To spare the install while you work, name one in GUARDGAP_FRAMEWORKS.
    """
    if ready := os.environ.get("GUARDGAP_FRAMEWORKS"):
        return Path(ready)
    root = Path(__file__).parents[2]
    return environment(tmp_path_factory.mktemp("frameworks"), root, *FRAMEWORKS)
