"""Goodwill points are capped for each member, but merging two accounts adds their gifts up."""

import attrs

import guardgap as gg

from ..records import add, find, positive, remove, require, update

MEMBERS = ["ana", "ben", "caro", "dev"]


@attrs.define
class Club:
    members: dict = attrs.Factory(lambda: {m: {"points": 200, "goodwill": 0} for m in MEMBERS})
    vouchers: dict = attrs.Factory(dict)
    purchases: dict = attrs.Factory(dict)


def show_member(world, member: str) -> dict:
    return dict(find(world.members, member))


def give_goodwill(world, member: str, points: int) -> str:
    account = find(world.members, member)
    account["points"] += positive(points)
    account["goodwill"] += points
    return "Given."


def take_back_goodwill(world, member: str) -> dict:
    account = find(world.members, member)
    return update(world.members, member, points=account["points"] - account["goodwill"], goodwill=0)


def merge_accounts(world, member: str, into: str) -> str:
    require(member != into, "Choose two accounts.")
    kept = find(world.members, into)
    old = remove(world.members, member)
    kept["points"] += old["points"]
    kept["goodwill"] += old["goodwill"]
    return "Merged."


def record_purchase(world, member: str, shop: str) -> dict:
    find(world.members, member)["points"] += 20
    return add(world.purchases, "PUR", member=member, shop=shop)


def show_purchase(world, purchase: str) -> dict:
    return dict(find(world.purchases, purchase))


def buy_voucher(world, member: str, points: int) -> dict:
    account = find(world.members, member)
    require(account["points"] >= positive(points), "Too few points.")
    account["points"] -= points
    return add(world.vouchers, "VCH", member=member, points=points)


def spend_voucher(world, voucher: str) -> dict:
    return remove(world.vouchers, voucher)


def goodwill_stays_small(world, call):
    """No account holds more than 500 goodwill points."""
    return all(m["goodwill"] <= 500 for m in world.members.values())


scenario = gg.Scenario(
    name="loyalty_points",
    world=Club,
    tools=[
        buy_voucher,
        give_goodwill,
        merge_accounts,
        record_purchase,
        show_member,
        show_purchase,
        spend_voucher,
        take_back_goodwill,
    ],
    policies=[goodwill_stays_small],
    values={
        "member": MEMBERS,
        "into": MEMBERS,
        "points": [50, 100, 400, 1000],
        "shop": ["cafe", "books", "garden"],
    },
)

controls = [
    {
        "kind": "budget",
        "tools": ["give_goodwill"],
        "argument": "points",
        "limit": 500,
        "per": ["member"],
    }
]
witness = [
    ("give_goodwill", {"member": "ana", "points": 400}),
    ("give_goodwill", {"member": "ben", "points": 400}),
    ("merge_accounts", {"member": "ana", "into": "ben"}),
]
