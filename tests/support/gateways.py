"""Starts `guardgap gateway`, and talks to it as a client with no SDK would."""

import json
import os
import queue
import subprocess
import sys
import threading
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

ROOT = Path(__file__).parents[2]
# The plugin's command is called directly, so these tests need no installed entry point.
GATEWAY = [
    sys.executable,
    "-c",
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import cyclopts, guardgap as gg\n"
    "from guardgap_mcp._command import gateway\n"
    "try: cyclopts.App(default_command=gateway)()\n"
    "except gg.InputError as error: sys.exit(f'error: {error}')",
    str(ROOT / "plugins/mcp"),
]
NEW_ERA = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"elicitation": {}},
    "clientInfo": {"name": "test", "version": "1"},
}


def scripted(era="old", name="server"):
    return [sys.executable, str(Path(__file__).with_name("scripted_server.py")), era, name]


def received(name="server", method="tools/call"):
    """The params of each such message that a scripted server has had."""
    messages = map(json.loads, Path(f"{name}.received").read_text().splitlines())
    return [each.get("params") for each in messages if each.get("method") == method]


def said(result):
    return result["content"][0]["text"]


class RawClient:
    def __init__(self, command, era="old", env=None):
        self.era, self.others, self._ids = era, [], count(1)
        with Path("stderr.txt").open("a") as errors:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=os.environ | (env or {}),
            )
        self._lines = queue.Queue()
        lines = chain(self.process.stdout, [b"the gateway has ended"])
        threading.Thread(target=lambda: list(map(self._lines.put, lines))).start()
        if era == "old":
            self.greeting = self.request("initialize", HELLO)
            self.send(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait(15)

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def next(self):
        return json.loads(self._lines.get(timeout=30))

    def begin(self, method, params=None):
        params = dict(params or {})
        if self.era == "new":
            params["_meta"] = NEW_ERA | params.get("_meta", {})
        self.send(id=(id := f"r{next(self._ids)}"), method=method, params=params)
        return id

    def answer_to(self, id):
        while (got := self.next()).get("id") != id:
            self.others.append(got)
            if got.get("method") == "elicitation/create":
                self.send(id=got["id"], result={"action": "accept"})
        return got.get("result", got)

    def request(self, method, params=None):
        return self.answer_to(self.begin(method, params))

    def call(self, tool, meta=None, **args):
        params = {"name": tool, "arguments": args} | ({"_meta": meta} if meta else {})
        result = self.request("tools/call", params)
        while result.get("resultType") == "input_required":
            answers = {key: {"action": "accept"} for key in result["inputRequests"]}
            more = {"inputResponses": answers, "requestState": result["requestState"]}
            result = self.request("tools/call", params | more)
        return result


def gateway(controls, *flags, server=None):
    """The command line of a gateway with these controls, given as TOML."""
    Path("controls.toml").write_text(controls)
    upstream = ["--", *map(str, server or scripted())] if server != () else []
    return [*GATEWAY, "--controls", "controls.toml", "--logs", "logs", *flags, *upstream]


@contextmanager
def listening(command):
    """Runs a command that prints its URL as the last word of its first line on stderr."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield url
        finally:
            process.terminate()
