"""Writes the media of a material or a world as `Volume` materials."""

import math
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix, Vector

from ..assets import absolute_path
from ..nodes.expression import Expression, Triple, maximum, of
from ..nodes.geometry import VolumeGeometry
from ..nodes.media import Medium, media_at
from ..report import Warn
from ..ron import Variant, dumps
from .context import Context
from .graphs import Textures
from .mesh_data import bounds

# What Cycles gives a Volume object that has no material.
DEFAULT_ALBEDO = 0.5


def _uniform(color: Expression, warn: Warn) -> Triple:
    factor, varying = color.split_factor()
    if varying.value is None:
        warn("only a volume's density can vary from place to place, so its colour is even")
    return maximum(factor, 0).value or factor


def _anisotropy(medium: Medium) -> float:
    return min(max(medium.anisotropy, -0.99), 0.99)


def _fields(medium: Medium, warn: Warn) -> dict[str, Any]:
    emission = None if medium.emission.equals(0) else _uniform(medium.emission, warn)
    return {
        "scattering": _uniform(medium.scattering, warn),
        "absorption": _uniform(medium.absorption, warn),
        "anisotropy": _anisotropy(medium),
        "emission": emission,
        "temperature": medium.temperature or None,
    }


def _media(context: Context, owner: bpy.types.ID, geometry: VolumeGeometry, warn: Warn) -> list[Medium]:
    output = context.output_node(owner, geometry, warn)
    return media_at(output, "Volume") if output else []


def _without_object() -> VolumeGeometry:
    return VolumeGeometry(Matrix(), (of(0), of(1)), has_grids=False)


def interior_of_glass(context: Context, material: bpy.types.Material, warn: Warn) -> dict[str, Any] | None:
    """The fields that give glass the material's volume, if that is even and does not glow."""
    match _media(context, material, _without_object(), warn):
        case [medium] if medium.density.equals(1) and medium.emission.equals(0):
            fields = {"absorption": _uniform(medium.absorption, warn)}
            if medium.scattering.equals(0):
                return fields
            return fields | {
                "scattering": _uniform(medium.scattering, warn),
                "scattering_anisotropy": _anisotropy(medium),
            }
    return None


def _add(context: Context, label: str, description: Variant) -> str:
    """Objects that need the same volume share it."""
    name, number = label, 1
    while name in context.materials and dumps(context.materials[name]) != dumps(description):
        number += 1
        name = f"{label} {number}"
    context.materials[name] = description
    return name


def of_world(context: Context, world: bpy.types.World, warn: Warn) -> list[str]:
    names = []
    for medium in _media(context, world, _without_object(), warn):
        if medium.density.value is None:
            warn("its volume is even, whatever its nodes say; a box with a volume can vary")
        names.append(_add(context, "world: volume", Variant("Volume", **_fields(medium, warn))))
    return names


def _grid_file(context: Context, thing: bpy.types.Object) -> str:
    volume = thing.data
    if volume.grids.frame_filepath and not thing.original.modifiers:
        return context.assets.link(absolute_path(volume.grids.frame_filepath, volume.original))
    saved = Path(bpy.app.tempdir, "tandem-volume.vdb")
    if not volume.grids.save(str(saved)):
        raise OSError(f"its grids cannot be written to {saved}")
    data = saved.read_bytes()
    saved.unlink()
    return context.assets.write(thing.name, ".vdb", [data])


def _density_texture(
    context: Context, medium: Medium, thing: bpy.types.Object, matrix: Matrix, textures: Textures
) -> str | None:
    label = f"density {len(context.textures) + len(textures.entries)}"
    grids = [part for part in medium.density.walk() if part.op == "Grid"]
    if grids:
        if medium.density is not grids[0]:
            textures.warn("a volume's grid can only be multiplied by a number, so its other nodes are left out")
        grid = Variant("Grid", file=_grid_file(context, thing), name=grids[0].options["name"], fit=False)
        return textures.add(label, grid)
    if medium.density.value is not None:
        return None
    scale = Vector([column.length for column in matrix.to_3x3().col])
    return textures.graph(label, medium.density, bounds=tuple(corner * scale for corner in bounds(thing)))


def of_object(
    context: Context, material: bpy.types.Material | None, thing: bpy.types.Object, matrix: Matrix
) -> list[str]:
    """The names of the materials that are to fill the object."""
    label = f"{material.name_full if material else thing.name}: volume"
    warn_of_object = context.report.about("object", thing.name)

    def warn(message: str) -> None:
        warn_of_object(f'material "{material.name_full}": {message}' if material else message)

    low, high = bounds(thing)
    is_grid = thing.type == "VOLUME"
    grid_names = {grid.name for grid in thing.data.grids} if is_grid else set()
    geometry = VolumeGeometry(matrix, (of((low + high) / 2), of((high - low) / 2)), is_grid)
    if material:
        media = _media(context, material, geometry, warn)
    else:
        media = [Medium(geometry.attribute("density")[0], of(DEFAULT_ALBEDO), of(1 - DEFAULT_ALBEDO))]
    is_per_object_unit = is_grid and thing.data.render.space == "OBJECT"
    density = math.sqrt(3) / (matrix.to_3x3() @ Vector((1, 1, 1))).length if is_per_object_unit else None

    textures = Textures(label, warn)
    names = []
    for medium in media:
        if any(part.op == "Grid" and part.options["name"] not in grid_names for part in medium.density.walk()):
            continue
        texture = _density_texture(context, medium, thing, matrix, textures)
        fields = _fields(medium, warn) | {"temperature_texture" if medium.temperature else "density_texture": texture}
        names.append(_add(context, label, Variant("Volume", **fields, density=density)))
    context.textures |= textures.entries
    return names
