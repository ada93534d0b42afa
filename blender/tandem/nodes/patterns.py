"""The Wave, Magic, Checker, Gradient and Brick textures."""

import math

from . import expression
from .expression import Expression, atan2, cos, dot, floor, less, maximum, minimum, mix, of, select, sin, vector
from .functions import absolute, average, clamp, fraction, length, modulo, smoothstep
from .maths import texture_coordinates
from .noise import Fractal, Point
from .tree import Handler, Node

# Each of the Magic texture's steps replaces one coordinate: which, by what function and sign, and of what sum.
MAGIC_STEPS = [
    (1, cos, -1, (1, -1, 1)),
    (0, cos, 1, (1, -1, -1)),
    (2, sin, 1, (-1, -1, -1)),
    (0, cos, -1, (-1, 1, -1)),
    (1, sin, -1, (-1, 1, 1)),
    (1, cos, -1, (-1, 1, 1)),
    (0, cos, 1, (1, 1, 1)),
    (2, sin, 1, (1, 1, -1)),
    (0, cos, -1, (-1, -1, 1)),
    (1, sin, -1, (1, -1, 1)),
]


def _coordinates(node: Node) -> Expression:
    return texture_coordinates(node, node.geometry.generated)


def _off_boundaries(point: Expression) -> Expression:
    """Keeps a face that lies on a whole coordinate in one cell, despite rounding."""
    return (point + 1e-6) * 0.999999


def wave(node: Node, output: str) -> Expression:
    settings = node.data
    point = _off_boundaries(_coordinates(node) * node.input("Scale"))
    if settings.wave_type == "RINGS":
        phase = 20 * length(point * [float(settings.rings_direction != axis) for axis in "XYZ"])
    elif settings.bands_direction == "DIAGONAL":
        phase = dot(point, 10)
    else:
        phase = 20 * point.component("XYZ".index(settings.bands_direction))
    fractal = Fractal.of(node, node.input("Detail Roughness"), of(2))
    noise = fractal.fbm(Point(3, point * node.input("Detail Scale"), of(0)), is_normalized=True)
    phase += node.input("Phase Offset") + (2 * noise - 1) * node.input("Distortion")
    if settings.wave_profile == "SIN":
        return 0.5 - 0.5 * cos(phase)
    turns = phase / math.tau
    return fraction(turns) if settings.wave_profile == "SAW" else 2 * absolute(turns - floor(turns + 0.5))


def magic(node: Node, output: str) -> Expression:
    distortion = node.input("Distortion")
    point = modulo(_coordinates(node), math.tau) * (5 * node.input("Scale"))
    value = vector(sin(dot(point, 1)), cos(dot(point, (-1, 1, -1))), -cos(dot(point, (-1, -1, 1))))
    steps = MAGIC_STEPS[: node.data.turbulence_depth]
    if steps:
        value *= distortion
    for axis, function, sign, weights in steps:
        components = list(value.components())
        components[axis] = function(dot(value, weights)) * (distortion * sign)
        value = vector(*components)
    color = 0.5 - value / select(absolute(distortion), 2 * distortion, 1)
    return color if output == "Color" else average(color)


def checker(node: Node, output: str) -> Expression:
    cell = floor(_off_boundaries(_coordinates(node) * node.input("Scale")))
    is_first = 2 * fraction(dot(cell, 0.5))
    return mix(node.input("Color2"), node.input("Color1"), is_first) if output == "Color" else is_first


def gradient(node: Node, output: str) -> Expression:
    point = _coordinates(node)
    inside_sphere = maximum(0.999999 - length(point), 0)
    values = {
        "LINEAR": point.x,
        "QUADRATIC": maximum(point.x, 0) * point.x,
        "EASING": smoothstep(point.x),
        "DIAGONAL": (point.x + point.y) / 2,
        "RADIAL": atan2(point.y, point.x) / math.tau + 0.5,
        "SPHERICAL": inside_sphere,
        "QUADRATIC_SPHERE": inside_sphere * inside_sphere,
    }
    return clamp(values[node.data.gradient_type])


def brick(node: Node, output: str) -> Expression:
    settings = node.data
    point = _coordinates(node) * node.input("Scale")
    width, height, mortar_size, smoothing = node.inputs("Brick Width", "Row Height", "Mortar Size", "Mortar Smooth")
    row = floor(point.y / height)

    def on_every(count: int, value: Expression, otherwise: float) -> Expression:
        return select(row - floor((row + 0.5) / count) * count, otherwise, value)

    width *= on_every(settings.squash_frequency, of(settings.squash), 1)
    shifted = point.x + on_every(settings.offset_frequency, width * settings.offset, 0)
    column = floor(shifted / width)
    x, y = shifted - width * column, point.y - height * row
    distance = minimum(minimum(x, y), minimum(width - x, height - y))
    softened = select(absolute(smoothing), smoothstep((1 - distance / mortar_size) / smoothing), 1)
    mortar = less(distance, mortar_size) * softened
    if output != "Color":
        return mortar
    tint = clamp(expression.node("BrickHash", column, row, is_vector=False) + node.input("Bias"))
    return mix(mix(node.input("Color1"), node.input("Color2"), tint), node.input("Mortar"), mortar)


HANDLERS: dict[str, Handler] = {
    "TexWave": wave,
    "TexMagic": magic,
    "TexChecker": checker,
    "TexGradient": gradient,
    "TexBrick": brick,
}
