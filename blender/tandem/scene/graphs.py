"""Writes expressions as the textures of a scene file: as an `Image` where that will do, and else as a `Graph`."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..nodes.expression import Expression, node, of
from ..nodes.linear import affine_map
from ..report import Warn
from ..ron import Variant, Word

# What a `MeshPair` or an `ObjectValue` reads: a kind, a name and an index.
Source = tuple[str, str, int]
ACTIVE_UV: Source = ("uv", "", 0)
MAX_UV_SETS = 8
NODE_ATTRIBUTES = 4
# A little under tandem's limits for a graph.
MAX_LIVE_NUMBERS = 95
MAX_NODES = 15_000
CHANNELS = {"X": "Red", "Y": "Green", "Z": "Blue"}
# The operations whose operands have names.
OPERAND_NAMES = {
    "Table": ("at",),
    "Image": ("at",),
    "Noise": ("at", "w"),
    "Hash": ("at", "w"),
    "Voronoi": ("at", "w", "randomness", "smoothness", "exponent"),
}


@dataclass
class Inputs:
    """What a material needs in each of its mesh's UV sets, and in each of its node's attributes."""

    uv_sets: dict[int, Source] = field(default_factory=dict)
    attributes: dict[int, Source] = field(default_factory=dict)

    # Tangents follow the first set.
    tangent_uv: Source = ACTIVE_UV

    def uv_set(self, source: Source) -> int | None:
        return _allocate(self.uv_sets, source, [0] if source == self.tangent_uv else list(range(1, MAX_UV_SETS)))

    def attribute(self, source: Source) -> int | None:
        """An object's materials share its attributes, so each source prefers the same one in all of them."""
        preferred = NODE_ATTRIBUTES - 1 if source[0] == "random" or source[1] == "pass_index" else source[2]
        return _allocate(self.attributes, source, [preferred, *range(NODE_ATTRIBUTES)])


def _allocate(slots: dict[int, Source], source: Source, candidates: list[int]) -> int | None:
    taken = [slot for slot, owner in slots.items() if owner == source]
    free = [slot for slot in candidates if slot not in slots]
    for slot in taken or free:
        slots[slot] = source
        return slot
    return None


def _option(name: str, value: Any) -> Any:
    if name == "wrap":
        return tuple(map(Word, value))
    if name == "values":
        return Word(f"[{', '.join(f'({red:.5g}, {green:.5g}, {blue:.5g})' for red, green, blue in value)}]")
    return Word(value) if isinstance(value, str) and name != "file" else value


def _is_too_large(parts: list[Expression]) -> bool:
    """An estimate, from the nodes in the order in which they are evaluated."""
    last_users = {operand: part for part in parts for operand in part.operands}
    live = 0
    for part in parts:
        finished = {operand for operand in part.operands if last_users[operand] is part}
        live += _width(part) - sum(map(_width, finished))
        if live > MAX_LIVE_NUMBERS:
            return True
    return len(parts) > MAX_NODES


def _width(part: Expression) -> int:
    return 0 if part.value is not None else 3 if part.is_vector else 1


class Textures:
    """The textures of one material, or of the world."""

    def __init__(self, owner: str, warn: Warn) -> None:
        self.owner = owner
        self.warn = warn
        self.inputs = Inputs()
        self.entries: dict[str, Variant] = {}

    def add(self, label: str, texture: Variant) -> str:
        name = f"{self.owner}: {label}"
        self.entries[name] = texture
        return name

    def graph(self, label: str, value: Expression, **fields: Any) -> str:
        if _is_too_large(list(value.walk())):
            self.warn(f"the nodes for its {label} are too many to evaluate at once, and are left out")
            value = node("Normal", is_vector=True) if label.endswith("normal") else of(0.5)
        operands: dict[Expression, Any] = {}
        nodes: dict[str, Any] = {}
        for part in value.walk():
            if part.value is not None:
                operands[part] = part.value if part.is_vector else part.value[0]
            elif part.op == "NormalMap":
                operands[part] = operands[part.operands[0]]
            else:
                operands[part] = name = f"n{len(nodes)}"
                nodes[name] = self._node(part, [operands[operand] for operand in part.operands])
        if not nodes or operands[value] != next(reversed(nodes)):
            nodes["result"] = Variant("Constant", operands[value])
        return self.add(label, Variant("Graph", **fields, nodes=nodes))

    def _node(self, part: Expression, operands: list[Any]) -> Variant | Word:
        if part.op in ("MeshPair", "ObjectValue"):
            source = part.options["source"]
            is_mesh = part.op == "MeshPair"
            slot = self.inputs.uv_set(source) if is_mesh else self.inputs.attribute(source)
            if slot is None:
                self.warn(f'it reads too many attributes, so "{source[1] or source[0]}" is 0')
                return Variant("Constant", 0)
            return Variant("Uv" if is_mesh else "Attribute", slot)
        if part.op in ("Ies", "Grid"):
            self.warn("an IES profile or a volume's grid cannot be read here, and is taken as 1")
            return Variant("Constant", 1)
        if part.op in ("Tangent", "Bitangent"):
            self.inputs.uv_set(self.inputs.tangent_uv)
        if part.op in OPERAND_NAMES:
            options = {name: _option(name, value) for name, value in part.options.items()}
            return Variant(part.op, **dict(zip(OPERAND_NAMES[part.op], operands, strict=False)), **options)
        return Variant(part.op, *operands) if operands else Word(part.op)

    def plain_image(self, value: Expression, read: str, **fields: Any) -> Variant | None:
        """The expression as an `Image`, which is quicker than a graph and has mip maps. `Data` is one channel."""
        if read == "Data" and value.op in CHANNELS:
            fields["channel"] = Word(CHANNELS[value.op])
            value = value.operands[0]
        elif read == "Data" and "relief" not in fields:
            return None
        if read == "Color" and value.op == "Image" and value.options["read"] == "Premultiplied":
            read, fields["premultiply"] = "Premultiplied", True
        if value.op != "Image" or value.options["read"] != read:
            return None
        pairs = [part for part in value.walk() if part.op == "MeshPair"]
        matrix = affine_map(value.operands[0], pairs[0]) if len(pairs) == 1 else None
        if matrix is None:
            return None
        (a, b, _, offset_u), (c, d, _, offset_v) = matrix[:2].tolist()
        determinant = a * d - b * c
        if determinant == 0 or abs(a * b + c * d) > 1e-6 * abs(determinant):
            return None
        uv_set = self.inputs.uv_set(pairs[0].options["source"])
        # Blender does not turn a normal map's tangents with its mapping.
        turns_tangents = "relief" in fields and (uv_set != 0 or c != 0 or min(a, d) < 0)
        if uv_set is None or turns_tangents or (read == "Alpha" and uv_set != 0):
            return None
        width = math.hypot(a, c)
        return Variant(
            "Image",
            file=value.options["file"],
            scale=(width, determinant / width),
            rotation=math.degrees(math.atan2(c, a)),
            offset=(offset_u, offset_v),
            wrap=_option("wrap", value.options["wrap"]),
            nearest=value.options["nearest"] or None,
            uv_set=uv_set or None,
            **fields,
        )
