"""Converts Blender's lights, whose power is in watts, to tandem's, whose intensity is per steradian."""

import math
from typing import Any

import bpy
from mathutils import Matrix

from ..nodes.expression import Expression, maximum, of
from ..nodes.geometry import Geometry
from ..nodes.surfaces import surface_at
from ..report import Warn
from ..ron import Variant
from .context import Context

FORWARD = (0, 0, -1)
ORIGIN = (0, 0, 0)
MIN_SIZE = 1e-5


def _power(context: Context, light: bpy.types.Light, matrix: Matrix, warn: Warn) -> tuple[Expression, str | None]:
    """Its colour times its power, and its IES file."""
    power = of(light.color) * light.energy * 2 ** getattr(light, "exposure", 0)
    if getattr(light, "use_temperature", False):
        power *= light.temperature_color
    if not getattr(light, "normalize", True):
        power *= light.area(matrix_world=matrix)
    output = context.output_node(light, Geometry(), warn)
    factor, varying = (surface_at(output, "Surface").emission if output else of(1)).split_factor()
    if varying.op == "Ies" and light.type in ("POINT", "SPOT"):
        return power * factor, varying.options["file"]
    if varying.value is None:
        warn("its nodes can give it only an even colour, or an IES profile if it is a point or a spot")
    return power * factor, None


def _warn_of_visibility(thing: bpy.types.Object, warn: Warn) -> None:
    light = thing.data
    if not light.use_shadow:
        warn("it casts shadows, although they are turned off")
    if not (
        thing.visible_diffuse and thing.visible_glossy and thing.visible_transmission and thing.visible_volume_scatter
    ):
        warn("it lights all kinds of surface and volume, whatever its ray visibility")
    if thing.visible_camera and light.type in ("POINT", "SPOT") and light.shadow_soft_size > 0:
        warn("the camera cannot see a point or a spot")


def _area(thing: bpy.types.Object, matrix: Matrix, power: Expression, warn: Warn) -> Variant:
    light = thing.data
    scale = matrix.to_scale()
    width = max(abs(light.size * scale.x), MIN_SIZE)
    height = max(abs((light.size if light.shape in ("SQUARE", "DISK") else light.size_y) * scale.y), MIN_SIZE)
    # A narrower spread keeps the power.
    half = min(max(light.spread, math.radians(1)), math.pi) / 2
    gain = 1 / (1 - half / math.tan(half))
    fields: dict[str, Any] = {
        "position": ORIGIN,
        "direction": FORWARD,
        "intensity": (power * (gain / math.pi)).value,
        "spread": min(math.degrees(2 * half), 180),
        "in_camera": thing.visible_camera,
    }
    if light.shape in ("SQUARE", "RECTANGLE"):
        return Variant("Rectangle", size=(width, height), up=(0, 1, 0), **fields)
    if math.isclose(width, height, rel_tol=0.05):
        return Variant("Disc", radius=math.sqrt(width * height) / 2, **fields)
    warn("its ellipse is drawn as a rectangle of the same area")
    shrink = math.sqrt(math.pi) / 2
    return Variant("Rectangle", size=(width * shrink, height * shrink), up=(0, 1, 0), **fields)


def _point_or_spot(light: bpy.types.Light, matrix: Matrix, power: Expression, ies: str | None, warn: Warn) -> Variant:
    fields = {
        "position": ORIGIN,
        "intensity": (power / (4 * math.pi)).value,
        "radius": light.shadow_soft_size,
        "soft_falloff": getattr(light, "use_soft_falloff", True),
        "ies": ies,
    }
    if light.type == "POINT":
        # A spot with a profile and no cone is a point whose profile can be aimed.
        return Variant("Spot", direction=FORWARD, **fields) if ies else Variant("Point", **fields)
    scale = matrix.to_scale()
    if not math.isclose(abs(scale.x), abs(scale.y), rel_tol=0.01):
        warn("its cone is round, whatever its scale")
    half = min(light.spot_size, math.pi) / 2
    outer = math.atan2(math.sin(half) * math.sqrt(abs(scale.x * scale.y)), math.cos(half) * abs(scale.z))
    inner = math.acos(min(math.cos(outer) + (1 - math.cos(outer)) * light.spot_blend, 1))
    angles = {"inner": math.degrees(min(inner, outer)), "outer": math.degrees(outer)}
    return Variant("Spot", direction=FORWARD, smooth=True, **angles, **fields)


def convert(context: Context, thing: bpy.types.Object, matrix: Matrix, light_group: str | None) -> Variant | None:
    """The light in its own space, without the scale. `None` for one that gives no light."""
    light = thing.data
    warn = context.report.about("light", thing.name)
    if getattr(getattr(light, "cycles", None), "is_portal", False):
        return None
    power, ies = _power(context, light, matrix, warn)
    if min(power.value or ORIGIN) < 0:
        warn("negative light is left out")
    power = maximum(power, 0)
    if power.equals(0) or matrix.to_scale().length == 0:
        return None
    _warn_of_visibility(thing, warn)
    if light.type == "SUN":
        size = min(math.degrees(light.angle), 179)
        result = Variant("Sun", direction=FORWARD, irradiance=power.value, size=size, in_camera=False)
    elif light.type == "AREA":
        result = _area(thing, matrix, power, warn)
    else:
        result = _point_or_spot(light, matrix, power, ies, warn)
    return Variant(result.kind, **result.fields, light_group=light_group)
