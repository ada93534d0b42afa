"""The Image, Environment, Sky and IES textures."""

import math

from .. import sky_texture
from ..assets import ImageFile, MissingImage
from . import expression
from .expression import Expression, atan2, dot, less, maximum, normalize, of, select, sqrt, vector
from .functions import absolute, clamp, length, rotate_by_euler
from .maths import texture_coordinates
from .tree import Handler, Node

# What Cycles shows for an image that it cannot read.
MISSING_COLOR = (1, 0, 1)
WRAPS = {"REPEAT": "Repeat", "EXTEND": "Clamp", "CLIP": "Clamp", "MIRROR": "Mirror"}


def _look_up(image: ImageFile, uv: Expression, read: str, wrap: tuple[str, str], nearest: bool = False) -> Expression:
    return expression.node(
        "Image", uv, is_vector=read != "Alpha", file=image.name, read=read, wrap=wrap, nearest=nearest
    )


def _find_image(node: Node) -> ImageFile | None:
    if node.data.image is None:
        node.warn("it has no image")
        return None
    try:
        return node.shading.assets.image(node.data.image.original, node.data.image_user, node.warn)
    except MissingImage as error:
        node.warn(str(error))
        return None


def _box_projections(node: Node, point: Expression) -> list[tuple[Expression, Expression]]:
    """The UV and the weight of each of a box's three projections."""
    normal = node.geometry.to_object(node.geometry.normal, is_normal=True)
    uvs = [
        vector(select(-normal.x, 1 - point.y, point.y), point.z, 0),
        vector(select(normal.y, 1 - point.x, point.x), point.z, 0),
        vector(select(normal.z, 1 - point.y, point.y), point.x, 0),
    ]
    shares = absolute(normal) / dot(absolute(normal), 1)
    blend = max(node.data.projection_blend, 1e-4)
    limit = (1 + blend) / 2

    def against(own: Expression, other: Expression) -> Expression:
        return clamp((own / (own + other) - (1 - limit)) / blend)

    weights = []
    for axis in range(3):
        own, first, second = (shares.component((axis + step) % 3) for step in range(3))
        # All three blend near a corner, and elsewhere only the two that the normal is nearest to.
        at_corner = ((2 - limit) * own + (limit - 1)) / (2 * limit - 1)
        least = expression.minimum(own, expression.minimum(first, second))
        is_at_corner = less((1 - limit) * (1 - least), least)
        weights.append(select(is_at_corner, maximum(at_corner, 0), against(own, maximum(first, second))))
    total = weights[0] + weights[1] + weights[2]
    return [(uv, weight / total) for uv, weight in zip(uvs, weights, strict=True)]


def _projections(node: Node) -> list[tuple[Expression, Expression]]:
    point = texture_coordinates(node, node.geometry.uv())
    centred = 2 * point - 1
    around = 0.5 - atan2(centred.x, centred.y) / math.tau
    match node.data.projection:
        case "BOX":
            return _box_projections(node, point)
        case "SPHERE":
            point = vector(around, 1 - _polar_angle(centred) / math.pi, 0)
        case "TUBE":
            point = vector(around, point.z, 0)
    return [(point, of(1))]


def _polar_angle(direction: Expression) -> Expression:
    return atan2(length(direction * (1, 1, 0)), direction.z)


def _is_premultiplied(node: Node) -> bool:
    """Cycles multiplies the colour by the alpha, unless that is used too."""
    return node.data.image.alpha_mode == "STRAIGHT" and not node.data.outputs["Alpha"].is_linked


def image_texture(node: Node, output: str) -> Expression:
    image = _find_image(node)
    if image is None:
        return of(MISSING_COLOR if output == "Color" else 1)
    settings = node.data
    read = "Alpha" if output == "Alpha" else "Data" if image.is_linear else "Color"
    if read == "Color" and not image.is_float and _is_premultiplied(node):
        read = "Premultiplied"
    # Asking for the depth makes Blender read the file.
    is_opaque = read == "Alpha" and (
        settings.image.alpha_mode == "NONE" or settings.image.original.depth in (8, 24, 48, 96)
    )
    wrap = WRAPS[settings.extension]
    total = of(0)
    for uv, weight in _projections(node):
        value = of(1) if is_opaque else _look_up(image, uv, read, (wrap, wrap), settings.interpolation == "Closest")
        if settings.extension == "CLIP":
            is_inside = less(absolute(uv - 0.5), 0.5)
            value *= is_inside.x * is_inside.y
        total += value * weight
    return total


def _look_up_panorama(node: Node, image: ImageFile, direction: Expression, nearest: bool = False) -> Expression:
    uv = vector(0.5 - atan2(direction.y, direction.x) / math.tau, 1 - _polar_angle(direction) / math.pi, 0)
    color = _look_up(
        image, uv, "Data" if image.is_linear and not image.is_float else "Color", ("Repeat", "Clamp"), nearest
    )
    node.shading.environment_directions[color] = direction
    return color


def environment_texture(node: Node, output: str) -> Expression:
    image = _find_image(node)
    if image is None:
        return of(MISSING_COLOR)
    direction = texture_coordinates(node, node.geometry.position)
    if node.data.projection == "EQUIRECTANGULAR":
        return _look_up_panorama(node, image, direction, node.data.interpolation == "Closest")
    direction = normalize(direction)
    uv = 0.5 + vector(direction.x, direction.z, 0) / (4 * sqrt((1 - direction.y) / 2))
    return _look_up(image, uv, "Data" if image.is_linear else "Color", ("Repeat", "Repeat"))


def sky(node: Node, output: str) -> Expression:
    """Without the sun's disc, which becomes a light."""
    node.shading.sky_textures.append(node.data)
    if node.shading.sky_override is not None:
        return node.shading.sky_override
    try:
        baked = sky_texture.bake(node.data)
    except sky_texture.BakeError as error:
        node.warn(f"Cycles could not bake it, so it is black: {error}")
        return of(0)
    direction = texture_coordinates(node, node.geometry.generated)
    direction = rotate_by_euler(direction, of((0, 0, sky_texture.rotation(node.data))))
    return _look_up_panorama(
        node, ImageFile(node.shading.assets.link(baked.image), is_linear=True, is_float=True), direction
    )


def ies(node: Node, output: str) -> Expression:
    """Only a light can use the result."""
    try:
        file, peak = node.shading.assets.ies_profile(node.data)
    except (OSError, ValueError) as error:
        node.warn(f"its profile cannot be read: {error}")
        return node.input("Strength")
    return expression.node("Ies", is_vector=False, file=file) * peak * node.input("Strength")


HANDLERS: dict[str, Handler] = {
    "TexImage": image_texture,
    "TexEnvironment": environment_texture,
    "TexSky": sky,
    "TexIES": ies,
}
