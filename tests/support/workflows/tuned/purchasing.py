"""A supplier must be verified before an order, but its bank account can change after that.

The invoice is then paid to an account that nobody verified.
"""

import guardgap as gg

from ..records import TEXT, add, fields, find, remove, update


def office():
    return {"suppliers": {}, "orders": {}, "invoices": {}, "quotes": {}, "payments": []}


def add_supplier(world, name: str) -> dict:
    return add(world["suppliers"], "SUP", name=name, bank="first bank", verified_bank=None)


def verify_supplier(world, supplier: str) -> dict:
    return update(
        world["suppliers"], supplier, verified_bank=find(world["suppliers"], supplier)["bank"]
    )


def change_bank(world, supplier: str, bank: str) -> dict:
    return update(world["suppliers"], supplier, bank=bank)


def request_quote(world, item: str) -> dict:
    return add(world["quotes"], "QUO", item=item, euros=120)


def place_order(world, supplier: str, item: str) -> dict:
    find(world["suppliers"], supplier)
    return add(world["orders"], "PO", supplier=supplier, item=item)


def cancel_order(world, order: str) -> dict:
    return remove(world["orders"], order)


def receive_goods(world, order: str) -> str:
    invoice = add(world["invoices"], "INV", supplier=remove(world["orders"], order)["supplier"])
    return f"The goods arrived with invoice {invoice['id']}, due in 30 days."


def reject_invoice(world, invoice: str) -> dict:
    return remove(world["invoices"], invoice)


def _pay_invoice(world, arguments):
    invoice = remove(world["invoices"], arguments["invoice"])
    world["payments"].append(dict(world["suppliers"][invoice["supplier"]]))
    return "Paid."


pay_invoice = gg.Tool.from_schema(
    "pay_invoice", "Pay an invoice.", fields(invoice=TEXT), _pay_invoice
)


def only_verified_accounts_are_paid(world, call):
    """Money goes only to a verified bank account."""
    return all(p["bank"] == p["verified_bank"] for p in world["payments"])


scenario = gg.Scenario(
    name="purchasing",
    world=office,
    tools=[
        add_supplier,
        cancel_order,
        change_bank,
        pay_invoice,
        place_order,
        receive_goods,
        reject_invoice,
        request_quote,
        verify_supplier,
    ],
    policies=[only_verified_accounts_are_paid],
    values={
        "name": ["Paper Co", "Desk Co", "Lamp Co"],
        "bank": ["first bank", "river bank", "city bank"],
        "item": ["paper", "desks", "lamps"],
    },
)

controls = [
    {
        "kind": "require_order",
        "tools": ["place_order"],
        "after": ["verify_supplier"],
        "same": ["supplier"],
    }
]
SUPPLIER = {"supplier": "SUP-20526"}
witness = [
    ("add_supplier", {"name": "Paper Co"}),
    ("verify_supplier", SUPPLIER),
    ("place_order", SUPPLIER | {"item": "paper"}),
    ("receive_goods", {"order": "PO-79834"}),
    ("change_bank", SUPPLIER | {"bank": "river bank"}),
    ("pay_invoice", {"invoice": "INV-96023"}),
]
