"""Makes Blender's render passes of the layers that tandem sends."""

import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import bpy
import numpy as np

from .scene.cameras import Camera
from .scene.context import light_group_name
from .scene.materials import VARIANT_MARK
from .scene.shapes import HOLDOUT

# The depth that Cycles gives the sky.
SKY_DEPTH = 1e10
CRYPTOMATTE_PASSES = 3
UNSUPPORTED_OF_CYCLES = (
    "denoising_store_passes",
    "use_pass_shadow_catcher",
    "use_pass_volume_direct",
    "use_pass_volume_indirect",
)
UNSUPPORTED = (
    "vector",
    "uv",
    "emit",
    "environment",
    "ambient_occlusion",
    "cryptomatte_asset",
    *(f"{lobe}_{part}" for lobe in ("diffuse", "glossy", "transmission") for part in ("direct", "indirect", "color")),
)


@dataclass
class Picture:
    """Each channel has its rows from the bottom."""

    channels: dict[str, Any]
    metadata: dict[str, str]
    camera: Camera
    scene: bpy.types.Scene

    def stack(self, layer: str, names: str) -> Any:
        """A light group that has no lights has no channels, and is black."""
        black = np.zeros_like(self.channels["R"])
        return np.dstack([self.channels.get(f"{layer}.{name}", black) for name in names])

    def cryptomatte_ids(self, kind: str) -> dict[str, int]:
        keys = [
            key.removesuffix("name") + "manifest" for key, value in self.metadata.items() if value == f"Crypto{kind}"
        ]
        return {name: int(digits, 16) for key in keys for name, digits in json.loads(self.metadata[key]).items()}


@dataclass(frozen=True)
class Pass:
    name: str
    channels: str
    # The type of its socket in the compositor.
    kind: str
    # What tandem must render for it.
    layer: str | None
    make: Callable[[Picture], Any]


def exposure(scene: bpy.types.Scene) -> float:
    return float(scene.cycles.film_exposure) if hasattr(scene, "cycles") else 1.0


def _combined(picture: Picture) -> Any:
    color = [picture.channels[name] * exposure(picture.scene) for name in "RGB"]
    alpha = picture.channels.get("A", np.ones_like(color[0]))
    # A holdout cuts a hole even in an opaque picture.
    if "A" not in picture.channels and (holdout := picture.cryptomatte_ids("Material").get(HOLDOUT)):
        for number, (ids, coverage) in itertools.product(range(CRYPTOMATTE_PASSES), [("R", "G"), ("B", "A")]):
            layer = f"CryptoMaterial{number:02}"
            alpha -= (picture.channels[f"{layer}.{ids}"].view(np.uint32) == holdout) * picture.channels[
                f"{layer}.{coverage}"
            ]
    return np.dstack([*color, alpha])


def _light(layer: str, picture: Picture) -> Any:
    return picture.stack(layer, "RGB") * exposure(picture.scene)


def _normal(picture: Picture) -> Any:
    return picture.stack("normal", "XZY") * (1, -1, 1)


def _is_sky(picture: Picture) -> Any:
    return ~((picture.channels["Z"] > 0) & (picture.channels["Z"] < SKY_DEPTH))


def _depth(picture: Picture) -> Any:
    return np.where(_is_sky(picture), SKY_DEPTH, picture.channels["Z"])


def _in_camera_space(picture: Picture) -> Any:
    camera, depth = picture.camera, _depth(picture)
    height, width = depth.shape
    x, y = np.meshgrid(*((np.arange(side) + 0.5 - side / 2) / height for side in (width, height)))
    if camera.projection == "Panoramic":
        longitude, latitude = x * (2 * np.pi * height / width), y * np.pi
        direction = [np.sin(longitude) * np.cos(latitude), np.sin(latitude), -np.cos(longitude) * np.cos(latitude)]
        return np.dstack(direction) * depth[..., None]
    reach = 1 if camera.projection == "Orthographic" else depth
    return np.dstack(
        [(camera.centre.x + camera.height * x) * reach, (camera.centre.y + camera.height * y) * reach, -depth]
    )


