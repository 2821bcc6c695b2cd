"""Choosing pages by the caller's metadata."""

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from oakgall.errors import BadInput
from oakgall_gateway.state.keys import digest_of
from oakgall_gateway.state.tables import facts, leaves

_MOST_VALUES = 100


def short_digest(*texts: str) -> str:
    return digest_of("\n".join(texts))[:32]


def put(connection: sa.Connection, collection_id: str, leaf: int, stated: Any) -> None:
    connection.execute(facts.delete().where(facts.c.leaf == leaf))
    rows = [
        {"leaf": leaf, "name": short_digest(collection_id, name), "value": _value(text), "amount": _amount(text)}
        for name, text in set(_flattened(stated, ""))
    ]
    if rows:
        connection.execute(facts.insert(), rows)


def conditions(collection_id: str, parameters: Mapping[str, Sequence[str]]) -> list[sa.ColumnElement[bool]]:
    """On `leaves`, from `metadata.NAME=VALUE`, `min.NAME=NUMBER` and `max.NAME=NUMBER`."""
    if sum(map(len, parameters.values())) > _MOST_VALUES:
        raise BadInput(f"a request may have {_MOST_VALUES} filters")
    found: list[sa.ColumnElement[bool]] = []
    for parameter, values in parameters.items():
        kind, _, name = parameter.partition(".")
        if kind not in ("metadata", "min", "max") or not name:
            raise BadInput(f"unknown parameter {parameter[:80]!r}; a filter is metadata.NAME, min.NAME or max.NAME")
        test: sa.ColumnElement[bool] = facts.c.value.in_([_value(each) for each in values])
        if kind != "metadata":
            if len(values) != 1 or (bound := _amount(values[0])) is None:
                raise BadInput(f"{parameter[:80]} must be one number")
            test = facts.c.amount >= bound if kind == "min" else facts.c.amount <= bound
        chosen = sa.select(facts.c.leaf).where(facts.c.name == short_digest(collection_id, name), test)
        found.append(leaves.c.number.in_(chosen))
    return found


def _flattened(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """An object's fields get dotted names, and each item of a list counts."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(inner, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for inner in value:
            yield from _flattened(inner, name)
    elif name and value is not None:
        yield name, str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _value(text: str) -> str:
    return short_digest(unicodedata.normalize("NFC", text).casefold().strip())


def _amount(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
