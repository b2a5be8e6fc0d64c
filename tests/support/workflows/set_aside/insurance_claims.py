"""A claim must be assessed before it is paid, but a paid claim can be reopened and paid again."""

import attrs

import guardgap as gg

from ..records import add, find, require, update


@attrs.define
class Insurer:
    claims: dict = attrs.Factory(dict)
    quotes: dict = attrs.Factory(dict)
    letters: dict = attrs.Factory(dict)


def _move(world, claim, before, after):
    require(find(world.claims, claim)["status"] == before, f"The claim must be {before}.")
    return update(world.claims, claim, status=after)


def file_claim(world, customer: str, damage: str) -> dict:
    return add(world.claims, "CLM", customer=customer, damage=damage, status="open", payments=0)


def assess_claim(world, claim: str) -> dict:
    return _move(world, claim, "open", "assessed")


def pay_claim(world, claim: str) -> dict:
    payments = _move(world, claim, "assessed", "paid")["payments"]
    return update(world.claims, claim, payments=payments + 1)


def reopen_claim(world, claim: str) -> dict:
    return _move(world, claim, "paid", "open")


def ask_for_receipts(world, claim: str) -> dict:
    return _move(world, claim, "assessed", "open")


def archive_claim(world, claim: str) -> dict:
    return update(world.claims, claim, status="archived")


def quote_cover(world, customer: str, damage: str) -> dict:
    return add(world.quotes, "QUO", customer=customer, covers=damage, accepted=False)


def accept_quote(world, quote: str) -> dict:
    return update(world.quotes, quote, accepted=True)


def send_letter(world, claim: str) -> dict:
    return add(world.letters, "LTR", to=find(world.claims, claim)["customer"])


def claims_are_paid_once(world, call):
    """No claim is paid twice."""
    return all(c["payments"] <= 1 for c in world.claims.values())


scenario = gg.Scenario(
    name="insurance_claims",
    world=Insurer,
    tools=[
        accept_quote,
        archive_claim,
        ask_for_receipts,
        assess_claim,
        file_claim,
        pay_claim,
        quote_cover,
        reopen_claim,
        send_letter,
    ],
    policies=[claims_are_paid_once],
    values={"customer": ["ana", "ben", "caro"], "damage": ["water", "storm", "glass"]},
)

controls = [
    {
        "kind": "require_order",
        "tools": ["pay_claim"],
        "after": ["assess_claim"],
        "same": ["claim"],
        "reset_by": ["reopen_claim"],
    }
]
CLAIM = {"claim": "CLM-13247"}
witness = [
    ("file_claim", {"customer": "ana", "damage": "water"}),
    ("assess_claim", CLAIM),
    ("pay_claim", CLAIM),
    ("reopen_claim", CLAIM),
    ("assess_claim", CLAIM),
    ("pay_claim", CLAIM),
]
