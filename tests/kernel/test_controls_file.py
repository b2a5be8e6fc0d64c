import pytest

import guardgap as gg
from guardgap.kit import load_controls

CLEAN = '[[control]]\nkind = "deny_tools"\ntools = ["send_*"]\n'


def load(tmp_path, data):
    (tmp_path / "c.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_controls("c.toml")


@pytest.mark.parametrize(
    "data",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.encode("utf-16"),
        '[[Control]]\nKind = "Deny_Tools"\nTOOLS = ["send_*"]',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    (control,) = load(tmp_path, data)
    assert (control.kind, control.settings["tools"]) == ("deny_tools", ["send_*"])


def test_an_empty_file_means_no_controls(tmp_path):
    assert load(tmp_path, "# nothing yet\n") == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            CLEAN + '[[control]]\nkind = "deny_tool"',
            'control 2 has the unknown kind "deny_tool". Did you mean "deny_tools"?',
        ),
        (CLEAN.replace("\ntools", "\ntool"), 'unknown field "tool". Did you mean "tools"?'),
        ('[[control]]\nkind = "deny_tools"', 'lacks the field "tools"'),
        (CLEAN.replace('["send_*"]', '"send_*"'), 'bad "tools": Expected `array`'),
        (CLEAN + "decision_ms = -1", 'bad "decision_ms"'),
        (CLEAN + "decision_ms = nan", 'bad "decision_ms"'),
        ("[[control]]\ntools = []", "control 1 needs one kind"),
        (CLEAN.replace("[[control]]", "[control]"), "double brackets"),
        (CLEAN.replace("control", "controls"), 'unknown key "controls"'),
        (CLEAN + "oops", "not valid TOML"),
        ("a = " + "[" * 5000, "nested too deeply"),
        (b"# ok\n# caf\xe9", "line 2 is not UTF-8"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_file_names_itself_the_place_and_the_cause(tmp_path, data, message):
    with pytest.raises(gg.InputError) as error:
        load(tmp_path, data)
    assert str(error.value).startswith("c.toml: ")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("tools", "warned"), [(["deplyo", "run_*"], True), (["deploy", "x_*"], False)]
)
def test_a_misspelt_tool_is_warned_of(capsys, tools, warned):
    load_controls([{"kind": "deny_tools", "tools": tools}], ["deploy", "run_tests"])
    assert (
        '"deplyo" matches no tool seen here. The nearest is "deploy".' in capsys.readouterr().err
    ) == warned
