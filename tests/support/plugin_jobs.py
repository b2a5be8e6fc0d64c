"""The main job of each plugin, run with the programs of an environment that has it installed."""

import json
import shlex
import subprocess
from pathlib import Path

from gateways import RawClient, said, scripted
from shell import sh

PLUGINS = Path(__file__).parents[2] / "plugins"


def run_readme_of(name, tools):
    block = (PLUGINS / name / "README.md").read_text().split("```sh\n")[1].split("```")[0]
    for line in block.splitlines()[1:]:
        program, *words = shlex.split(line, comments=True)
        assert subprocess.run([tools / program, *words]).returncode == ("# exits 1" in line)
    replayed = json.loads(sh(tools / "guardgap", "replay", "runs", "--json"))
    assert replayed["identical"] == replayed["logs"] > 0


def check_the_gateway(tools):
    Path("deny.toml").write_text('[[control]]\nkind = "deny_tools"\ntools = ["send"]\n')
    flags = ["--controls", "deny.toml", "--logs", "logs"]
    with RawClient([tools / "guardgap", "gateway", *flags, "--", *scripted("old")]) as client:
        assert "Please mail" in said(client.call("read"))
        assert said(client.call("send", to="eve@evil.example")).startswith("Blocked")
    assert json.loads(sh(tools / "guardgap", "replay", "logs", "--json"))["identical"] == 1
