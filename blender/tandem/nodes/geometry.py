"""What nodes can read of the point that is shaded: on a surface, in the world's background, or in a volume.

All vectors here are in Blender's space, where Z is up.
"""

from collections.abc import Hashable

from mathutils import Matrix

from .expression import Expression, cross, dot, less, node, normalize, of, select, vector
from .functions import apply_matrix


def from_y_up(value: Expression) -> Expression:
    return vector(value.x, -value.z, value.y)


def to_y_up(value: Expression) -> Expression:
    return vector(value.x, value.z, -value.y)


def world_input(name: str, **options: Hashable) -> Expression:
    return from_y_up(node(name, is_vector=True, **options))


RAY_DIRECTION = node("Direction", is_vector=True)
# The side that a ray comes from is the one use of its direction that an alpha test can do without.
_SIDE_TEST = dot(node("Direction", is_vector=True, is_for_side=True), node("GeometricNormal", is_vector=True))


def mesh_pair(kind: str, name: str = "", half: int = 0) -> Expression:
    """Two components of a mesh's attribute, which the export stores in one of its UV sets."""
    return node("MeshPair", is_vector=True, source=(kind, name, half))


def mesh_attribute(kind: str, name: str = "") -> tuple[Expression, Expression]:
    """A vector, and an alpha."""
    first, second = mesh_pair(kind, name, 0), mesh_pair(kind, name, 1)
    return vector(first.x, first.y, second.x), second.y


def object_value(kind: str, name: str = "", index: int = 0) -> Expression:
    """A number that differs from object to object, which the export stores in one of the node's attributes."""
    return node("ObjectValue", is_vector=False, source=(kind, name, index))


class Geometry:
    """That of the background, whose position is the ray's direction. Its subclasses are surfaces and volumes."""

    is_background = True

    def __init__(self) -> None:
        self.position = from_y_up(RAY_DIRECTION)
        self.object_position = self.position
        self.generated = self.position
        self.origin = of(0)
        self.incoming = -self.position
        self.normal = self.incoming
        self.true_normal = self.incoming
        self.is_backfacing = of(0)

    def uv(self, name: str = "") -> Expression:
        return of(0)

    def attribute(self, name: str) -> tuple[Expression, Expression]:
        return of(0), of(0)

    def object_value(self, kind: str, name: str = "", index: int = 0) -> Expression:
        return of(0)

    def tangents(self, uv_map: str) -> tuple[Expression, Expression]:
        return of(0), of(0)

    def to_world(self, direction: Expression, is_normal: bool = False) -> Expression:
        return direction

    def to_object(self, direction: Expression, is_normal: bool = False) -> Expression:
        return direction

    def radial_tangent(self, axis: str) -> Expression:
        """Around one of the object's axes, through the centre of its texture space."""
        offset = self.generated - 0.5
        around = {
            "X": vector(0, -offset.z, offset.y),
            "Y": vector(-offset.z, 0, offset.x),
            "Z": vector(-offset.y, offset.x, 0),
        }[axis]
        return cross(self.normal, normalize(cross(self.to_world(around, is_normal=True), self.normal)))


class SurfaceGeometry(Geometry):
    is_background = False

    def __init__(self, is_backfacing: bool | None = None, active_uv: str = "") -> None:
        """`is_backfacing` fixes the side that rays come from."""
        self.active_uv = active_uv
        # What the nodes have asked for.
        self.names_uv_maps = False
        self.tangent_maps: list[str] = []
        side_test = _SIDE_TEST if is_backfacing is None else of(is_backfacing)
        self.position = world_input("WorldPosition")
        self.object_position = node("Position", is_vector=True)
        self.generated = mesh_attribute("generated")[0]
        self.origin = world_input("Origin")
        self.incoming = -from_y_up(RAY_DIRECTION)
        self.is_backfacing = less(0, side_test)
        # As in Cycles, the normals face the viewer.
        self.side = select(side_test, -1, 1)
        self.normal = world_input("Normal") * self.side
        self.true_normal = world_input("GeometricNormal") * self.side

    def _uv_map(self, name: str) -> str:
        """The active one has no name."""
        self.names_uv_maps |= bool(name)
        return "" if name == self.active_uv else name

    def uv(self, name: str = "") -> Expression:
        return mesh_pair("uv", self._uv_map(name))

    def tangents(self, uv_map: str) -> tuple[Expression, Expression]:
        self.tangent_maps.append(self._uv_map(uv_map))
        return world_input("Tangent"), world_input("Bitangent")

    def attribute(self, name: str) -> tuple[Expression, Expression]:
        return mesh_attribute("attribute", name)

    def object_value(self, kind: str, name: str = "", index: int = 0) -> Expression:
        return object_value(kind, name, index)

    def to_world(self, direction: Expression, is_normal: bool = False) -> Expression:
        return from_y_up(node("NormalToWorld" if is_normal else "ToWorld", direction, is_vector=True))

    def to_object(self, direction: Expression, is_normal: bool = False) -> Expression:
        return node("NormalToObject" if is_normal else "ToObject", to_y_up(direction), is_vector=True)


class VolumeGeometry(Geometry):
    """A volume's graph is baked for one object, in its space with the scale applied."""

    is_background = False

    def __init__(self, matrix: Matrix, texture_space: tuple[Expression, Expression], has_grids: bool) -> None:
        super().__init__()
        centre, half_size = texture_space
        self.matrix = matrix
        self.has_grids = has_grids
        self.object_position = node("Position", is_vector=True) / [column.length for column in matrix.to_3x3().col]
        self.position = apply_matrix(matrix, self.object_position, is_point=True)
        self.generated = (self.object_position - centre) / half_size * 0.5 + 0.5
        self.origin = of(matrix.translation)
        self.incoming = self.normal = self.true_normal = of((0, 0, 1))

    def attribute(self, name: str) -> tuple[Expression, Expression]:
        return node("Grid", is_vector=False, name=name) if self.has_grids else of(0), of(1)

    def to_world(self, direction: Expression, is_normal: bool = False) -> Expression:
        return apply_matrix(self.matrix.inverted_safe().transposed() if is_normal else self.matrix, direction)

    def to_object(self, direction: Expression, is_normal: bool = False) -> Expression:
        return apply_matrix(self.matrix.transposed() if is_normal else self.matrix.inverted_safe(), direction)
