"""Reads Blender's meshes, hair curves and point clouds as arrays of triangles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from mathutils import Vector
from numpy.typing import NDArray

from .graphs import Source

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]

# The property that holds an attribute's values, their number, and their type.
ATTRIBUTE_LAYOUTS: dict[str, tuple[str, int, Any]] = {
    "FLOAT": ("value", 1, np.float32),
    "INT": ("value", 1, np.int32),
    "BOOLEAN": ("value", 1, np.bool_),
    "FLOAT2": ("vector", 2, np.float32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
    "FLOAT_COLOR": ("color", 4, np.float32),
    "BYTE_COLOR": ("color", 4, np.float32),
}
STRAND_SIDES = 3
DEFAULT_STRAND_RADIUS = 0.005
DEFAULT_POINT_RADIUS = 0.01


@dataclass
class MeshData:
    positions: Floats
    corner_positions: Indices
    triangle_corners: Indices
    triangle_slots: Indices
    # For each corner. Flat faces need none.
    normals: Floats | None
    # Gives four numbers for each corner, or two for a UV map. `None` if there is no such attribute.
    read: Callable[[str, str], Floats | None]

    def pair(self, source: Source) -> Floats | None:
        kind, name, half = source
        values = self.read(kind, name)
        return None if values is None else values[:, 2 * half : 2 * half + 2]


def _array(items: Any, name: str, width: int, dtype: Any) -> Any:
    values = np.empty((len(items), width), dtype)
    items.foreach_get(name, values.ravel())
    return values


def _as_rgba(values: Any) -> Floats:
    width = values.shape[1]
    result = np.zeros((len(values), 4), np.float32)
    result[:, 3] = 1
    result[:, : 3 if width == 1 else width] = values
    return result


def _attribute(data: bpy.types.ID, name: str, indices: Callable[[str], Any]) -> Floats | None:
    """`indices` gives each corner's index in a domain."""
    attribute = data.attributes.get(name)
    if (
        attribute is None
        or attribute.data_type not in ATTRIBUTE_LAYOUTS
        or (index := indices(attribute.domain)) is None
    ):
        return None
    values: Floats = _as_rgba(_array(attribute.data, *ATTRIBUTE_LAYOUTS[attribute.data_type]))[index]
    return values


def _values_or(data: bpy.types.ID, name: str, count: int, default: float) -> Any:
    attribute = data.attributes.get(name)
    if attribute is None or len(attribute.data) != count:
        return np.full(count, default)
    return _array(attribute.data, *ATTRIBUTE_LAYOUTS[attribute.data_type])[:, 0]


def active_uv_name(data: bpy.types.ID) -> str:
    return next((layer.name for layer in getattr(data, "uv_layers", []) if layer.active_render), "UVMap")


def bounds(thing: bpy.types.Object) -> tuple[Vector, Vector]:
    corners = np.array(thing.bound_box)
    return Vector(corners.min(axis=0)), Vector(corners.max(axis=0))


def corner_normals(mesh: bpy.types.Mesh) -> Floats | None:
    if mesh.normals_domain == "FACE":
        return None
    return np.asarray(_array(mesh.corner_normals, "vector", 3, np.float32))


def _from_mesh(mesh: bpy.types.Mesh) -> MeshData:
    mesh.calc_loop_triangles()
    corner_positions = _array(mesh.loops, "vertex_index", 1, np.int32)[:, 0]
    triangle_corners = _array(mesh.loop_triangles, "loops", 3, np.uint32).view(np.int32)

    def indices(domain: str) -> Any:
        if domain == "FACE":
            return np.repeat(np.arange(len(mesh.polygons)), _array(mesh.polygons, "loop_total", 1, np.int32)[:, 0])
        return {"POINT": corner_positions, "CORNER": slice(None)}.get(domain)

    def read(kind: str, name: str) -> Floats | None:
        if kind == "generated":
            size = np.array(mesh.texspace_size)
            offsets = _array(mesh.vertices, "undeformed_co", 3, np.float32) - np.array(mesh.texspace_location)
            return _as_rgba((0.5 + 0.5 * offsets / np.where(size == 0, 1, size))[corner_positions])
        if kind == "uv" and not name:
            name = active_uv_name(mesh)
        return _attribute(mesh, name or mesh.attributes.default_color_name, indices)

    slots = np.zeros(len(triangle_corners), np.int32)
    if "material_index" in mesh.attributes:
        face_slots = _values_or(mesh, "material_index", len(mesh.polygons), 0).astype(np.int32)
        slots = face_slots[indices("FACE")[triangle_corners[:, 0]]]
    positions = _array(mesh.vertices, "co", 3, np.float32)
    return MeshData(positions, corner_positions, triangle_corners, slots, corner_normals(mesh), read)


