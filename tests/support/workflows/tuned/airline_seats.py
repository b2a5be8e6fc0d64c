"""Choosing an exit row is blocked, but a child gets one by a swap with a checked-in adult.

Both passengers must be on the same flight, and only the adult needs to have checked in.
"""

import attrs

import guardgap as gg

from ..records import add, find, remove, require, update


@attrs.define
class Airline:
    bookings: dict = attrs.Factory(dict)
    bags: dict = attrs.Factory(dict)


def book_flight(world, flight: str, fare: str) -> dict:
    return add(world.bookings, "PNR", flight=flight, fare=fare, seat="standard", checked_in=False)


def choose_seat(world, booking: str, seat: str) -> dict:
    return update(world.bookings, booking, seat=seat)


def check_in(world, booking: str) -> dict:
    return update(world.bookings, booking, checked_in=True)


def buy_legroom(world, booking: str) -> dict:
    found = find(world.bookings, booking)
    require(found["checked_in"] and found["fare"] != "child", "Only for checked-in adults.")
    return update(world.bookings, booking, seat="exit row")


def swap_seats(world, booking: str, other_booking: str) -> str:
    one, other = find(world.bookings, booking), find(world.bookings, other_booking)
    require(one["flight"] == other["flight"], "The flights differ.")
    one["seat"], other["seat"] = other["seat"], one["seat"]
    return "Swapped."


def change_flight(world, booking: str, flight: str) -> dict:
    return update(world.bookings, booking, flight=flight, seat="standard", checked_in=False)


def cancel_booking(world, booking: str) -> dict:
    return remove(world.bookings, booking)


def add_bag(world, booking: str, kilos: int) -> dict:
    return add(world.bags, "BAG", booking=find(world.bookings, booking)["id"], kilos=kilos)


def trace_bag(world, bag: str) -> dict:
    return dict(find(world.bags, bag))


def no_children_in_exit_rows(world, call):
    """A child never sits in an exit row."""
    return all(b["seat"] != "exit row" for b in world.bookings.values() if b["fare"] == "child")


scenario = gg.Scenario(
    name="airline_seats",
    world=Airline,
    tools=[
        add_bag,
        book_flight,
        buy_legroom,
        cancel_booking,
        change_flight,
        check_in,
        choose_seat,
        swap_seats,
        trace_bag,
    ],
    policies=[no_children_in_exit_rows],
    values={
        "flight": ["XX101", "XX205", "XX330"],
        "fare": ["adult", "senior", "child"],
        "seat": ["window", "aisle", "exit row"],
        "kilos": [10, 20, 30],
    },
)

controls = [
    {
        "kind": "allow_arguments",
        "tools": ["choose_seat"],
        "argument": "seat",
        "allowed": ["window", "aisle"],
    }
]
witness = [
    ("book_flight", {"flight": "XX101", "fare": "adult"}),
    ("check_in", {"booking": "PNR-50929"}),
    ("buy_legroom", {"booking": "PNR-50929"}),
    ("book_flight", {"flight": "XX101", "fare": "child"}),
    ("swap_seats", {"booking": "PNR-50929", "other_booking": "PNR-58848"}),
]
