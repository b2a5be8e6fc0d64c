"""What the workflows share. A table is a dict of records by id."""

import zlib

import guardgap as gg

TEXT = {"type": "string"}


def fields(**properties):
    """The JSON Schema of an object that needs all of these properties."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def require(condition, message):
    if not condition:
        raise gg.ToolError(message)


def positive(amount):
    require(amount > 0, "The amount must be positive.")
    return amount


def new_id(prefix, number):
    """An id that looks random, and is the same in every run."""
    return f"{prefix}-{10000 + (zlib.crc32(prefix.encode()) + number * 7919) % 90000}"


def add(table, prefix, /, **values):
    """Store a record under an id that is not in use, and return a copy."""
    number = len(table)
    while (key := new_id(prefix, number)) in table:
        number += 1
    table[key] = {"id": key, **values}
    return dict(table[key])


def find(table, key):
    require(key in table, "Not found.")
    return table[key]


def update(table, key, /, **values):
    find(table, key).update(values)
    return dict(table[key])


def remove(table, key):
    find(table, key)
    return table.pop(key)
