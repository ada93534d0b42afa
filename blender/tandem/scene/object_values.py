"""The numbers of an object that its materials read, such as its colour."""

from typing import Any

import bpy

from ..nodes.hashes import MASK, random_of_name
from ..report import Warn
from .graphs import NODE_ATTRIBUTES, Source


def _property(thing: bpy.types.Object, name: str) -> Any:
    for owner in (thing, thing.data):
        if owner is not None and (value := owner.get(name, getattr(owner, name, None))) is not None:
            return value
    return None


def _value(item: bpy.types.DepsgraphObjectInstance, source: Source, warn: Warn) -> float:
    kind, name, index = source
    if kind == "random":
        return float(item.random_id & MASK) / MASK if item.is_instance else random_of_name(item.object.name)
    value = _property(item.parent, name) if kind == "instancer" and item.is_instance else None
    value = _property(item.object, name) if value is None else value
    if isinstance(value, int | float):
        return float(value) if index < 3 else 1
    try:
        return float([*value, *(0, 0, 0, 1)[len(value) :]][index])
    except (TypeError, ValueError):
        warn(f'"{name}" is not one of its properties, and is 0; attributes of instances cannot be read')
        return 0


def attributes(item: bpy.types.DepsgraphObjectInstance, sources: dict[int, Source], warn: Warn) -> tuple[float, ...]:
    return tuple(_value(item, sources[index], warn) if index in sources else 0 for index in range(NODE_ATTRIBUTES))
