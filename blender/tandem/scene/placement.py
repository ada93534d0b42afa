"""Writes an instance as a node, with keyframes if it moves while the shutter is open."""

import math
from typing import Any

import numpy as np
from mathutils import Euler, Matrix, Vector

from ..ron import Variant
from .instances import MIN_SCALE, Instance
from .shapes import Part

# An instance at each of several times, in seconds.
Track = list[tuple[float, Instance]]
# A flattened object keeps this fraction of its size as its thickness, since its matrix must have an inverse.
MIN_SCALE_RATIO = 1e-6


def _degrees(rotation: Euler) -> tuple[float, float, float]:
    return math.degrees(rotation.x), math.degrees(rotation.y), math.degrees(rotation.z)


def _invertible(scale: Any) -> tuple[float, ...]:
    least = max(max(map(abs, scale)) * MIN_SCALE_RATIO, MIN_SCALE)
    return tuple(math.copysign(max(abs(factor), least), factor) for factor in scale)


def _decompose(matrix: Matrix) -> tuple[dict[str, Any], tuple[float, ...] | None]:
    """A node's transform, and for a sheared matrix the rotation of a node inside that one."""
    position, rotation, scale = matrix.decompose()
    if matrix.to_3x3().normalized().is_orthogonal:
        return {"position": position, "rotation": _degrees(rotation.to_euler()), "scale": _invertible(scale)}, None
    outer, stretch, inner = np.linalg.svd(np.array(matrix.to_3x3()))
    outer_sign, inner_sign = np.sign(np.linalg.det(outer)), np.sign(np.linalg.det(inner))
    angles = [_degrees(Matrix(turn.tolist()).to_euler()) for turn in (outer * outer_sign, inner * inner_sign)]
    scale = _invertible((stretch * outer_sign * inner_sign).tolist())
    return {"position": position, "rotation": angles[0], "scale": scale}, angles[1]


def _light_transform(matrix: Matrix) -> Matrix:
    """Without the scale. A mirrored light keeps its direction."""
    x, _, z = (column.normalized() for column in matrix.to_3x3().col)
    y = z.cross(x).normalized()
    return Matrix.LocRotScale(matrix.translation, Matrix((y.cross(z), y, z)).transposed(), Vector((1, 1, 1)))


def _matrix(instance: Instance) -> Matrix:
    return _light_transform(instance.matrix) if instance.light else instance.matrix


def _animation(track: Track) -> Variant | None:
    if all(instance.matrix == track[0][1].matrix for _, instance in track):
        return None
    keys = []
    angles = _matrix(track[0][1]).decompose()[1].to_euler()
    for time, instance in track:
        position, rotation, scale = _matrix(instance).decompose()
        angles = rotation.to_euler("XYZ", angles)
        keys.append(Variant(time=time, position=position, rotation=_degrees(angles), scale=_invertible(scale)))
    return Variant(keys=keys)


def _deformation(part: Part, index: int, track: Track) -> list[Variant] | None:
    poses = [(time, instance.parts[index].mesh) for time, instance in track if index < len(instance.parts)]
    is_rigid = all(mesh.name == part.mesh.name for _, mesh in poses)
    if is_rigid or any(mesh.corner_count != part.mesh.corner_count for _, mesh in poses):
        return None
    return [Variant("Morph", keys=[Variant(time=time, file=mesh.name) for time, mesh in poses])]


def _part_fields(instance: Instance, index: int, track: Track) -> dict[str, Any]:
    part = instance.parts[index]
    fields = {
        "shape": Variant("Mesh", file=part.mesh.name),
        "material": part.material,
        "attributes": instance.attributes,
    }
    hidden = {name: False for name, is_visible in vars(part.visibility).items() if not is_visible}
    return fields | hidden | {"deform": _deformation(part, index, track)}


def node(instance: Instance, track: Track) -> Variant:
    transform, inner_rotation = _decompose(_matrix(instance))
    if animation := _animation(track) if track else None:
        transform, inner_rotation = {"animation": animation}, None
    if instance.light:
        return Variant(name=instance.name, **transform, lights=[instance.light])
    parts = [_part_fields(instance, index, track) for index in range(len(instance.parts))]
    if len(parts) == 1 and inner_rotation is None:
        return Variant(name=instance.name, **parts[0], **transform)
    return Variant(
        name=instance.name, **transform, children=[Variant(**part, rotation=inner_rotation) for part in parts]
    )
