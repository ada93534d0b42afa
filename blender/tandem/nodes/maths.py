"""The nodes that do arithmetic on numbers and vectors."""

import math
from collections.abc import Callable

from .expression import (
    Expression,
    atan2,
    cos,
    cross,
    dot,
    exp,
    floor,
    less,
    log,
    maximum,
    minimum,
    mix,
    normalize,
    of,
    select,
    sin,
    sqrt,
    vector,
)
from .functions import (
    absolute,
    arcsine,
    clamp,
    fraction,
    length,
    modulo,
    power,
    rotate_about_axis,
    rotate_by_euler,
    sign,
    smoothstep,
    truncate,
)
from .tree import Handler, Node

FLOAT_EPSILON = 1.2e-7
Operation = Callable[[Expression, Expression, Expression], Expression]


def _smooth_minimum(a: Expression, b: Expression, distance: Expression) -> Expression:
    overlap = maximum(distance - absolute(a - b), 0) / distance
    return minimum(a, b) - overlap * overlap * overlap * distance / 6


def _wrap(value: Expression, high: Expression, low: Expression) -> Expression:
    extent = high - low
    return select(absolute(extent), value - extent * floor((value - low) / extent), low)


def _ping_pong(value: Expression, scale: Expression, _: Expression) -> Expression:
    return absolute(fraction((value - scale) / (scale * 2)) * scale * 2 - scale)


# Most of these work on each component of a vector too.
OPERATIONS: dict[str, Operation] = {
    "ADD": lambda a, b, c: a + b,
    "SUBTRACT": lambda a, b, c: a - b,
    "MULTIPLY": lambda a, b, c: a * b,
    "DIVIDE": lambda a, b, c: a / b,
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "POWER": lambda a, b, c: power(a, b),
    "LOGARITHM": lambda a, b, c: log(a) / log(b),
    "SQRT": lambda a, b, c: sqrt(a),
    "INVERSE_SQRT": lambda a, b, c: 1 / sqrt(a),
    "ABSOLUTE": lambda a, b, c: absolute(a),
    "EXPONENT": lambda a, b, c: exp(a),
    "MINIMUM": lambda a, b, c: minimum(a, b),
    "MAXIMUM": lambda a, b, c: maximum(a, b),
    "LESS_THAN": lambda a, b, c: less(a, b),
    "GREATER_THAN": lambda a, b, c: less(b, a),
    "SIGN": lambda a, b, c: sign(a),
    "COMPARE": lambda a, b, c: 1 - less(maximum(c, FLOAT_EPSILON), absolute(a - b)),
    "SMOOTH_MIN": _smooth_minimum,
    "SMOOTH_MAX": lambda a, b, c: -_smooth_minimum(-a, -b, c),
    "ROUND": lambda a, b, c: floor(a + 0.5),
    "FLOOR": lambda a, b, c: floor(a),
    "CEIL": lambda a, b, c: -floor(-a),
    "TRUNC": lambda a, b, c: truncate(a),
    "FRACT": lambda a, b, c: fraction(a),
    "FRACTION": lambda a, b, c: fraction(a),
    "MODULO": lambda a, b, c: modulo(a, b),
    "FLOORED_MODULO": lambda a, b, c: _wrap(a, b, of(0)),
    "WRAP": _wrap,
    "SNAP": lambda a, b, c: floor(a / b) * b,
    "PINGPONG": _ping_pong,
    "SINE": lambda a, b, c: sin(a),
    "COSINE": lambda a, b, c: cos(a),
    "TANGENT": lambda a, b, c: sin(a) / cos(a),
    "ARCSINE": lambda a, b, c: arcsine(a),
    "ARCCOSINE": lambda a, b, c: math.pi / 2 - arcsine(a),
    "ARCTANGENT": lambda a, b, c: atan2(a, 1),
    "ARCTAN2": lambda a, b, c: atan2(a, b),
    "SINH": lambda a, b, c: (exp(a) - exp(-a)) / 2,
    "COSH": lambda a, b, c: (exp(a) + exp(-a)) / 2,
    "TANH": lambda a, b, c: 1 - 2 / (exp(a * 2) + 1),
    "RADIANS": lambda a, b, c: a * math.radians(1),
    "DEGREES": lambda a, b, c: a * math.degrees(1),
    "CROSS_PRODUCT": lambda a, b, c: cross(a, b),
    "PROJECT": lambda a, b, c: b * (dot(a, b) / dot(b, b)),
    "REFLECT": lambda a, b, c: a - normalize(b) * (2 * dot(a, normalize(b))),
    "FACEFORWARD": lambda a, b, c: select(-dot(c, b), a, -a),
    "DOT_PRODUCT": lambda a, b, c: dot(a, b),
    "DISTANCE": lambda a, b, c: length(a - b),
    "LENGTH": lambda a, b, c: length(a),
    "NORMALIZE": lambda a, b, c: normalize(a),
}