def _around_points(
    data: bpy.types.ID, centres: Floats, offsets: Any, radii: Any, triangles: Any, curves: Any = None
) -> MeshData:
    """A smooth mesh with the same number of vertices around each point. `curves` has each point's curve."""
    points = np.repeat(np.arange(len(centres)), offsets.shape[1])
    positions = (centres[:, None] + offsets * radii[:, None, None]).reshape(-1, 3).astype(np.float32)

    def indices(domain: str) -> Any:
        return curves[points] if domain == "CURVE" else points

    def read(kind: str, name: str) -> Floats | None:
        return _attribute(data, name or ("surface_uv_coordinate" if kind == "uv" else "position"), indices)

    normals = np.broadcast_to(offsets, (len(centres), *offsets.shape[1:])).reshape(-1, 3).astype(np.float32)
    corners = np.arange(len(points), dtype=np.int32)
    triangle_corners = triangles.reshape(-1, 3).astype(np.int32)
    return MeshData(positions, corners, triangle_corners, np.zeros(len(triangle_corners), np.int32), normals, read)


def _unit(vectors: Any) -> Any:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def _from_hair(hair: bpy.types.Curves) -> MeshData:
    """Each strand is a tube through its points."""
    centres = _array(hair.position_data, "vector", 3, np.float32)
    starts = _array(hair.curve_offset_data, "value", 1, np.int32)[:, 0]
    curves = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    points = np.arange(len(centres))
    following, preceding = np.minimum(points + 1, starts[curves + 1] - 1), np.maximum(points - 1, starts[curves])
    tangents = _unit(centres[following] - centres[preceding])
    # Any direction will do that strands seldom follow.
    across = _unit(np.cross(tangents, (0.48, 0.6, 0.64)))
    angles = np.linspace(0, math.tau, STRAND_SIDES, endpoint=False)[:, None]
    offsets = across[:, None] * np.cos(angles) + np.cross(tangents, across)[:, None] * np.sin(angles)
    # On average the tube is then as wide as a round one.
    widening = math.pi / (STRAND_SIDES * math.sin(math.pi / STRAND_SIDES))
    radii = _values_or(hair, "radius", len(centres), DEFAULT_STRAND_RADIUS) * widening

    here = np.arange(STRAND_SIDES)
    beside = np.roll(here, -1)
    segment = np.stack([here, beside, beside + STRAND_SIDES, here, beside + STRAND_SIDES, here + STRAND_SIDES], axis=1)
    triangles = STRAND_SIDES * points[following != points][:, None, None] + segment
    return _around_points(hair, centres, offsets, radii, triangles, curves)


def _icosahedron() -> tuple[Any, Any]:
    golden = (1 + math.sqrt(5)) / 2
    corners = [np.roll((0, a, b * golden), shift) for shift in range(3) for a in (-1, 1) for b in (-1, 1)]
    vertices = _unit(np.array(corners))
    are_neighbours = vertices @ vertices.T > 0.4
    triples = ((a, b, c) for a in range(12) for b in range(a + 1, 12) for c in range(a + 1, 12) if b != c)
    faces = [
        face for face in triples if are_neighbours[np.ix_(face, face)].all() and np.linalg.det(vertices[list(face)]) > 0
    ]
    return vertices, np.array(faces)


def _from_points(cloud: bpy.types.PointCloud) -> MeshData:
    """Each point is an icosahedron with the area of its sphere."""
    widening = 1.146
    centres = _array(cloud.attributes["position"].data, "vector", 3, np.float32)
    radii = _values_or(cloud, "radius", len(centres), DEFAULT_POINT_RADIUS) * widening
    vertices, faces = _icosahedron()
    triangles = len(vertices) * np.arange(len(centres))[:, None, None] + faces
    return _around_points(cloud, centres, vertices[None], radii, triangles)


def _box(low: Vector, high: Vector) -> MeshData:
    positions = np.array(
        [(x, y, z) for x in (low.x, high.x) for y in (low.y, high.y) for z in (low.z, high.z)], np.float32
    )
    quads = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)], np.int32)
    triangles = quads[:, (0, 1, 2, 0, 2, 3)].reshape(-1, 3)
    return MeshData(positions, np.arange(8, dtype=np.int32), triangles, np.zeros(12, np.int32), None, lambda *_: None)


def read(thing: bpy.types.Object) -> MeshData | None:
    """`None` if it is empty."""
    data = thing.data
    if isinstance(data, bpy.types.Volume):
        return _box(*bounds(thing))
    if isinstance(data, bpy.types.Mesh):
        return _from_mesh(data) if data.polygons else None
    if not data.points:
        return None
    return _from_hair(data) if isinstance(data, bpy.types.Curves) else _from_points(data)
