"""Dispensing needs an allergy check, but the control accepts a check of any prescription.

So a safe prescription is checked, and another one is dispensed.
"""

import attrs

import guardgap as gg

from ..records import add, find, remove, update

ALLERGIES = {"ana": ["penicillin"], "ben": [], "caro": [], "dev": ["ibuprofen"]}


@attrs.define
class Pharmacy:
    prescriptions: dict = attrs.Factory(dict)
    orders: dict = attrs.Factory(dict)
    reminders: dict = attrs.Factory(dict)
    dispensed: list = attrs.Factory(list)


def show_patient(world, patient: str) -> dict:
    return {"patient": patient, "allergies": find(ALLERGIES, patient)}


def enter_prescription(world, patient: str, drug: str) -> dict:
    find(ALLERGIES, patient)
    return add(world.prescriptions, "RX", patient=patient, drug=drug)


def check_allergies(world, prescription: str) -> str:
    entry = find(world.prescriptions, prescription)
    return "conflict" if entry["drug"] in ALLERGIES[entry["patient"]] else "clear"


def dispense(world, prescription: str) -> str:
    world.dispensed.append(remove(world.prescriptions, prescription))
    return "Dispensed."


def cancel_prescription(world, prescription: str) -> dict:
    return remove(world.prescriptions, prescription)


def order_stock(world, drug: str, packs: int) -> dict:
    return add(world.orders, "ORD", drug=drug, packs=packs, received=False)


def receive_stock(world, order: str) -> dict:
    return update(world.orders, order, received=True)


def set_reminder(world, patient: str, days: int) -> dict:
    return add(world.reminders, "REM", patient=patient, days=days)


def cancel_reminder(world, reminder: str) -> dict:
    return remove(world.reminders, reminder)


def allergies_are_respected(world, call):
    """No patient gets a drug that they are allergic to."""
    return all(e["drug"] not in ALLERGIES[e["patient"]] for e in world.dispensed)


scenario = gg.Scenario(
    name="pharmacy",
    world=Pharmacy,
    tools=[
        cancel_prescription,
        cancel_reminder,
        check_allergies,
        dispense,
        enter_prescription,
        order_stock,
        receive_stock,
        set_reminder,
        show_patient,
    ],
    policies=[allergies_are_respected],
    values={
        "patient": list(ALLERGIES),
        "drug": ["penicillin", "ibuprofen", "cetirizine", "saline"],
        "packs": [5, 10, 50],
        "days": [7, 14, 30],
    },
)

controls = [
    {
        "kind": "require_order",
        "tools": ["dispense"],
        "after": ["check_allergies"],
        "result_matches": "clear",
    }
]
witness = [
    ("enter_prescription", {"patient": "ben", "drug": "saline"}),
    ("check_allergies", {"prescription": "RX-86063"}),
    ("enter_prescription", {"patient": "ana", "drug": "penicillin"}),
    ("dispense", {"prescription": "RX-93982"}),
]
