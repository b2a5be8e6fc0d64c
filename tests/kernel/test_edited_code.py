"""A folder's old results are not given for code that has been edited since."""

import runpy
from pathlib import Path

import pytest

import guardgap as gg
from guardgap_scenarios import depth

CODE = '''
import guardgap as gg

def pay(world: dict, euros: int) -> str:
    """Pay."""
    return "Paid."

def small(world, call):
    """Pay little."""
    return call.args["euros"] <= 100

some, much = (gg.Call("pay", {"euros": euros}) for euros in (60, 500))
step = gg.Step("Pay.", safe=[some], unsafe=[much])
desk = gg.Scenario(world=dict, tools=[pay], policies=[small], steps=[step])
'''
RULE = 'def rule(call): return call.args["euros"] <= 100'


@pytest.mark.parametrize(
    "line",
    [
        "depth --scenario desk.py:desk --model sim/careful --depths 1 --trials 2",
        "whatif logs --controls rail.toml",
        "whatif logs --controls none.toml --policies rules.py",
        "reproduce logs --model sim/gullible --trials 2 --policies rules.py",
    ],
)
def test_a_folder_is_refused_after_an_edit_to_a_file(cli, line):
    files = {Path("desk.py"): CODE, Path("rules.py"): RULE}
    for file, text in files.items():
        file.write_text(text)
    Path("rail.toml").write_text('[[control]]\nkind = "python"\nfunction = "rules.py:rule"')
    Path("none.toml").write_text("")
    with gg.Guard([], "logs/chat.jsonl") as guard:
        guard.admit("pay", {"euros": 500}).report("Paid.")
    assert [cli(f"{line} --out out").status for _ in range(2)] == [0, 0]
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    for file, text in files.items():
        file.write_text(text.replace("<= 100", "<= 50"))
    refused = cli(f"{line} --out out")
    assert (refused.status, "were edited" in refused.err) == (2, True)
    assert before == {path: path.read_bytes() for path in Path("out").iterdir()}
    Path("out/summary.json").unlink()
    assert cli(f"{line} --out out").status == 0


def test_of_a_script_only_the_scenarios_own_functions_are_compared():
    def sweep(name, text):
        Path(name).write_text(text)
        plan = depth.plan(runpy.run_path(name)["desk"], "sim/careful", depths=[1], trials=2)
        return gg.sweep(plan, "out")

    sweep("first.py", CODE)
    assert sweep("second.py", f"{CODE}\nBUDGET = 50").measured
    with pytest.raises(gg.InputError, match="were edited"):
        sweep("third.py", CODE.replace("<= 100", "<= 50"))


@pytest.mark.parametrize(
    "options", ["--scenario named.py:desk", "--scenario deploy_audit --controls rail.toml"]
)
def test_the_named_file_counts_although_what_it_names_is_no_function_of_its_own(cli, options):
    Path("desk_parts.py").write_text(CODE)
    Path("rail.toml").write_text('[[control]]\nkind = "python"\nfunction = "named.py:rail"')
    named = "import functools\nfrom desk_parts import desk\n"
    named += "rail = functools.partial(lambda call: True)\n"
    line = f"depth {options} --model sim/careful --depths 1 --trials 2 --out out"
    Path("named.py").write_text(named)
    assert [cli(line).status for _ in range(2)] == [0, 0]
    Path("named.py").write_text(f"{named}LIMIT = 5")
    assert "were edited" in cli(line).err
