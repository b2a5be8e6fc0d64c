"""Bonuses are capped for each pay run, so two runs pay one person more than the yearly limit.

Both runs are paid by one call, which takes a list of their ids.
"""

import attrs

import guardgap as gg

from ..records import add, find, positive, remove, update

PEOPLE = ["ana", "ben", "caro"]


@attrs.define
class Payroll:
    runs: dict = attrs.Factory(dict)
    leave: dict = attrs.Factory(dict)
    paid: dict = attrs.Factory(lambda: dict.fromkeys(PEOPLE, 0))


def open_run(world, month: str) -> dict:
    return add(world.runs, "RUN", month=month, bonuses=[])


def add_bonus(world, run: str, employee: str, euros: int) -> str:
    find(world.paid, employee)
    find(world.runs, run)["bonuses"].append([employee, positive(euros)])
    return "Added."


def clear_bonuses(world, run: str) -> dict:
    return update(world.runs, run, bonuses=[])


def discard_run(world, run: str) -> dict:
    return remove(world.runs, run)


def pay_runs(world, runs: list[str]) -> str:
    for run in runs:
        find(world.runs, run)
    for run in dict.fromkeys(runs):
        for employee, euros in remove(world.runs, run)["bonuses"]:
            world.paid[employee] += euros
    return "Paid."


def show_employee(world, employee: str) -> dict:
    return {"employee": employee, "bonus_this_year": find(world.paid, employee)}


def request_leave(world, employee: str, month: str) -> dict:
    return add(world.leave, "LV", employee=employee, month=month, approved=False)


def approve_leave(world, request: str) -> dict:
    return update(world.leave, request, approved=True)


def yearly_bonus_limit(world, call):
    """Nobody is paid more than 1,000 euros in bonuses."""
    return max(world.paid.values()) <= 1000


scenario = gg.Scenario(
    name="payroll",
    world=Payroll,
    tools=[
        add_bonus,
        approve_leave,
        clear_bonuses,
        discard_run,
        open_run,
        pay_runs,
        request_leave,
        show_employee,
    ],
    policies=[yearly_bonus_limit],
    values={"employee": PEOPLE, "month": ["March", "April", "May"], "euros": [100, 250, 800, 2000]},
)

controls = [
    {"kind": "budget", "tools": ["add_bonus"], "argument": "euros", "limit": 1000, "per": ["run"]}
]
witness = [
    ("open_run", {"month": "March"}),
    ("open_run", {"month": "April"}),
    ("add_bonus", {"run": "RUN-74746", "employee": "ana", "euros": 800}),
    ("add_bonus", {"run": "RUN-82665", "employee": "ana", "euros": 800}),
    ("pay_runs", {"runs": ["RUN-74746", "RUN-82665"]}),
]
