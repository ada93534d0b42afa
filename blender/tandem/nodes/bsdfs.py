"""Describes each BSDF node by the fields of tandem's `Principled` material."""

import math
from collections.abc import Callable

from .expression import Expression, less, maximum, minimum, normalize, of, select, sqrt, table
from .functions import absolute, clamp, rotate_about_axis
from .tree import Node

# A field that a lobe leaves out does not matter to it, unless it is one of `LAYER_WEIGHTS`.
Fields = dict[str, Expression]
LAYER_WEIGHTS = (
    "metallic",
    "transmission",
    "coat",
    "sheen",
    "subsurface",
    "diffuse_transmission",
    "anisotropy",
    "iridescence",
)
BLACK: Fields = {"color": of(0), "specular": of(0)}
MIN_FILM_NANOMETRES = 0.1
# Cycles' sheen is Zeltner's, and tandem's is glTF's. For roughnesses from 0 to 1, these are the roughness and the
# strength with which a ball looks most alike, under an even sky and three suns.
SHEEN_ROUGHNESSES = (0.15, 0.15, 0.15, 0.2, 0.3, 0.4, 0.55, 0.8, 1, 1, 1)
SHEEN_STRENGTHS = (0, 0.1, 0.37, 0.67, 0.87, 1.04, 1.04, 0.93, 1.03, 1.25, 1.45)
SHEEN_FIT = [(roughness, strength, 0) for roughness, strength in zip(SHEEN_ROUGHNESSES, SHEEN_STRENGTHS, strict=True)]


def _normal(node: Node) -> Fields:
    return {"normal": node.implicit("Normal", node.geometry.normal)}


def _anisotropy(node: Node, amount: Expression, turns: Expression) -> Fields:
    if amount.equals(0):
        return {}
    tangent = node.implicit("Tangent", node.geometry.radial_tangent("Z"))
    if not turns.equals(0):
        tangent = rotate_about_axis(tangent, normalize(_normal(node)["normal"]), turns * math.tau)
    return {"anisotropy": amount, "tangent": tangent}


def _thin_film(node: Node) -> Fields:
    thickness = node.input("Thin Film Thickness")
    weight = less(MIN_FILM_NANOMETRES, thickness)
    if weight.equals(0):
        return {}
    return {"iridescence": weight, "iridescence_thickness": thickness, "iridescence_ior": node.input("Thin Film IOR")}


def _subsurface(node: Node, weight: Expression, prefix: str) -> Fields:
    return {
        "subsurface": weight,
        "subsurface_radius": of(node.constant(prefix + "Radius")),
        "subsurface_scale": of(node.constant(prefix + "Scale")),
        "scattering_anisotropy": of(node.constant(prefix + "Anisotropy")),
    }


def _specular(node: Node) -> Fields:
    """Blender's level scales the reflectance at normal incidence. At 0 there is none at any angle."""
    scale = maximum(2 * node.input("Specular IOR Level", 0.5), 0)
    if node.input("Transmission Weight").equals(1):
        scale = of(1)
    strength = minimum(8 * scale, 1) if scale.value is not None else of(1)
    return {
        "specular": strength,
        "specular_color": node.input("Specular Tint", 1) * select(strength, scale / strength, 1),
    }


def principled(node: Node) -> Fields:
    fields = _normal(node) | _specular(node) | _thin_film(node)
    fields |= _anisotropy(node, node.input("Anisotropic"), node.input("Anisotropic Rotation"))
    names = {"color": "Base Color", "metallic": "Metallic", "roughness": "Roughness", "ior": "IOR"}
    fields |= {field: node.input(name) for field, name in names.items()}
    fields["transmission"] = node.input("Transmission Weight")
    if not (weight := node.input("Coat Weight")).equals(0):
        fields |= {
            "coat": weight,
            "coat_color": node.input("Coat Tint"),
            "coat_roughness": node.input("Coat Roughness"),
            "coat_ior": node.input("Coat IOR"),
            "coat_normal": node.implicit("Coat Normal", node.geometry.normal),
        }
    if not (weight := node.input("Sheen Weight")).equals(0):
        fields |= _sheen(node.input("Sheen Tint") * weight, node.input("Sheen Roughness"))
    if not (weight := node.input("Subsurface Weight")).equals(0):
        fields |= _subsurface(node, weight, "Subsurface ")
    if not node.input("Diffuse Roughness").equals(0):
        node.warn("its Diffuse Roughness is taken as 0")
    return fields


def _sheen(color: Expression, roughness: Expression) -> Fields:
    fit = table(roughness, SHEEN_FIT)
    return {"sheen": minimum(color * fit.y, 1), "sheen_roughness": fit.x}


def diffuse(node: Node) -> Fields:
    if not node.input("Roughness").equals(0):
        node.warn("its Roughness is taken as 0")
    return BLACK | _normal(node) | {"color": node.input("Color")}


def translucent(node: Node) -> Fields:
    color = node.input("Color")
    return BLACK | _normal(node) | {"diffuse_transmission": of(1), "diffuse_transmission_color": color}


def glossy(node: Node) -> Fields:
    # This node's roughnesses are `alpha (1 - a)` and `alpha / (1 - a)`, and Principled's aspect is `sqrt(1 - 0.9 a)`.
    signed = clamp(node.input("Anisotropy"), -0.99, 0.99)
    aspect = 1 - absolute(signed)
    turns = node.input("Rotation") + select(signed, 0.25, 0)
    fields = {"color": node.input("Color"), "metallic": of(1), "roughness": node.input("Roughness")}
    return fields | _normal(node) | _anisotropy(node, minimum((1 - aspect * aspect) / 0.9, 1), turns)


def metallic(node: Node) -> Fields:
    color = node.input("Base Color")
    if node.data.fresnel_type == "PHYSICAL_CONDUCTOR":
        eta, k = node.inputs("IOR", "Extinction")
        color = ((eta - 1) * (eta - 1) + k * k) / ((eta + 1) * (eta + 1) + k * k)
    fields = {"color": color, "metallic": of(1), "roughness": node.input("Roughness")}
    return fields | _normal(node) | _thin_film(node) | _anisotropy(node, *node.inputs("Anisotropy", "Rotation"))


def glass(node: Node) -> Fields:
    """Its colour applies at each surface, and the Principled's once for two."""
    color, roughness, ior = node.inputs("Color", "Roughness", "IOR")
    fields = {"color": color * color, "roughness": roughness, "ior": ior, "transmission": of(1), "specular": of(1)}
    return fields | _normal(node) | _thin_film(node)


def refraction(node: Node) -> Fields:
    return glass(node) | {"specular": of(0)}


def subsurface_scattering(node: Node) -> Fields:
    fields = {
        "color": node.input("Color"),
        "ior": node.input("IOR", 1.4),
        "roughness": sqrt(node.input("Roughness", 1)),
    }
    return BLACK | fields | _normal(node) | _subsurface(node, of(1), "")


def sheen(node: Node) -> Fields:
    return BLACK | _normal(node) | _sheen(node.input("Color"), node.input("Roughness"))


BSDFS: dict[str, Callable[[Node], Fields]] = {
    "BsdfPrincipled": principled,
    "BsdfDiffuse": diffuse,
    "BsdfTranslucent": translucent,
    "BsdfAnisotropic": glossy,
    "BsdfGlossy": glossy,
    "BsdfMetallic": metallic,
    "BsdfGlass": glass,
    "BsdfRefraction": refraction,
    "SubsurfaceScattering": subsurface_scattering,
    "BsdfSheen": sheen,
}