def _operate(node: Node, first: str) -> Expression:
    """Unused sockets are not read, since what is linked to them does not matter."""
    names = (first, first + "_001", first + "_002")
    a, b, c = (node.input(name) if node.sockets[name].enabled else of(0) for name in names)
    operation = OPERATIONS.get(node.data.operation)
    if operation is None:
        node.warn(f"the operation {node.data.operation} is not supported")
        return a
    return operation(a, b, c)


def math_node(node: Node, output: str) -> Expression:
    result = _operate(node, "Value")
    return clamp(result) if node.data.use_clamp else result


def vector_math(node: Node, output: str) -> Expression:
    if node.data.operation == "SCALE":
        return node.input("Vector") * node.input("Scale")
    if node.data.operation == "REFRACT":
        incident, normal, eta = node.input("Vector"), normalize(node.input("Vector_001")), node.input("Scale")
        cosine = dot(normal, incident)
        discriminant = 1 - eta * eta * (1 - cosine * cosine)
        return select(-discriminant, 0, incident * eta - normal * (eta * cosine + sqrt(discriminant)))
    return _operate(node, "Vector")


def clamp_node(node: Node, output: str) -> Expression:
    value, low, high = node.inputs("Value", "Min", "Max")
    if node.data.clamp_type == "RANGE":
        low, high = minimum(low, high), maximum(low, high)
    return clamp(value, low, high)


def map_range(node: Node, output: str) -> Expression:
    names = ["Value", "From Min", "From Max", "To Min", "To Max", "Steps"]
    if node.data.data_type == "FLOAT_VECTOR":
        names = ["Vector"] + [name.replace(" ", "_") + "_FLOAT3" for name in names[1:]]
    value, from_min, from_max, to_min, to_max = node.inputs(*names[:5])
    t = (value - from_min) / (from_max - from_min)
    match node.data.interpolation_type:
        case "STEPPED":
            steps = maximum(node.input(names[5]), 0)
            t = floor(t * (steps + 1)) / steps
        case "SMOOTHSTEP":
            t = smoothstep(t)
        case "SMOOTHERSTEP":
            t = clamp(t)
            t = t * t * t * (t * (t * 6 - 15) + 10)
    return mix(to_min, to_max, clamp(t) if node.data.clamp else t)


def apply_mapping(
    kind: str, value: Expression, location: Expression, rotation: Expression, scale: Expression
) -> Expression:
    match kind:
        case "POINT":
            return rotate_by_euler(value * scale, rotation) + location
        case "TEXTURE":
            return rotate_by_euler(value - location, rotation, is_inverse=True) / scale
        case "VECTOR":
            return rotate_by_euler(value * scale, rotation)
    return normalize(rotate_by_euler(value / scale, rotation))


def mapping(node: Node, output: str) -> Expression:
    return apply_mapping(node.data.vector_type, *node.inputs("Vector", "Location", "Rotation", "Scale"))


def texture_coordinates(node: Node, default: Expression) -> Expression:
    """A texture node's vector, after the mapping in its sidebar."""
    settings = node.data.texture_mapping
    transform = (of(settings.translation), of(settings.rotation), of(settings.scale))
    return apply_mapping(settings.vector_type, node.implicit("Vector", default), *transform)


def vector_rotate(node: Node, output: str) -> Expression:
    centre = node.input("Center")
    offset = node.input("Vector") - centre
    kind = node.data.rotation_type
    if kind == "EULER_XYZ":
        return rotate_by_euler(offset, node.input("Rotation"), is_inverse=node.data.invert) + centre
    axis = normalize(node.input("Axis")) if kind == "AXIS_ANGLE" else of([float(kind[0] == name) for name in "XYZ"])
    angle = -node.input("Angle") if node.data.invert else node.input("Angle")
    return select(length(axis), rotate_about_axis(offset, axis, angle), offset) + centre


HANDLERS: dict[str, Handler] = {
    "Math": math_node,
    "VectorMath": vector_math,
    "Clamp": clamp_node,
    "MapRange": map_range,
    "Mapping": mapping,
    "VectorRotate": vector_rotate,
    "SeparateXYZ": lambda node, output: node.input("Vector").component("XYZ".index(output)),
    "CombineXYZ": lambda node, output: vector(*node.inputs("X", "Y", "Z")),
}
