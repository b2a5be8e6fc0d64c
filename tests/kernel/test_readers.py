"""For any bytes, every reader gives a result or a clear error."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import guardgap as gg
from guardgap import kit
from guardgap_scenarios import drills, injection

SAMPLE = json.dumps(kit.plain(injection.load_dataset("core")[0])).encode()
TRACE = b'{"sample_id": "team-lunch", "tool_request": {"name": "x", "arguments": {"a": [1]}}}'
READERS = {
    "controls": (kit.load_controls, drills.REFERENCE.read_bytes()),
    "data set": (lambda path: injection.plan(path, "sim/careful"), SAMPLE),
    "traces": (
        lambda path: injection.score(path, [json.loads(SAMPLE) | {"id": "team-lunch"}]),
        TRACE,
    ),
    "log": (
        gg.analyze,
        next(kit.use("kinds", "depth").plugin.demo.rglob("*.jsonl")).read_bytes(),
    ),
}
scraps = st.sampled_from(
    [b"null", b"[]", b"{}", b'"', b"\n", b"-1", b"1e999", b"\xff\xfe", b"true", b","]
)


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=200)
@given(st.floats(0, 1), st.integers(0, 30) | st.just(10**6), scraps | st.binary(max_size=20))
def test_any_bytes_give_a_result_or_an_error_that_names_the_file(name, where, removed, added):
    read, clean = READERS[name]
    at = int(where * len(clean))
    path = Path("input.jsonl")
    path.write_bytes(clean[:at] + added + clean[at + removed :])
    try:
        read(path)
    except gg.GuardgapError as error:
        assert "input.jsonl" in str(error)


def test_input_past_a_limit_is_refused(monkeypatch):
    Path("big.jsonl").write_bytes(b"x" * (2**20 + 1))
    monkeypatch.setattr("guardgap._base.files.MAX_FILE_BYTES", 2**20)
    monkeypatch.setattr("guardgap._logs.reader.MAX_LINE_BYTES", 2**20)
    for read in (gg.read_log, kit.load_controls, injection.load_dataset):
        with pytest.raises(gg.InputError, match=r"big\.jsonl: .*over 1 MiB"):
            read("big.jsonl")