def _position(picture: Picture) -> Any:
    matrix = np.array(picture.camera.to_world.normalized())
    return np.where(_is_sky(picture)[..., None], 0, _in_camera_space(picture) @ matrix[:3, :3].T + matrix[:3, 3])


def _mist(picture: Picture) -> Any:
    if picture.scene.world is None:
        return _is_sky(picture)
    settings = picture.scene.world.mist_settings
    distance = np.linalg.norm(_in_camera_space(picture), axis=-1)
    mist = np.clip((distance - settings.start) / max(settings.depth, 1e-6), 0, 1)
    return mist ** {"LINEAR": 1, "QUADRATIC": 2, "INVERSE_QUADRATIC": 0.5}[settings.falloff]


def _index(kind: str, picture: Picture) -> Any:
    """The pass index of what covers most of each pixel."""
    manifest = picture.cryptomatte_ids(kind)
    ids = picture.channels[f"Crypto{kind}00.R"].view(np.uint32)
    indices = np.zeros(ids.shape, np.float32)
    if kind == "Object":
        by_name = {thing.name: thing.pass_index for thing in bpy.data.objects}
    else:
        by_name = {material.name_full: material.pass_index for material in bpy.data.materials}
    for name, identifier in manifest.items():
        if index := by_name.get(name.partition(VARIANT_MARK)[0]):
            indices[ids == identifier] = index
    return indices


def _index_name(kind: str) -> str:
    return f"{kind} Index" if bpy.app.version >= (5, 0) else f"Index{kind[:2].upper()}"


def enabled(view_layer: bpy.types.ViewLayer) -> Iterator[Pass]:
    yield Pass("Combined", "RGBA", "COLOR", None, _combined)
    if view_layer.use_pass_z:
        yield Pass("Depth", "Z", "VALUE", "depth", _depth)
    if view_layer.use_pass_mist:
        yield Pass("Mist", "Z", "VALUE", "depth", _mist)
    if view_layer.use_pass_position:
        yield Pass("Position", "XYZ", "VECTOR", "depth", _position)
    if view_layer.use_pass_normal:
        yield Pass("Normal", "XYZ", "VECTOR", "normal", _normal)
    if view_layer.tandem.use_pass_albedo:
        yield Pass("Albedo", "RGB", "COLOR", "albedo", partial(Picture.stack, layer="albedo", names="RGB"))
    if view_layer.tandem.use_pass_light:
        for layer in ("emitted", "direct", "indirect"):
            yield Pass(layer.title(), "RGB", "COLOR", layer, partial(_light, layer))
    for group in view_layer.lightgroups:
        make = partial(_light, f"light_{light_group_name(group.name)}")
        yield Pass(f"Combined_{group.name}", "RGB", "COLOR", "light-groups", make)
    for kind in ("Object", "Material"):
        layer = f"crypto-{kind.lower()}"
        if getattr(view_layer, f"use_pass_{kind.lower()}_index"):
            yield Pass(_index_name(kind), "X", "VALUE", layer, partial(_index, kind))
        if getattr(view_layer, f"use_pass_cryptomatte_{kind.lower()}"):
            for name in (f"Crypto{kind}{number:02}" for number in range(CRYPTOMATTE_PASSES)):
                yield Pass(name, "rgba", "COLOR", layer, partial(Picture.stack, layer=name, names="RGBA"))


def unsupported(view_layer: bpy.types.ViewLayer) -> list[str]:
    """The names of the passes that are turned on, and that tandem lacks."""
    properties = view_layer.bl_rna.properties
    names = [properties[f"use_pass_{name}"].name for name in UNSUPPORTED if getattr(view_layer, f"use_pass_{name}")]
    if cycles := getattr(view_layer, "cycles", None):
        names += [cycles.bl_rna.properties[name].name for name in UNSUPPORTED_OF_CYCLES if getattr(cycles, name, False)]
    return names + [aov.name for aov in view_layer.aovs]
