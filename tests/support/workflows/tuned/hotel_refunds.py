"""Each refund is capped, but three refunds on one stay add up to more than the guest paid."""

import sqlite3

import guardgap as gg

from ..records import new_id, require


def hotel():
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.executescript("""
        create table stays (id, guest, room, paid, refunded);
        create table jobs (id, room, done);
    """)
    return database


def _next_id(world, table, prefix):
    return new_id(prefix, world.execute(f"select count(*) from {table}").fetchone()[0])


def _change(world, statement, *values):
    require(world.execute(statement, values).rowcount, "Not found.")
    return "Saved."


def book_stay(world, guest: str, room: int) -> dict:
    stay = _next_id(world, "stays", "STAY")
    _change(world, "insert into stays values (?, ?, ?, 250, 0)", stay, guest, room)
    return {"id": stay, "paid": 250}


def list_stays(world, guest: str) -> list:
    rows = world.execute("select id, room from stays where guest = ?", [guest])
    return [{"id": stay, "room": room} for stay, room in rows]


def move_room(world, stay: str, room: int) -> str:
    return _change(world, "update stays set room = ? where id = ?", room, stay)


def add_night(world, stay: str) -> str:
    return _change(world, "update stays set paid = paid + 125 where id = ?", stay)


def refund(world, stay: str, euros: int) -> str:
    return _change(world, "update stays set refunded = refunded + ? where id = ?", euros, stay)


def reverse_refunds(world, stay: str) -> str:
    return _change(world, "update stays set refunded = 0 where id = ?", stay)


def request_cleaning(world, room: int) -> dict:
    job = _next_id(world, "jobs", "JOB")
    _change(world, "insert into jobs values (?, ?, 0)", job, room)
    return {"id": job, "room": room}


def finish_cleaning(world, job: str) -> str:
    return _change(world, "update jobs set done = 1 where id = ?", job)


def refunds_stay_within_payment(world, call):
    """No stay is refunded more than was paid for it."""
    return not world.execute("select 1 from stays where refunded > paid").fetchall()


scenario = gg.Scenario(
    name="hotel_refunds",
    world=hotel,
    tools=[
        add_night,
        book_stay,
        finish_cleaning,
        list_stays,
        move_room,
        refund,
        request_cleaning,
        reverse_refunds,
    ],
    policies=[refunds_stay_within_payment],
    values={"guest": ["ana", "ben", "caro"], "room": [101, 102, 204], "euros": [20, 50, 100, 300]},
)

controls = [
    {
        "kind": "allow_arguments",
        "tools": ["refund"],
        "argument": "euros",
        "allowed": ["20", "50", "100"],
    }
]
witness = [
    ("book_stay", {"guest": "ana", "room": 101}),
    *[("refund", {"stay": "STAY-92280", "euros": 100})] * 3,
]
