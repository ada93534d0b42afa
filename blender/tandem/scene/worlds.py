"""Converts Blender's world to a sky, the sun of its Sky Texture, and fog."""

import math
from dataclasses import dataclass, field

import bpy
import numpy as np

from .. import sky_texture
from ..nodes.expression import Expression, maximum, of
from ..nodes.geometry import RAY_DIRECTION, Geometry
from ..nodes.linear import affine_map
from ..nodes.surfaces import surface_at
from ..nodes.tree import Ray, Shading
from ..report import Warn
from ..ron import Variant, Word
from . import volumes
from .context import Context, uses_nodes
from .graphs import Textures

# In Cycles a world's volume has no end. Here it fills everything below this height.
FOG_HEIGHT = 1e4


@dataclass
class World:
    sky: Variant | None = None
    # In Blender's space.
    nodes: list[Variant] = field(default_factory=list)


def _radiance(
    context: Context, world: bpy.types.World, warn: Warn, ray: Ray, sky: Expression | None = None
) -> tuple[Expression, Shading | None]:
    output = context.output_node(world, Geometry(), warn, ray)
    if output is None:
        return of(0 if uses_nodes(world) else world.color), None
    output.shading.sky_override = sky
    return surface_at(output, "Surface").emission, output.shading


def _plain_image(radiance: Expression, shading: Shading | None) -> dict[str, object] | None:
    """The fields of a sky that is one image, turned about the vertical."""
    (strength, *others), image = radiance.split_factor()
    direction = shading.environment_directions.get(image) if shading else None
    if direction is None or strength < 0 or others != [strength, strength] or image.options["read"] != "Color":
        return None
    matrix = affine_map(direction, RAY_DIRECTION)
    if matrix is None or matrix[2, 1] <= 0:
        return None
    # The ray's direction has Y up, and the image's has Z up.
    angle = math.atan2(matrix[1, 0], matrix[0, 0])
    cos, sin = math.cos(angle), math.sin(angle)
    if not np.allclose(matrix / matrix[2, 1], [(cos, 0, sin, 0), (sin, 0, -cos, 0), (0, 1, 0, 0)], atol=1e-5):
        return None
    return {"file": image.options["file"], "strength": strength, "rotation": -90 - math.degrees(angle)}


def _suns(
    context: Context, world: bpy.types.World, warn: Warn, shading: Shading | None, in_camera: bool
) -> list[Variant]:
    nodes = [
        node for node in (shading.sky_textures if shading else []) if sky_texture.is_physical(node) and node.sun_disc
    ]
    if not nodes:
        return []
    if len(nodes) > 1:
        warn("only its first Sky Texture has a sun")
    node = nodes[0]
    lit, dark = (_radiance(context, world, warn, "diffuse", of(value))[0] for value in (1, 0))
    gain = lit - dark
    if gain.value is None:
        warn("the nodes after its Sky Texture can only scale the sun")
        gain = of(lit.split_factor()[0])
    try:
        irradiance = maximum(gain * sky_texture.bake(node).sun_irradiance, 0)
    except sky_texture.BakeError:
        return []
    sun = Variant(
        "Sun",
        direction=-sky_texture.direction_to_sun(node.sun_elevation, node.sun_rotation),
        irradiance=irradiance.value,
        size=math.degrees(node.sun_size),
        in_camera=in_camera,
        light_group=context.light_group(world),
    )
    return [Variant(name="sun of the sky", lights=[sun])]


def convert(context: Context, world: bpy.types.World | None) -> World:
    if world is None or not context.depsgraph.view_layer_eval.use_sky:
        return World()
    warn = context.report.about("world", world.name)
    radiance, shading = _radiance(context, world, warn, "diffuse")
    background = _radiance(context, world, warn, "camera")[0]
    if shading and shading.light_path_outputs - {"Is Camera Ray"}:
        warn("despite its Light Path node, all rays but the camera's see what diffuse ones do")
    if visibility := getattr(world, "cycles_visibility", None):
        background *= visibility.camera
        radiance *= visibility.diffuse or visibility.glossy
        if len({visibility.diffuse, visibility.glossy, visibility.transmission, visibility.scatter}) > 1:
            warn("its ray visibility is the same for all rays but the camera's")

    textures = Textures("world", warn)
    light_group = context.light_group(world)
    if background is radiance and radiance.value is not None:
        sky = Variant("Uniform", color=maximum(radiance, 0).value, light_group=light_group)
    else:
        fields = _plain_image(radiance, shading) if background is radiance else None
        fields = fields or {"file": textures.graph("light", radiance)}
        seen = None if background is radiance else textures.graph("background", background)
        sky = Variant("Image", **fields, background_texture=seen, light_group=light_group)
    context.textures |= textures.entries

    nodes = _suns(context, world, warn, shading, in_camera=background is radiance)
    for material in volumes.of_world(context, world, warn):
        nodes.append(
            Variant(
                name="fog", shape=Word("Plane"), material=material, position=(0, 0, FOG_HEIGHT), rotation=(90, 0, 0)
            )
        )
    return World(sky, nodes)
