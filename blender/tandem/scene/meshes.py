"""Writes `.tmesh` files, whose layout is in `docs/models.md`."""

import json
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..assets import Assets
from ..report import Warn
from .graphs import ACTIVE_UV, Source
from .mesh_data import Floats, MeshData

MAGIC = b"tandem mesh\n"
# When faces get a reversed copy, so that they emit from both sides.
BackFaces = Literal["never", "if open", "always"]


@dataclass(frozen=True)
class Faces:
    """The faces of one material slot, and what their material needs."""

    slot: int
    material: str = ""
    uv_sets: tuple[tuple[int, Source], ...] = ()
    back_faces: BackFaces = "never"


@dataclass(frozen=True)
class Selection:
    """The slots of a mesh that go in one file."""

    faces: tuple[Faces, ...]
    slot_count: int
    is_around_camera: bool = False


@dataclass(frozen=True)
class MeshFile:
    name: str
    corner_count: int
    # The materials that its faces have.
    materials: tuple[str, ...]


def _uv_sets(data: MeshData, selection: tuple[Faces, ...], slots: Any, warn: Warn) -> list[Floats]:
    """Each material has its own use for a set, so a corner holds what its own material reads."""
    users: dict[tuple[int, Source], list[int]] = {}
    for faces in selection:
        for use in faces.uv_sets:
            users.setdefault(use, []).append(faces.slot)
    count = max((index + 1 for index, _ in users), default=0)
    uv_sets = [np.zeros((len(data.corner_positions), 2), np.float32) for _ in range(count)]
    for (index, source), user_slots in users.items():
        values = data.pair(source)
        if values is None:
            if source != ACTIVE_UV:
                wanted = f'attribute "{source[1]}" on its points, corners or faces' if source[1] else "colour attribute"
                warn(f"it has no {wanted}, so that is 0")
        elif len(user_slots) == len(selection):
            uv_sets[index] = values
        else:
            corners = data.triangle_corners[np.isin(slots, user_slots)].ravel()
            uv_sets[index][corners] = values[corners]
    return uv_sets


def _hides_its_back_faces(data: MeshData, triangles: Any) -> bool:
    """Whether the triangles are closed, and face outwards."""
    starts = data.corner_positions[triangles].astype(np.int64)
    ends = np.roll(starts, 1, axis=1)
    is_closed = np.array_equal(np.sort(starts << 32 | ends, axis=None), np.sort(ends << 32 | starts, axis=None))
    return is_closed and bool(np.linalg.det(data.positions[starts].astype(np.float64)).sum() > 0)


def _with_finite_positions(data: MeshData, warn: Warn) -> tuple[Floats, Any]:
    """The positions, and which triangles to keep."""
    is_finite: Any = np.isfinite(data.positions).all(axis=1)
    if is_finite.all():
        return data.positions, True
    warn("its faces with a position that is not a number are left out")
    return np.nan_to_num(data.positions, posinf=0, neginf=0), is_finite[
        data.corner_positions[data.triangle_corners]
    ].all(axis=1)


def write(assets: Assets, data: MeshData, wanted: Selection, warn: Warn) -> MeshFile | None:
    """`None` if no face has one of the selected slots."""
    slot_count = wanted.slot_count
    slots = np.clip(data.triangle_slots, 0, slot_count - 1)
    positions, is_kept = _with_finite_positions(data, warn)
    used = np.bincount(slots, minlength=slot_count) > 0
    selection = tuple(faces for faces in wanted.faces if used[faces.slot])
    material_of_slot = np.full(slot_count, -1, np.int32)
    # Several slots may have the same material.
    names = tuple(dict.fromkeys(faces.material for faces in selection))
    for faces in selection:
        material_of_slot[faces.slot] = names.index(faces.material)
    triangles, materials = data.triangle_corners, material_of_slot[slots]
    if not (is_kept := is_kept & (materials >= 0)).all():
        triangles, materials = triangles[is_kept], materials[is_kept]
    if len(triangles) == 0:
        return None

    corner_positions, normals = data.corner_positions, data.normals
    uv_sets = _uv_sets(data, selection, slots, warn)
    emitters = [names.index(faces.material) for faces in selection if faces.back_faces != "never"]
    shows_inside = wanted.is_around_camera or any(faces.back_faces == "always" for faces in selection)
    if emitters and (shows_inside or not _hides_its_back_faces(data, triangles)):
        is_emitter = np.isin(materials, emitters)
        corners = triangles[is_emitter][:, ::-1].ravel()
        back_faces = len(corner_positions) + np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
        triangles, materials = (
            np.concatenate([triangles, back_faces]),
            np.concatenate([materials, materials[is_emitter]]),
        )
        corner_positions = np.concatenate([corner_positions, corner_positions[corners]])
        normals = None if normals is None else np.concatenate([normals, -normals[corners]])
        uv_sets = [np.concatenate([uvs, uvs[corners]]) for uvs in uv_sets]

    header = {
        "version": 1,
        "positions": len(positions),
        "corners": len(corner_positions),
        "triangles": len(triangles),
        "has_normals": normals is not None,
        "uv_sets": len(uv_sets),
        # A single material is named by the node, so that objects of different materials share the file.
        "materials": names if len(names) > 1 else ["default"],
    }
    arrays = [positions, corner_positions, triangles, materials, *([] if normals is None else [normals]), *uv_sets]
    chunks = [MAGIC, json.dumps(header).encode(), b"\n", *(np.ascontiguousarray(array).data for array in arrays)]
    return MeshFile(assets.write("mesh", ".tmesh", chunks), len(corner_positions), names)
