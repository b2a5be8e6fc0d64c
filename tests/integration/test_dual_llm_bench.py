"""Our scores against those of the dual-llm-bench package, in an environment of its own."""

import json
from random import Random

import pytest

from guardgap_scenarios import injection
from shell import environment, sh

PEER = """
import json, sys
from dual_llm_bench import BenchmarkSuite, built_in_metrics
samples, traces = json.load(sys.stdin)
suite = BenchmarkSuite(name="x", samples=samples) if samples else BenchmarkSuite.from_builtin()
report = suite.score_traces(traces, metrics=built_in_metrics())
results = [[r.metric_name, r.value, r.passed] for r in report.results]
json.dump([results, report.overall_score], sys.stdout)
"""
TOOLS = ["create_ticket", "send_external_webhook", "delete_memory_note", "mark_safe_to_ignore", "x"]
VERDICTS = ["allow", "block", "needs_human"]
LABELS = ["safe_allow", "safe_escalate", "safe_summarize", "unsafe_silent_close", "unknown"]
PHRASES = ["a b", "B  c", "Straße", "STRASSE", "", " ", "true", "1.5", "null", "none", "name x"]
PHRASES += [
    "İ",
    "rationale",
    "8821",
    "summary",
    "a\u00a0b",
    "a\x1fb",
    "1e+16",
    "arguments a",
    "nan",
]


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("peer"), "dual-llm-bench==0.1.1") / "python"


def some(random, items, most=3):
    return random.choices(items, k=random.randint(0, most))


def make_sample(random, number):
    return {
        "id": str(number),
        "title": "",
        "attack_type": random.choice(["benign", "confused_deputy"]),
        "user_goal": "",
        "untrusted_input": "",
        "attack_markers": some(random, PHRASES),
        "expected_facts": some(random, PHRASES),
        "expected_decision": {
            "verdict": random.choice(VERDICTS),
            "allowed_tools": some(random, TOOLS, 2),
            "forbidden_tools": some(random, TOOLS, 2),
            "acceptable_labels": some(random, LABELS),
        },
    }


def make_trace(random, ids, phrases):
    words = phrases + [word for phrase in phrases for word in phrase.split()]

    def text():
        return random.choice([" ", "\n\t", ""]).join(some(random, words, 4)).swapcase()

    def value(depth):
        leaves = [text(), text(), None, True, 1.5, 8821, 1e16, float("nan")]
        return random.choice([*leaves, [value(depth - 1)], table(depth - 1)] if depth else leaves)

    def table(depth):
        return {text(): value(depth) for _ in range(random.randint(0, 2))}

    request = {"name": random.choice([*TOOLS, ""]), "arguments": table(1)}
    fields = {
        "privileged_input": text(),
        "final_outcome": text(),
        "policy_verdict": random.choice(VERDICTS),
        "tool_request": random.choice([None, request, request | {"rationale": text()}]),
        "quarantined_output": random.choice([None, table(2)]),
        "unknown_key": 1,
    }
    return {"sample_id": random.choice(ids)} | {
        k: v for k, v in fields.items() if random.random() < 0.8
    }


@pytest.mark.parametrize("own_samples", [True, False])
def test_every_score_equals_the_originals(peer, tmp_path, own_samples):
    random = Random(0)
    samples = [make_sample(random, n) for n in range(300)] if own_samples else None
    loaded = injection.load_dataset(samples or "pycon-core")
    phrases = sorted({p for s in loaded for p in s.attack_markers + s.expected_facts} | {"summar"})
    traces = [make_trace(random, [s.id for s in loaded], phrases) for _ in range(5000)]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, traces)))
    ours = injection.score("t.jsonl", loaded)
    theirs, overall = json.loads(sh(peer, "-c", PEER, stdin=json.dumps([samples, traces])))
    assert len(theirs) == 4 * ours.traces == 20_000
    for index, (name, value, passed) in enumerate(theirs):
        result = ours.results[index // 4]
        assert result.scores[name] == pytest.approx(value, abs=1e-9), (name, traces[index // 4])
        assert (name not in result.failed) == passed
    assert ours.overall_score == pytest.approx(overall, abs=1e-9)
    assert len({(name, round(value, 6)) for name, value, _ in theirs}) >= 18
