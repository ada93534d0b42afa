"""Has Cycles bake a Sky Texture node, in a Blender of its own, which matches each version's sky models."""

import functools
import json
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from .assets import digest

# The physical models are tables of half this size.
SKY_SIZE = (1024, 512)
SUN_SIZE = (64, 64)
TIMEOUT_SECONDS = 120
MODEL_SETTINGS = (
    "sky_type",
    "sun_direction",
    "turbidity",
    "ground_albedo",
    "sun_size",
    "sun_intensity",
    "sun_elevation",
    "altitude",
    "air_density",
    "dust_density",
    "aerosol_density",
    "ozone_density",
)


class BakeError(Exception):
    pass


@dataclass(frozen=True)
class BakedSky:
    """The image has no sun, and is that of a rotation of 0."""

    image: Path
    sun_irradiance: tuple[float, float, float]


def is_physical(node: bpy.types.Node) -> bool:
    return node.sky_type not in ("PREETHAM", "HOSEK_WILKIE")


def rotation(node: bpy.types.Node) -> float:
    return float(node.sun_rotation) if is_physical(node) else 0.0


def direction_to_sun(elevation: float, rotation: float) -> Vector:
    return Vector(
        (math.cos(elevation) * math.sin(rotation), math.cos(elevation) * math.cos(rotation), math.sin(elevation))
    )


def bake(node: bpy.types.Node) -> BakedSky:
    settings = {name: getattr(node, name) for name in MODEL_SETTINGS if hasattr(node, name)}
    return _bake_once(json.dumps(settings, default=list), bpy.app.tempdir)


@functools.cache
def _bake_once(settings: str, folder: str) -> BakedSky:
    image = Path(folder, f"sky-{digest([settings.encode()])}.exr")
    outcome_file = image.with_suffix(".json")
    script = str(Path(__file__).with_name("background.py"))
    # As a Python module, Blender has no program of its own.
    blender = (
        [bpy.app.binary_path, "--background", "--factory-startup", "--python"]
        if bpy.app.binary_path
        else [sys.executable]
    )
    command = [*blender, script, "--", str(outcome_file), "sky", settings, str(image)]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_SECONDS)
        outcome = json.loads(outcome_file.read_bytes())
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BakeError(error) from error
    if "error" in outcome:
        raise BakeError(outcome["error"])
    return BakedSky(image, tuple(outcome["sun_irradiance"]))


def _render(size: tuple[int, int], towards: Vector, file: Path) -> None:
    scene = bpy.context.scene
    scene.camera.rotation_euler = towards.to_track_quat("-Z", "Y").to_euler()
    scene.render.resolution_x, scene.render.resolution_y = size
    scene.render.filepath = str(file)
    bpy.ops.render.render(write_still=True)


def _irradiance_near(direction: Vector, angle: float, file: Path) -> Any:
    camera = bpy.context.scene.camera.data
    camera.type = "PERSP"
    camera.lens = camera.sensor_width / angle
    _render(SUN_SIZE, direction, file)
    pixels = np.array(bpy.data.images.load(str(file)).pixels).reshape(-1, 4)
    file.unlink()
    return pixels[:, :3].mean(axis=0) * angle * angle


def render_here(settings: dict[str, Any], image: Path) -> list[float]:
    """Replaces the open file. Returns the sun's irradiance."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.image_settings.color_depth = "32"
    scene.cycles.samples = 2
    scene.cycles.use_denoising = False
    scene.cycles.pixel_filter_type = "BOX"
    scene.world = bpy.data.worlds.new("sky")
    scene.world.use_nodes = True
    scene.world.cycles.sampling_method = "NONE"
    tree = scene.world.node_tree
    node = tree.nodes.new("ShaderNodeTexSky")
    tree.links.new(node.outputs[0], tree.nodes["Background"].inputs["Color"])
    for name, value in settings.items():
        setattr(node, name, value)
    node.sun_disc = False

    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.camera.data.type = "PANO"
    scene.camera.data.panorama_type = "EQUIRECTANGULAR"
    _render(SKY_SIZE, Vector((1, 0, 0)), image)
    if not is_physical(node):
        return [0, 0, 0]
    sun, angle = direction_to_sun(node.sun_elevation, 0), 1.1 * max(node.sun_size, 1e-3)
    without_sun = _irradiance_near(sun, angle, image.with_suffix(".sky.exr"))
    node.sun_disc = True
    with_sun = _irradiance_near(sun, angle, image.with_suffix(".sun.exr"))
    return [max(float(value), 0) for value in with_sun - without_sun]
