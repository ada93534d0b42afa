"""Every node that computes a value, by the name of its type."""

from . import colors, images, inputs, maths, noise, normals, patterns
from .tree import Handler

HANDLERS: dict[str, Handler] = {
    **colors.HANDLERS,
    **images.HANDLERS,
    **inputs.HANDLERS,
    **maths.HANDLERS,
    **noise.HANDLERS,
    **normals.HANDLERS,
    **patterns.HANDLERS,
}
