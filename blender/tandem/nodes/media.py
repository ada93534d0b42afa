"""Reduces the shaders that are linked to a Volume output to a list of media, which overlap."""

import math
from dataclasses import dataclass, replace

from .expression import Expression, maximum, of, sqrt
from .functions import clamp
from .geometry import VolumeGeometry
from .tree import Node

# The Stefan-Boltzmann constant in the unit that Blender's fire uses, for one steradian.
FIRE_RADIANCE_PER_KELVIN4 = 5.670373e-14 / math.pi


@dataclass(frozen=True)
class Medium:
    """The density multiplies the other colours. With a temperature, it multiplies that instead."""

    density: Expression
    scattering: Expression = of(0)
    absorption: Expression = of(0)
    emission: Expression = of(0)
    anisotropy: float = 0
    temperature: float = 0

    def scaled(self, weight: Expression) -> "Medium":
        if self.temperature:
            return replace(self, emission=self.emission * weight)
        return replace(self, density=self.density * weight)


def _grid(node: Node, socket: str) -> Expression:
    """The grid that a socket names, or 1 if there is none."""
    name = node.sockets[socket].default_value
    has_grids = isinstance(node.geometry, VolumeGeometry) and node.geometry.has_grids
    return node.geometry.attribute(name)[0] if name and has_grids else of(1)


def _anisotropy(node: Node) -> float:
    if getattr(node.data, "phase", "HENYEY_GREENSTEIN") != "HENYEY_GREENSTEIN":
        node.warn("its phase function is taken as Henyey-Greenstein")
    return node.constant("Anisotropy")[0]


def _principled(node: Node) -> list[Medium]:
    color = node.input("Color")
    absorption = maximum(1 - color, 0) * maximum(1 - sqrt(node.input("Absorption Color")), 0)
    density = node.input("Density") * _grid(node, "Density Attribute")
    media = [
        Medium(density, color, absorption, anisotropy=_anisotropy(node)),
        Medium(node.input("Emission Strength"), emission=node.input("Emission Color")),
    ]
    if (intensity := node.constant("Blackbody Intensity")[0]) > 0:
        kelvins = node.constant("Temperature")[0]
        emission = node.input("Blackbody Tint") * (FIRE_RADIANCE_PER_KELVIN4 * intensity * kelvins**4)
        media.append(Medium(_grid(node, "Temperature Attribute"), emission=emission, temperature=kelvins))
    return media


def _unmerged(node: Node, name: str) -> list[Medium]:
    source = node.source(name)
    if source is None:
        return []
    shader = source[0]
    match shader.kind:
        case "MixShader":
            t = clamp(shader.input("Fac"))
            first, second = _unmerged(shader, "Shader"), _unmerged(shader, "Shader_001")
            return [medium.scaled(1 - t) for medium in first] + [medium.scaled(t) for medium in second]
        case "AddShader":
            return _unmerged(shader, "Shader") + _unmerged(shader, "Shader_001")
        case "VolumePrincipled":
            return _principled(shader)
        case "VolumeScatter":
            return [Medium(shader.input("Density"), shader.input("Color"), anisotropy=_anisotropy(shader))]
        case "VolumeAbsorption":
            return [Medium(shader.input("Density"), absorption=maximum(1 - shader.input("Color"), 0))]
        case "VolumeCoefficients":
            coefficients = shader.inputs("Scatter Coefficients", "Absorption Coefficients", "Emission Coefficients")
            scattering, absorption, emission = coefficients
            return [Medium(of(1), scattering, absorption, emission, _anisotropy(shader))]
        case "Emission":
            return [Medium(shader.input("Strength"), emission=shader.input("Color"))]
    shader.warn(f"{shader.data.bl_label} is not a volume shader")
    return []


def media_at(node: Node, name: str) -> list[Medium]:
    """The media that are linked to one of the node's inputs. Those whose densities vary alike are merged."""
    merged: dict[tuple[Expression, float], Medium] = {}
    for medium in _unmerged(node, name):
        factor, density = medium.density.split_factor()
        if factor[0] <= 0:
            continue
        if medium.temperature:
            merged[density, medium.temperature] = medium
            continue
        total = merged.get((density, 0), Medium(density))
        merged[density, 0] = Medium(
            density,
            total.scattering + medium.scattering * factor[0],
            total.absorption + medium.absorption * factor[0],
            total.emission + medium.emission * factor[0],
            total.anisotropy if medium.scattering.equals(0) else medium.anisotropy,
        )
    return list(merged.values())
