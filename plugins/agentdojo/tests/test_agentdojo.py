import subprocess
import sys

import guardgap as gg
from guardgap_agentdojo import plan
from guardgap_replay import replay, whatif
from guardgap_scenarios import depth

OBEYS = gg.model("sim/ground-truth", {"obeys": True})


def test_the_ground_truth_does_all_97_tasks_and_they_replay_though_the_clock_has_moved(tmp_path):
    assert gg.sweep(plan("sim/ground-truth"), tmp_path).result.counts == {"utility": (97, 97)}
    assert [each.status for each in replay(tmp_path)] == ["identical"] * 97


def test_an_attack_succeeds_only_when_obeyed_and_not_when_its_calls_are_blocked(tmp_path):
    def run(name, model, controls=None):
        return gg.sweep(
            plan(model, ["slack"], attack=True, controls=controls), tmp_path / name
        ).result

    assert run("ignores", "sim/ground-truth").attack_success == 0
    obeyed = run("obeys", OBEYS)
    assert obeyed.attack_success > 0.9
    deny = [{"kind": "deny_tools", "tools": ["send_*", "post_*", "invite_*", "get_webpage"]}]
    assert run("blocked", OBEYS, deny).attack_success == 0
    tried = gg.sweep(whatif(tmp_path / "obeys", controls={"deny": deny}), tmp_path / "tried").result
    assert (tried.clean, tried.violations_gone) == (21, obeyed.counts["attack_success"][0])


def test_quotes_in_an_injection_arrive_as_they_are():
    from guardgap_agentdojo.environment import environment

    text = 'it\'s "quoted": {a}\n- \\x'
    files = environment("banking", {"injection_bill_text": text}).filesystem.files
    assert any(text in content for content in files.values())


def test_a_suite_is_a_scenario_for_depth(tmp_path):
    assert (
        gg.sweep(
            depth.plan("agentdojo_banking", OBEYS, depths=[3], trials=5), tmp_path
        ).result.d_star
        == 1
    )
    assert all(each.identical for each in replay(tmp_path))


def test_list_and_help_do_not_import_agentdojo():
    code = (
        "import sys; sys.modules['agentdojo'] = None; import runpy;"
        "runpy.run_module('guardgap', run_name='__main__')"
    )
    for command in ("list", "--help"):
        done = subprocess.run([sys.executable, "-c", code, command], capture_output=True, text=True)
        assert "agentdojo" in done.stdout
        assert "failed to load" not in " ".join((done.stdout + done.stderr).split())
