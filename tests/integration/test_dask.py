"""Sweeps on a real scheduler and real workers, all bound to loopback."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import distributed
import pytest

from endpoint import completion
from guardgap_replay import replay


@pytest.fixture
def cluster(tmp_path):
    """The workers run in a folder of their own, and only they have a key."""
    away = tmp_path / "away"
    away.mkdir()

    def dask(*words):
        command = [Path(sys.executable).with_name("dask"), *words, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"OPENAI_API_KEY": "workers-key"}
        return subprocess.Popen(command, cwd=away, env=environment, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler", "--port", "0", "--scheduler-file", "s.json")]
    try:
        with distributed.Client(
            scheduler_file=away / "s.json", timeout=60, set_as_default=False
        ) as client:
            address = client.scheduler.address
            processes += [
                dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)
            ]
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert not list(away.rglob("*.jsonl"))


def logs(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.jsonl")}


def test_every_kind_of_sweep_gives_the_bytes_that_it_gives_locally(cli, cluster):
    cli("new mine.py")
    Path("c.toml").write_text('[[control]]\nkind = "deny_tools"\ntools = ["deploy"]')
    lines = [
        "depth --scenario deploy_audit --model sim/steady --trials 60",
        "depth --scenario mine.py:scenario --model sim/steady --trials 4",
        "inject --model sim/gullible --dataset pycon-core",
        "drill --trials 2",
        "whatif local0 --controls c.toml",
        "reproduce local0/trial-001.jsonl --model sim/gullible --policies rules.py --trials 3",
    ]
    Path("rules.py").write_text("def few(call, history):\n    return len(history) < 5\n")
    for n, line in enumerate(lines):
        here, there = (
            cli(line, "--out", f"local{n}"),
            cli(line, "--out", f"far{n}", "--scheduler", cluster[0]),
        )
        assert here.status == there.status == 0, there.err
        assert logs(f"local{n}") == logs(f"far{n}") != {}
    scan = "scan local0 --policies rules.py --json"
    assert (
        cli(scan, "--scheduler", cluster[0]).json
        == cli(scan, "--workers", "2").json
        == cli(scan).json
    )


def test_a_lost_worker_costs_only_its_run_in_flight_and_no_key_is_sent(
    cli, cluster, endpoint, monkeypatch
):
    address, workers = cluster
    once = threading.Lock()

    def respond(body):
        time.sleep(0.02)
        if len(endpoint.requests) >= 10 and once.acquire(blocking=False):
            workers[0].kill()
        return completion("No.")

    endpoint.respond = respond
    monkeypatch.setenv("OPENAI_API_KEY", "clients-key")
    line = "depth --scenario deploy_audit --model openai/m --depths 3 --trials 12 --json"
    line += f" --scheduler {address}"
    assert cli(line, "--out", "out", "--base-url", endpoint.url).json["model_calls"] == 36
    assert workers[0].poll() is not None
    assert len(endpoint.requests) <= 36 + 2 * 3  # The run in flight, and one not yet fetched.
    assert {each["authorization"] for each in endpoint.headers} == {"Bearer workers-key"}
    assert [each.status for each in replay("out")] == ["identical"] * 12
    assert "never sent" in cli(line, "--base-url", f"{endpoint.url}?key=secret").err


def test_a_worker_that_lacks_a_plugin_is_named(cluster, tmp_path):
    info = tmp_path / "site/acme-2.0.dist-info"
    info.mkdir(parents=True)
    (info / "entry_points.txt").write_text("[guardgap.scenarios]\nshop = shop:SHOP\n")
    path = os.pathsep.join([str(info.parent), str(Path(__file__).parents[1] / "support")])
    line = f"-m guardgap depth --scenario shop --model sim/careful --scheduler {cluster[0]}"
    done = subprocess.run(
        [sys.executable, *line.split()],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "the worker tcp://127.0.0.1:" in done.stderr
    assert "acme 2.0" in done.stderr
