"""Writes a surface as a material of a scene file."""

from dataclasses import dataclass, replace
from typing import Any

from ..nodes.bsdfs import LAYER_WEIGHTS, Fields
from ..nodes.expression import Expression, dot, less, maximum, minimum, of, vector
from ..nodes.functions import average, clamp
from ..nodes.geometry import RAY_DIRECTION, SurfaceGeometry, to_y_up, world_input
from ..nodes.surfaces import Lobe, Surface
from ..report import Warn
from ..ron import Variant
from .graphs import Textures


@dataclass(frozen=True)
class Range:
    """The limits of a number. Its texture goes from the lower one to the field's value."""

    low: float = 0
    high: float = 1


IOR = Range(1, 4)
CONSTANT_IOR = Range(0.01, 100)
NUMBERS = {
    "metallic": Range(),
    "roughness": Range(),
    "transmission": Range(),
    "specular": Range(),
    "anisotropy": Range(),
    "coat": Range(),
    "coat_roughness": Range(),
    "sheen_roughness": Range(),
    "iridescence": Range(),
    "diffuse_transmission": Range(),
    "subsurface": Range(),
    "opacity": Range(),
    "ior": IOR,
    "coat_ior": IOR,
    "iridescence_ior": IOR,
    "iridescence_thickness": Range(0, 5000),
}
# These take no texture.
UNIFORM_FIELDS = ("subsurface_radius", "subsurface_scale", "scattering_anisotropy")
DIFFUSE_FIELDS = ("color", "normal", "emission", "opacity")
# A thin wall that is rougher than 0.1 is frosted.
MAX_CLEAR_ROUGHNESS = 0.09
UNBENT_NORMAL = SurfaceGeometry().normal


def has_glass(surface: Surface) -> bool:
    return any(not lobe.fields.get("transmission", of(0)).equals(0) for lobe in surface.lobes)


def needs_thin_wall(surface: Surface) -> bool:
    """An alpha test has no colour, and does not know the ray's direction."""
    return not surface.alpha.equals(1) and (not surface.tint.equals(1) or RAY_DIRECTION in surface.alpha.walk())


def _as_thin_wall(surface: Surface, warn: Warn) -> Surface:
    """A thin wall has one colour for what it reflects and what it lets through, so this keeps their sum."""
    alpha, opaque = clamp(surface.alpha), surface.fields()
    passed, reflected = surface.tint * (1 - alpha), opaque["color"] * alpha
    color = passed + reflected
    share = of(1) if reflected.equals(0) else average(passed) / average(color)
    fields = {"color": color, "transmission": share, "roughness": of(0), "specular": of(0)}
    roughness = of(0)
    if opaque.get("metallic", of(0)).equals(1):
        roughness = opaque["roughness"]
        fields |= {"transmission": of(1), "metallic": 1 - share, "roughness": minimum(roughness, MAX_CLEAR_ROUGHNESS)}
    is_rough = not less(MAX_CLEAR_ROUGHNESS, roughness).equals(0)
    is_tinted = not reflected.equals(0) and (surface.tint.is_vector or opaque["color"].is_vector)
    if is_rough or is_tinted or len(surface.lobes) > 1:
        warn("mixed with a tinted or view-dependent Transparent BSDF, a shader is smooth and shares that one's hue")
    return Surface([Lobe(of(1), fields)], surface.emission * alpha)


def _color(textures: Textures, name: str, value: Expression) -> dict[str, Any]:
    factor, varying = value.split_factor()
    if varying.value is not None:
        return {name: maximum(value, 0).value}
    if min(factor) < 0 or (max(factor) > 1 and name != "emission"):
        factor, varying = (1, 1, 1), value
    image = textures.plain_image(varying, "Color")
    texture = textures.add(name, image) if image else textures.graph(name, varying)
    return {name: factor, "texture" if name == "color" else f"{name}_texture": texture}


def _number(textures: Textures, name: str, value: Expression) -> dict[str, Any]:
    limits = NUMBERS[name]
    if value.value is not None:
        limits = CONSTANT_IOR if name == "ior" else limits
        return {name: min(max(value.value[0], limits.low), limits.high)}
    (factor, _, _), varying = value.split_factor()
    is_plain = limits == Range() and 0 <= factor <= 1
    if is_plain and (image := textures.plain_image(varying, "Alpha" if name == "opacity" else "Data")):
        return {name: factor, f"{name}_texture": textures.add(name, image)}
    fraction = minimum((value - limits.low) / (limits.high - limits.low), 1)
    fields = {name: limits.high, f"{name}_texture": textures.graph(name, fraction)}
    return fields | {"iridescence_min_thickness": 0} if name == "iridescence_thickness" else fields


def _normal(textures: Textures, name: str, value: Expression) -> dict[str, Any]:
    if value is UNBENT_NORMAL:
        return {}
    if value.op == "NormalMap":
        _, color, strength = value.operands
        is_plain = strength.value is not None and strength.value[0] >= 0
        if is_plain and strength.value and (image := textures.plain_image(color, "Data", relief=strength.value[0])):
            return {f"{name}_texture": textures.add(name, image)}
    return {f"{name}_texture": textures.graph(name, to_y_up(value))}


def _tangent(textures: Textures, value: Expression) -> dict[str, Any]:
    along = vector(dot(value, world_input("Tangent")), dot(value, world_input("Bitangent")), 0)
    return {"anisotropy_direction_texture": textures.graph("tangent", 0.5 + 0.5 * along)}


def _uniform_fields(surface: Surface) -> dict[str, Any]:
    for lobe in surface.lobes:
        if "subsurface" in lobe.fields:
            radius, scale, anisotropy = (lobe.fields[name].value or (0, 0, 0) for name in UNIFORM_FIELDS)
            values = (maximum(radius, 0).value, max(scale[0], 0), min(max(anisotropy[0], -0.99), 0.99))
            return dict(zip(UNIFORM_FIELDS, values, strict=True))
    return {}


def _is_diffuse(fields: Fields) -> bool:
    return all(fields.get(name, of(0)).equals(0) for name in ("specular", *LAYER_WEIGHTS))


def material(surface: Surface, textures: Textures) -> Variant:
    is_thin = needs_thin_wall(surface)
    if is_thin and has_glass(surface):
        textures.warn("mixed with glass, a Transparent BSDF has no colour, and its factor is that of a head-on view")
        surface, is_thin = replace(surface, alpha=1 - (1 - surface.alpha) * average(surface.tint)), False
    elif is_thin:
        surface = _as_thin_wall(surface, textures.warn)

    fields = surface.fields() | {"emission": surface.emission, "opacity": surface.alpha}
    is_diffuse = _is_diffuse(fields)
    is_solid_glass = has_glass(surface) and not is_thin
    written = {"thin_walled": is_thin or None, "unscaled_radiance": is_solid_glass or None} | _uniform_fields(surface)
    for name, value in fields.items():
        is_default = value.equals(1) if name == "opacity" else value.equals(0) and name in ("emission", *LAYER_WEIGHTS)
        if is_default or name in UNIFORM_FIELDS or (is_diffuse and name not in DIFFUSE_FIELDS):
            continue
        if name in NUMBERS:
            written |= _number(textures, name, value)
        elif name.endswith("normal"):
            written |= _normal(textures, name, value)
        elif name == "tangent":
            written |= _tangent(textures, value)
        else:
            written |= _color(textures, name, value)
    return Variant("Diffuse" if is_diffuse else "Principled", **written)
