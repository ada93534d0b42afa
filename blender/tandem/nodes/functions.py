"""Functions that are composed of the basic operations."""

import math
from collections.abc import Sequence

from .expression import (
    Expression,
    Operand,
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
    of,
    select,
    sin,
    sqrt,
    vector,
)

MAX_UNROLLED_POWER = 8


def clamp(value: Operand, low: Operand = 0, high: Operand = 1) -> Expression:
    return minimum(maximum(value, low), high)


def absolute(value: Expression) -> Expression:
    return maximum(value, -value)


def sign(value: Expression) -> Expression:
    return less(0, value) - less(value, 0)


def fraction(value: Expression) -> Expression:
    return value - floor(value)


def truncate(value: Expression) -> Expression:
    return select(value, floor(value), -floor(-value))


def modulo(value: Expression, divisor: Operand) -> Expression:
    """It has the sign of `value`."""
    return select(absolute(of(divisor)), value - truncate(value / divisor) * divisor, 0)


def power(base: Expression, exponent: Expression) -> Expression:
    """0 for a negative base, unless the exponent is whole."""
    for count in range(MAX_UNROLLED_POWER + 1):
        if exponent.equals(count):
            return math.prod([base] * count, start=of(1))
    magnitude = absolute(base)
    if_negative = select(fraction(exponent), 0, 1 - 4 * fraction(exponent * 0.5))
    result = exp(log(magnitude) * exponent) * select(base, 1, if_negative)
    return select(magnitude, result, select(absolute(exponent), 0, 1))


def arcsine(value: Expression) -> Expression:
    return atan2(value, sqrt(1 - value * value))


def smoothstep(value: Expression) -> Expression:
    t = clamp(value)
    return t * t * (3 - 2 * t)


def length(value: Expression) -> Expression:
    return sqrt(dot(value, value))


def average(value: Expression) -> Expression:
    return dot(value, 1 / 3) if value.is_vector else value


def luminance(color: Expression) -> Expression:
    return dot(color, (0.2126, 0.7152, 0.0722)) if color.is_vector else color


def max_component(value: Expression) -> Expression:
    return maximum(maximum(value.x, value.y), value.z) if value.is_vector else value


def apply_matrix(rows: Sequence[Sequence[float]], value: Expression, is_point: bool = False) -> Expression:
    """A point also gets the fourth column."""

    def row_product(row: Sequence[float]) -> Expression:
        return value.x * row[0] + value.y * row[1] + value.z * row[2] + (row[3] if is_point else 0)

    return vector(*(row_product(rows[axis]) for axis in range(3)))


def rotate_about_axis(value: Expression, axis: Expression, angle: Expression) -> Expression:
    """Rodrigues' formula, for a unit axis."""
    return value * cos(angle) + cross(axis, value) * sin(angle) + axis * (dot(axis, value) * (1 - cos(angle)))


def rotate_by_euler(value: Expression, angles: Expression, is_inverse: bool = False) -> Expression:
    """About X, then Y, then Z."""
    for axis in (2, 1, 0) if is_inverse else (0, 1, 2):
        angle = -angles.component(axis) if is_inverse else angles.component(axis)
        if angle.equals(0):
            continue
        components = list(value.components())
        first, second = (axis + 1) % 3, (axis + 2) % 3
        u, v = components[first], components[second]
        components[first] = u * cos(angle) - v * sin(angle)
        components[second] = u * sin(angle) + v * cos(angle)
        value = vector(*components)
    return value
