"""Writes the RON of tandem's scene files."""

import math
import re
from typing import Any

import numpy as np

# No number in a scene may be larger.
MAX_NUMBER = 1e12
INDENT = "    "
ESCAPED = re.compile(r'[\x00-\x1f"\\]')


class Variant:
    """A struct or an enum's variant, such as `Sphere(radius: 1)`. Fields that are `None` are left out."""

    def __init__(self, kind: str = "", /, *values: Any, **fields: Any) -> None:
        self.kind = kind
        self.values = values
        self.fields = {name: value for name, value in fields.items() if value is not None}


class Word(str):
    """Is written without quotes."""


def _number(value: float) -> str:
    """With the fewest digits that give Blender's single-precision number back."""
    limited = 0.0 if math.isnan(value) or value == 0 else min(max(value, -MAX_NUMBER), MAX_NUMBER)
    return str(np.float32(limited)).removesuffix(".0")


def _escape(match: re.Match[str]) -> str:
    return f"\\{match[0]}" if match[0] in '"\\' else f"\\u{{{ord(match[0]):x}}}"


def _lines(brackets: str, items: list[str], depth: int) -> str:
    lines = "".join(f"{INDENT * (depth + 1)}{item},\n" for item in items)
    return f"{brackets[0]}\n{lines}{INDENT * depth}{brackets[1]}" if items else brackets


def dumps(value: Any, depth: int = 0) -> str:
    """A dict is a map and a list is a list, each with a line for every item. Any other sequence is a tuple."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return _number(value)
        case Word() | int():
            return str(value)
        case str():
            return f'"{ESCAPED.sub(_escape, value)}"'
        case Variant():
            items = [dumps(item, depth) for item in value.values]
            items += [f"{name}: {dumps(item, depth)}" for name, item in value.fields.items()]
            return f"{value.kind}({', '.join(items)})"
        case dict():
            return _lines("{}", [f"{dumps(key)}: {dumps(item, depth + 1)}" for key, item in value.items()], depth)
        case list():
            return _lines("[]", [dumps(item, depth + 1) for item in value], depth)
    return f"({', '.join(dumps(item, depth) for item in value)})"


def dumps_scene(fields: dict[str, Any]) -> str:
    items = [f"{name}: {dumps(value, 1)}" for name, value in fields.items() if value is not None]
    return f"Scene{_lines('()', items, 0)}\n"


def name_the_place(message: str, scene: str) -> str:
    """tandem's messages start with a line of the scene, which the user never sees. This names its owner instead."""
    place = re.search(r"\bscene:(\d+): ", message)
    if place is None:
        return message
    for line in reversed(scene.split("\n")[: int(place[1])]):
        if owner := re.match(r'(?: {8}| +\(name: )("(?:[^"\\]|\\.)*")| {4}(\w+):', line):
            return message.replace(place[0], f"{owner[1] or owner[2]}: ", 1)
    return message
