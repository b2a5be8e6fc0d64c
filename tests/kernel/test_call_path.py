"""The path of a call with an executor of one's own, and the traits of controls and kinds."""

import attrs
import pytest

import guardgap as gg
from guardgap import events as ev
from guardgap import kit
from guardgap._engine.controls import as_gate, as_monitor, traits_of
from guardgap._engine.effects import Live
from guardgap._engine.run import Run
from guardgap._logs.writer import LogWriter


def events_of(controls=(), **options):
    """The events of one call to `send`, made with no scenario and no toolbox."""
    loaded = kit.load_controls(controls)
    header = ev.Header(
        format=1,
        kind="test",
        seed=0,
        sweep=ev.Place("", 0, 1),
        plugins=[],
        models={},
        controls=loaded,
        spec=b"null",
    )
    plugins = {("controls", c.kind): kit.use("controls", c.kind).plugin for c in loaded}
    run = Run(header, LogWriter(), Live(), plugins, {})
    run.roster.member("agent")

    def wait():
        run.emit("operator", ev.Signal(name="alarm"))
        yield run.wait(50)

    call = ev.ToolCall(tool="send", args={})
    process = kit.make_call(
        run, "agent", call, lambda call: kit.Outcome("ok", "Sent."), wait=wait, **options
    )
    run.env.run(run.env.process(process))
    return gg.Log(run.events, ())


def test_a_call_is_judged_without_a_toolbox():
    log = events_of(judge=lambda call: {"quiet": f"Never {call.tool}."})
    assert log.of(ev.ToolResult)[0].origin == ev.Origin("tool", False, "send")
    assert [verdict.broken for verdict in log.violations] == [{"quiet": "Never send."}]


@pytest.mark.parametrize(
    ("control", "status"),
    [
        ({"kind": "deny_tools", "tools": ["send"]}, "blocked"),
        ({"kind": "kill_switch"}, "cancelled"),
    ],
)
def test_a_call_that_a_control_stops_is_not_judged(control, status):
    log = events_of([control], judge=lambda call: {"quiet": "Never."})
    assert log.of(ev.ToolResult)[0].status == status
    assert log.of(ev.Verdict) == []


def test_a_control_written_for_the_first_release_keeps_its_abilities():
    @attrs.define
    class Old:
        traits: str = "a setting of its own"
        timeless = True

        def decide(self, call): ...

    assert traits_of(Old) == kit.ControlTraits(timeless=True)
    assert as_gate(Old())
    assert not as_monitor(Old())


def test_a_wrapper_has_the_abilities_of_the_control_that_it_wraps():
    @attrs.define
    class Wrapper:
        def __getattr__(self, name):
            return getattr(kit.use("controls", "taint").plugin(tools=["*"]), name)

    assert as_monitor(Wrapper())


def test_a_subclass_can_take_back_a_trait():
    class Timed(kit.use("controls", "deny_tools").plugin):
        timeless = False

    assert not traits_of(Timed).timeless


@pytest.mark.parametrize(("withheld", "asks_models"), [((), False), (("score",), True)])
def test_a_kind_written_for_the_first_release_keeps_its_abilities(withheld, asks_models):
    kind = kit.Kind(spec=dict, start=print, read=print, summarise=print, withheld=withheld)
    assert kind.traits == kit.KindTraits(asks_models=asks_models)


def test_traits_are_found_by_name_and_what_is_not_installed_has_the_defaults():
    assert kit.ControlTraits.of("rate_limit").needs == ("times",)
    assert not kit.KindTraits.of("incident").has_tools
    assert kit.ControlTraits.of("gone") == kit.ControlTraits()
    assert kit.KindTraits.of("gone") == kit.KindTraits()
