"""Recognises an expression that is an affine function of one input, such as a mapping of UVs."""

import numpy as np
from numpy.typing import NDArray

from .expression import Expression

Matrix = NDArray[np.float64]


def affine_map(expression: Expression, source: Expression) -> Matrix | None:
    """The 3×4 matrix that takes `source` to the expression, if there is one."""
    matrices: dict[Expression, Matrix | None] = {}
    for part in expression.walk():
        operands = [matrix for operand in part.operands if (matrix := matrices[operand]) is not None]
        if part is source:
            matrices[part] = np.eye(3, 4)
        elif part.value is not None:
            matrices[part] = np.column_stack([np.zeros((3, 3)), part.value])
        else:
            matrices[part] = _combine(part.op, operands) if len(operands) == len(part.operands) else None
    return matrices[expression]


def _combine(op: str, operands: list[Matrix]) -> Matrix | None:
    match op, operands:
        case "Add", [a, b]:
            return a + b
        case "Subtract", [a, b]:
            return a - b
        case "Multiply", [a, b] if not b[:, :3].any():
            return a * b[:, 3:]
        case "Multiply", [a, b] if not a[:, :3].any():
            return b * a[:, 3:]
        case "X" | "Y" | "Z", [a]:
            return a[["XYZ".index(op)] * 3]
        case "Vector", _:
            return np.stack([operand[0] for operand in operands])
    return None
