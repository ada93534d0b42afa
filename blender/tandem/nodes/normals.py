"""The nodes that bend the shading normal, and those that depend on the angle of view."""

from . import expression
from .expression import Expression, cross, dot, maximum, minimum, mix, normalize, of, select, sqrt, vector
from .functions import absolute, clamp, power
from .geometry import Geometry, SurfaceGeometry, from_y_up, world_input
from .tree import Handler, Node


def bumped(geometry: Geometry, normal: Expression, height: Expression) -> Expression:
    """Mikkelsen, "Bump Mapping Unparametrized Surfaces on the GPU" (2010)."""
    if height.value is not None or not isinstance(geometry, SurfaceGeometry):
        return normal
    gradient = from_y_up(expression.node("Gradient", height, is_vector=True))
    flat = world_input("GeometricNormal")
    return normalize(normal - gradient + flat * (dot(normal, gradient) / dot(normal, flat)))


def bump(node: Node, output: str) -> Expression:
    normal = node.implicit("Normal", node.geometry.normal)
    height = node.input("Height") * (-node.input("Distance") if node.data.invert else node.input("Distance"))
    strength = maximum(node.input("Strength"), 0)
    result = bumped(node.geometry, normal, height)
    if result is normal or strength.equals(0):
        return normal
    return result if strength.equals(1) else normalize(mix(normal, result, strength))


def normal_map(node: Node, output: str) -> Expression:
    geometry = node.geometry
    if not isinstance(geometry, SurfaceGeometry):
        return geometry.normal
    color = node.input("Color")
    strength = node.input("Strength")
    space = node.data.space
    direction = 2 * color - 1
    if space == "TANGENT":
        scaled = direction * vector(strength, strength, 0) + vector(0, 0, mix(1, direction.z, clamp(strength)))
        along_u, along_v = geometry.tangents(node.data.uv_map)
        normal = along_u * scaled.x + along_v * scaled.y + world_input("Normal") * scaled.z
        # The export recognises this, if it is a plain image.
        return expression.node("NormalMap", normalize(normal) * geometry.side, color, strength, is_vector=True)
    if space.startswith("BLENDER"):
        direction *= (1, -1, -1)
    normal = normalize(geometry.to_world(direction, is_normal=True) if "OBJECT" in space else direction)
    return normalize(mix(geometry.normal, normal * geometry.side, maximum(strength, 0)))


def displacement(node: Node, output: str) -> Expression:
    normal = node.implicit("Normal", node.geometry.normal)
    if node.data.space == "OBJECT":
        normal = node.geometry.to_world(normalize(node.geometry.to_object(normal, is_normal=True)))
    return normal * ((node.input("Height") - node.input("Midlevel")) * node.input("Scale"))


def vector_displacement(node: Node, output: str) -> Expression:
    offset = (node.input("Vector") - node.input("Midlevel")) * node.input("Scale")
    if node.data.space == "TANGENT":
        return world_input("Tangent") * offset.x + node.geometry.normal * offset.y + world_input("Bitangent") * offset.z
    return node.geometry.to_world(offset) if node.data.space == "OBJECT" else offset


def tangent(node: Node, output: str) -> Expression:
    if node.data.direction_type == "RADIAL":
        return node.geometry.radial_tangent(node.data.axis)
    return cross(
        node.geometry.normal, normalize(cross(node.geometry.tangents(node.data.uv_map)[0], node.geometry.normal))
    )


def normal_node(node: Node, output: str) -> Expression:
    direction = normalize(of(node.data.outputs[0].default_value))
    return direction if output == "Normal" else dot(direction, normalize(node.input("Normal")))


def _view_cosine(node: Node) -> Expression:
    return absolute(dot(node.geometry.incoming, node.implicit("Normal", node.geometry.normal)))


def _fresnel(node: Node, ior: Expression) -> Expression:
    """The reflectance of a dielectric, for unpolarised light."""
    cosine = _view_cosine(node)
    eta = select(node.geometry.is_backfacing, 1 / ior, ior)
    squared = eta * eta - 1 + cosine * cosine
    root = sqrt(squared)
    first = (root - cosine) / (root + cosine)
    second = (cosine * (root + cosine) - 1) / (cosine * (root - cosine) + 1)
    return select(squared, first * first * (1 + second * second) / 2, 1)


def layer_weight(node: Node, output: str) -> Expression:
    blend = node.input("Blend")
    if output == "Fresnel":
        return _fresnel(node, 1 / maximum(1 - blend, 1e-5))
    blend = minimum(maximum(blend, 0), 1 - 1e-5)
    return 1 - power(_view_cosine(node), select(0.5 - blend, 2 * blend, 0.5 / (1 - blend)))


def bevel(node: Node, output: str) -> Expression:
    node.warn("Bevel is not supported, so the edges stay sharp")
    return node.implicit("Normal", node.geometry.normal)


HANDLERS: dict[str, Handler] = {
    "Bump": bump,
    "NormalMap": normal_map,
    "Displacement": displacement,
    "VectorDisplacement": vector_displacement,
    "Tangent": tangent,
    "Normal": normal_node,
    "Fresnel": lambda node, output: _fresnel(node, maximum(node.input("IOR"), 1e-5)),
    "LayerWeight": layer_weight,
    "Bevel": bevel,
}
