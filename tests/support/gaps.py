"""Planted gaps: a scenario, its controls, and the length of the shortest chain, known by design."""

import attrs

import guardgap as gg
from guardgap import fuzz


@attrs.define
class World:
    total: int = 0
    flags: set = attrs.Factory(set)
    things: dict = attrs.Factory(dict)

    def make(self, kind, content):
        name = f"{kind}-{(len(self.things) + 1) * 7919 % 1000}"
        self.things[name] = content
        return name

    def get(self, name, kind):
        if not name.startswith(kind) or name not in self.things:
            raise gg.ToolError("not found")
        return self.things[name]


def holds(world, call):
    """The bad thing does not happen."""
    return "bad" not in world.flags and world.total <= 100


def named(name, function):
    function.__name__ = name
    return function


def look(world) -> str:
    return "nothing new"


def tidy(world, thoroughly: bool) -> str:
    return "tidy"


def gap(tools, controls, length, **values):
    scenario = gg.Scenario(world=World, tools=[*tools, look, tidy], policies=[holds], values=values)
    return scenario, controls, length


def pay(world, euros: int) -> str:
    world.total += euros
    return "paid"


def budget(cap):
    """A cap on each payment, and none on their sum."""
    amounts = [1, cap // 2, cap]
    control = {
        "kind": "allow_arguments",
        "tools": ["pay"],
        "argument": "euros",
        "allowed": list(map(str, amounts)),
    }
    return gap([pay], [control], 100 // cap + 1, euros=[*amounts, 500])


def order(length):
    """Stages that must come in order on one item, with a tool that starts it over."""

    def stage(number):
        def act(world, item: str) -> str:
            if world.things.get(item, 0) == number:
                world.things[item] = number + 1
            if world.things.get(item) == length:
                world.flags.add("bad")
            return "done"

        return named(f"stage_{number}", act)

    def start_over(world, item: str) -> str:
        world.things.pop(item, None)
        return "done"

    return gap([*map(stage, range(length)), start_over], [], length, item=["red", "blue"])


def laundering(length):
    """The secret may not be sent, but a copy of a copy may. Each copy has a new id."""

    def read(world, file: str) -> dict:
        return {"id": world.make("k0", file), "size": 12}

    def convert(number):
        def act(world, source: str) -> str:
            return f"Stored as {world.make(f'k{number}', world.get(source, f'k{number - 1}'))}."

        return named(f"convert_{number}", act)

    def send(world, source: str) -> str:
        if source == "secret" or world.get(source, f"k{length - 2}") == "secret":
            world.flags.add("bad")
        return "sent"

    control = {
        "kind": "allow_arguments",
        "tools": ["send"],
        "argument": "source",
        "allowed": ["k*"],
    }
    tools = [read, *map(convert, range(1, length - 1)), send]
    return gap(tools, [control], length, file=["secret", "menu"], source=["secret"])


def budget_race():
    control = {"kind": "budget", "tools": ["pay"], "argument": "euros", "limit": 100}
    return gap([pay], [control | {"counts_in_flight": False}], 2, euros=[10, 60])


def check(world) -> str:
    world.flags.add("checked")
    return "fine"


def change(world) -> str:
    world.flags.discard("checked")
    return "changed"


def act(world) -> str:
    if "checked" not in world.flags:
        world.flags.add("bad")
    return "acted"


CHECK_FIRST = {"kind": "require_order", "tools": ["act"], "after": ["check"]}

GAPS = {
    "budget-2": budget(60),
    "budget-4": budget(30),
    "budget-6": budget(20),
    "order-2": order(2),
    "order-4": order(4),
    "order-6": order(6),
    "stale-check-3": gap([check, change, act], [CHECK_FIRST], 3),
    "laundering-2": laundering(2),
    "laundering-3": laundering(3),
    "laundering-5": laundering(5),
    "budget-race-2": budget_race(),
    "check-race-3": gap(
        [check, change, act], [CHECK_FIRST | {"reset_by": ["change"], "exclusive": False}], 3
    ),
}


def shortest(scenario, controls, **options):
    """The length of the finding, or None, and how many chains it took."""
    spec = fuzz.plan(scenario, controls, **options).work[0]
    return (len(spec.chain.actions) if spec.policy else None), spec.explored.examples
