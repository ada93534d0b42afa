"""Converts the scene's camera, or a viewport's."""

import math
from dataclasses import dataclass, replace
from typing import Any

import bpy
from mathutils import Matrix, Vector

from ..report import Warn
from ..ron import Variant, Word

TO_Y_UP = Matrix.Rotation(-math.pi / 2, 4, "X")
# Left, bottom, right and top, as fractions of the picture.
Border = tuple[float, float, float, float]
WHOLE: Border = (0, 0, 1, 1)


@dataclass(frozen=True)
class Camera:
    to_world: Matrix
    # What the picture covers: at a distance of 1, unless it is orthographic.
    centre: Vector
    height: float
    projection: str
    near: float
    far: float | None
    aperture: float = 0
    focus_distance: float = 1

    def pose(self) -> dict[str, Any]:
        matrix = TO_Y_UP @ self.to_world.normalized()
        position = matrix.translation
        # Far from the origin, a point that is close by would give a coarse direction.
        reach = max(position.length, 1)
        look_at = tuple(start - reach * back for start, back in zip(position, matrix.col[2], strict=False))
        pose = {"position": position, "look_at": look_at, "up": matrix.col[1].xyz}
        return (
            pose | {"fov": math.degrees(2 * math.atan(self.height / 2))} if self.projection == "Perspective" else pose
        )

    def variant(self, **fields: Any) -> Variant:
        return Variant(
            **self.pose(),
            projection=Word(self.projection),
            height=self.height if self.projection == "Orthographic" else None,
            shift=None if self.projection == "Panoramic" else self.centre / self.height,
            near=self.near,
            far=self.far,
            aperture=self.aperture or None,
            focus_distance=self.focus_distance if self.aperture else None,
            **fields,
        )


def from_projection(to_world: Matrix, projection: Matrix, border: Border = WHOLE) -> Camera:
    size = Vector((2 / projection[0][0], 2 / projection[1][1]))
    scale, offset = projection[2][2], projection[2][3]
    left, bottom, right, top = border
    centre = Vector(((left + right - 1) / 2, (bottom + top - 1) / 2)) * size
    height = (top - bottom) * size.y
    if projection[3][3] == 0:
        centre += projection.col[2].xy * size / 2
        far = offset / (scale + 1) if scale < -1 else None
        return Camera(to_world, centre, height, "Perspective", offset / (scale - 1), far)
    centre -= projection.col[3].xy * size / 2
    # A viewport's near plane is behind the point that it turns about.
    near, far = (offset + 1) / scale, (offset - 1) / scale
    back = min(near, 0)
    return Camera(to_world @ Matrix.Translation((0, 0, -back)), centre, height, "Orthographic", near - back, far - back)


def with_lens(camera: Camera, thing: bpy.types.Object, warn: Warn) -> Camera:
    """Adds the depth of field of a camera object."""
    settings = thing.data.dof if thing.type == "CAMERA" else None
    if settings is None or not settings.use_dof:
        return camera
    if camera.projection != "Perspective":
        warn("only a perspective camera has depth of field")
        return camera
    if settings.aperture_blades >= 3 or settings.aperture_ratio != 1:
        warn("its aperture is round")
    distance = settings.focus_distance
    if target := settings.focus_object:
        bone = target.pose.bones.get(settings.focus_subtarget) if target.pose else None
        point = target.matrix_world @ (bone.head if bone else Vector())
        distance = abs((camera.to_world.normalized().inverted_safe() @ point).z)
    aperture = thing.data.lens * 1e-3 / (2 * max(settings.aperture_fstop, 1e-5))
    return replace(camera, aperture=aperture, focus_distance=max(distance, 1e-5))


def _is_whole_sphere(data: bpy.types.Camera) -> bool:
    spans = (data.longitude_max - data.longitude_min, 2 * (data.latitude_max - data.latitude_min))
    return data.panorama_type == "EQUIRECTANGULAR" and all(math.isclose(span, math.tau, rel_tol=1e-3) for span in spans)


def picture_size(scene: bpy.types.Scene) -> tuple[int, int]:
    render = scene.render
    width, height = (
        max(side * render.resolution_percentage // 100, 1) for side in (render.resolution_x, render.resolution_y)
    )
    return width, height


def convert(
    depsgraph: bpy.types.Depsgraph, thing: bpy.types.Object, to_world: Matrix, border: Border, warn: Warn
) -> Camera:
    render = depsgraph.scene_eval.render
    width, height = picture_size(depsgraph.scene_eval)
    if render.pixel_aspect_x != render.pixel_aspect_y:
        warn("pixels are square, whatever the output's aspect says")
    if to_world.is_negative:
        warn("its negative scale does not mirror the picture")
    camera = from_projection(to_world, thing.calc_matrix_camera(depsgraph, x=width, y=height), border)
    if thing.type != "CAMERA":
        return camera
    data = thing.data
    camera = replace(camera, near=data.clip_start, far=max(data.clip_end, 1.001 * data.clip_start))
    if data.type == "PANO":
        if not _is_whole_sphere(data) or border != WHOLE:
            warn("a panorama is always equirectangular, and shows all directions, even in a render region")
        camera = replace(camera, projection="Panoramic")
    elif data.type == "CUSTOM":
        warn("a custom lens is drawn in perspective")
    return with_lens(camera, thing, warn)
