"""Expressions over the operations of tandem's shader graphs. Constants are folded as they are built."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

Triple: TypeAlias = tuple[float, float, float]
Operand: TypeAlias = "Expression | float | Sequence[float]"


class Expression:
    """A number or a vector. Equal expressions are one object, so they compare by identity."""

    __slots__ = ("op", "operands", "options", "is_vector", "value", "__weakref__")

    def __init__(self, op: str, operands: tuple[Expression, ...], options: dict[str, Any], is_vector: bool) -> None:
        self.op = op
        self.operands = operands
        self.options = options
        self.is_vector = is_vector
        # The three components of a constant.
        self.value: Triple | None = options.get("value")

    def equals(self, number: float) -> bool:
        return self.value == (number, number, number)

    def __add__(self, other: Operand) -> Expression:
        other = of(other)
        return self if other.equals(0) else other if self.equals(0) else _componentwise("Add", self, other)

    def __sub__(self, other: Operand) -> Expression:
        return self if of(other).equals(0) else _componentwise("Subtract", self, other)

    def __mul__(self, other: Operand) -> Expression:
        other = of(other)
        if self.equals(0) or other.equals(1):
            return self
        return other if other.equals(0) or self.equals(1) else _componentwise("Multiply", self, other)

    def __truediv__(self, other: Operand) -> Expression:
        """Division by 0 gives 0, as in Blender."""
        other = of(other)
        if other.value is not None:
            return self * _componentwise("Divide", 1, other)
        return self if self.equals(0) else _componentwise("Divide", self, other)

    def __neg__(self) -> Expression:
        return self * -1

    def __radd__(self, other: float) -> Expression:
        return self + other

    def __rsub__(self, other: float) -> Expression:
        return of(other) - self

    def __rmul__(self, other: float) -> Expression:
        return self * other

    def __rtruediv__(self, other: float) -> Expression:
        return of(other) / self

    def component(self, axis: int) -> Expression:
        if self.value is not None:
            return of(self.value[axis])
        if self.op == "Vector":
            return self.operands[axis]
        return node("XYZ"[axis], self, is_vector=False) if self.is_vector else self

    @property
    def x(self) -> Expression:
        return self.component(0)

    @property
    def y(self) -> Expression:
        return self.component(1)

    @property
    def z(self) -> Expression:
        return self.component(2)

    def components(self) -> tuple[Expression, Expression, Expression]:
        return self.x, self.y, self.z

    def walk(self) -> Iterator[Expression]:
        """Each of its subexpressions once, operands first and itself last."""
        seen: set[Expression] = set()
        stack = [(self, False)]
        while stack:
            expression, has_operands = stack.pop()
            if has_operands:
                yield expression
            elif expression not in seen:
                seen.add(expression)
                stack.append((expression, True))
                stack.extend((operand, False) for operand in reversed(expression.operands))

    def split_factor(self) -> tuple[Triple, Expression]:
        """A constant, and the expression that it multiplies."""
        if self.value is not None:
            return self.value, of(1)
        if self.op != "Multiply":
            return (1, 1, 1), self
        (first_factor, first), (second_factor, second) = (operand.split_factor() for operand in self.operands)
        factor = (of(first_factor) * second_factor).value
        assert factor is not None
        return factor, first * second


_existing: WeakValueDictionary[Hashable, Expression] = WeakValueDictionary()


def node(op: str, *operands: Operand, is_vector: bool, **options: Hashable) -> Expression:
    """An operation as it is, with no folding."""
    expressions = tuple(map(of, operands))
    key = (op, tuple(map(id, expressions)), tuple(options.items()))
    return _existing.setdefault(key, Expression(op, expressions, options, is_vector))


def of(operand: Operand) -> Expression:
    if isinstance(operand, Expression):
        return operand
    components = [operand] * 3 if isinstance(operand, int | float) else operand[:3]
    value = tuple(float(component) if math.isfinite(component) else 0.0 for component in components)
    return node("Constant", is_vector=len(set(value)) > 1, value=value)


_FOLDS: dict[str, Callable[..., float]] = {
    "Add": lambda a, b: a + b,
    "Subtract": lambda a, b: a - b,
    "Multiply": lambda a, b: a * b,
    "Divide": lambda a, b: a / b if b else 0,
    "Min": min,
    "Max": max,
    "Less": lambda a, b: float(a < b),
    "Atan2": math.atan2,
    "Select": lambda test, a, b: a if test > 0 else b,
    "Mix": lambda a, b, t: a + (b - a) * t,
    "Floor": math.floor,
    "Sqrt": lambda a: math.sqrt(max(a, 0)),
    "Log": lambda a: math.log(a) if a > 0 else 0,
    "Exp": lambda a: math.exp(min(a, 88)),
    "Sin": math.sin,
    "Cos": math.cos,
}


def _componentwise(op: str, *operands: Operand) -> Expression:
    expressions = [of(operand) for operand in operands]
    values = [expression.value for expression in expressions if expression.value is not None]
    if len(values) == len(expressions):
        return of([_FOLDS[op](*components) for components in zip(*values, strict=True)])
    return node(op, *expressions, is_vector=any(expression.is_vector for expression in expressions))


def vector(x: Operand, y: Operand, z: Operand) -> Expression:
    components = [of(x), of(y), of(z)]
    values = [component.value[0] for component in components if component.value is not None]
    if len(values) == 3:
        return of(values)
    if components[0] is components[1] is components[2]:
        return components[0]
    return node("Vector", *components, is_vector=True)


def minimum(a: Operand, b: Operand) -> Expression:
    return _componentwise("Min", a, b)


def maximum(a: Operand, b: Operand) -> Expression:
    return _componentwise("Max", a, b)


def less(a: Operand, b: Operand) -> Expression:
    return _componentwise("Less", a, b)


def atan2(y: Operand, x: Operand) -> Expression:
    return _componentwise("Atan2", y, x)


def floor(a: Operand) -> Expression:
    return _componentwise("Floor", a)


def sqrt(a: Operand) -> Expression:
    return _componentwise("Sqrt", a)


def log(a: Operand) -> Expression:
    return _componentwise("Log", a)


def exp(a: Operand) -> Expression:
    return _componentwise("Exp", a)


def sin(a: Operand) -> Expression:
    return _componentwise("Sin", a)


def cos(a: Operand) -> Expression:
    return _componentwise("Cos", a)


def select(test: Operand, if_positive: Operand, otherwise: Operand) -> Expression:
    test = of(test)
    if test.value is not None and not test.is_vector:
        return of(if_positive if test.value[0] > 0 else otherwise)
    return of(otherwise) if of(if_positive) is of(otherwise) else _componentwise("Select", test, if_positive, otherwise)


def mix(a: Operand, b: Operand, t: Operand) -> Expression:
    a, b, t = of(a), of(b), of(t)
    if a is b or t.equals(0):
        return a
    if t.equals(1):
        return b
    if a.equals(0):
        return b * t
    return a * (1 - t) if b.equals(0) else _componentwise("Mix", a, b, t)


def dot(a: Operand, b: Operand) -> Expression:
    a, b = of(a), of(b)
    if a.value is not None and b.value is not None:
        return a.x * b.x + a.y * b.y + a.z * b.z
    return node("Dot", a, b, is_vector=False)


def cross(a: Operand, b: Operand) -> Expression:
    a, b = of(a), of(b)
    if a.value is not None and b.value is not None:
        return vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)
    return node("Cross", a, b, is_vector=True)


def normalize(a: Expression) -> Expression:
    return a / sqrt(dot(a, a)) if a.value is not None else node("Normalize", a, is_vector=True)


def table(at: Expression, values: Sequence[Sequence[float]], is_interpolated: bool = True) -> Expression:
    """Looks up `at`, from 0 to 1, among evenly spaced colours."""
    if at.value is not None:
        position = min(max(at.value[0], 0), 1) * (len(values) - 1)
        lower = int(position)
        return mix(values[lower], values[min(lower + 1, len(values) - 1)], (position - lower) * is_interpolated)
    colors = tuple(tuple(value[:3]) for value in values)
    if len(set(colors)) == 1:
        return of(colors[0])
    is_vector = any(len(set(color)) > 1 for color in colors)
    return node("Table", at, is_vector=is_vector, values=colors, nearest=not is_interpolated)
