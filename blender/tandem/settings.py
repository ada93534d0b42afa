"""The add-on's settings. Until one of a scene's is changed, it has the value that Cycles has there."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty, StringProperty

MAX_SAMPLES = 1 << 24
DEVICES = [
    ("auto", "All", "Every usable GPU, and the CPU"),
    ("cpu", "CPU", "Only the CPU"),
    ("cuda", "CUDA", "Only NVIDIA's GPUs"),
    ("vulkan", "Vulkan", "Only GPUs, through Vulkan"),
]


def _like_cycles(name: str, default: Any, read: Callable[[Any], Any] | None = None) -> dict[str, Any]:
    """The accessors of a property that follows Cycles' of the same name, or what `read` makes of Cycles' settings."""

    def get(settings: Any) -> Any:
        cycles = getattr(settings.id_data, "cycles", None)
        inherited = default if cycles is None else read(cycles) if read else getattr(cycles, name)
        return settings.get(name, inherited)

    def put(settings: Any, value: Any) -> None:
        settings[name] = value

    return {"get": get, "set": put, "default": default}


def _noise_threshold(cycles: Any) -> float:
    return float(cycles.adaptive_threshold) if cycles.use_adaptive_sampling else 0.0


class SceneSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "samples": IntProperty(
            name="Samples",
            description="The most samples for a pixel",
            min=1,
            max=MAX_SAMPLES,
            **_like_cycles("samples", 256),
        ),
        "noise_threshold": FloatProperty(
            name="Noise Threshold",
            description="Stop each part of the picture once its noise is this low. With 0, all get every sample",
            min=0,
            max=1,
            precision=3,
            **_like_cycles("noise_threshold", 0.01, _noise_threshold),
        ),
        "use_denoising": BoolProperty(
            name="Denoise", description="Denoise the render", **_like_cycles("use_denoising", True)
        ),
        "seed": IntProperty(name="Seed", description="Chooses the pattern of noise", min=0, **_like_cycles("seed", 0)),
        "use_animated_seed": BoolProperty(
            name="Animated Seed",
            description="Give each frame noise of its own",
            **_like_cycles("use_animated_seed", False),
        ),
        "max_bounces": IntProperty(
            name="Max Bounces",
            description="With 0 there is only direct light",
            min=0,
            max=1023,
            **_like_cycles("max_bounces", 12),
        ),
        "diffuse_bounces": IntProperty(
            name="Diffuse Bounces",
            description="With 0, diffuse surfaces get only direct light",
            min=0,
            max=1023,
            **_like_cycles("diffuse_bounces", 4),
        ),
        "volume_bounces": IntProperty(
            name="Volume Bounces",
            description="With 0, light scatters only once in volumes",
            min=0,
            max=1023,
            **_like_cycles("volume_bounces", 0),
        ),
        "use_outlier_rejection": BoolProperty(
            name="Remove Fireflies",
            description="Dim the samples that are far brighter than the rest of their pixel",
            **_like_cycles("use_outlier_rejection", True, lambda cycles: cycles.sample_clamp_indirect > 0),
        ),
        "use_caustic_blur": BoolProperty(
            name="Blur Caustics",
            description="Roughen mirrors and glass after a diffuse bounce, which reduces noise",
            **_like_cycles("use_caustic_blur", True, lambda cycles: cycles.blur_glossy > 0),
        ),
        "preview_samples": IntProperty(
            name="Samples", description="The viewport rests at this many samples", min=1, max=MAX_SAMPLES, default=1024
        ),
        "use_preview_denoising": BoolProperty(
            name="Denoise", description="Denoise the viewport in real time", default=True
        ),
        "device": EnumProperty(name="Devices", description="What renders on this machine", items=DEVICES),
    }


class ViewLayerSettings(bpy.types.PropertyGroup):
    def _update_passes(self, context: bpy.types.Context) -> None:
        context.view_layer.update_render_passes()

    __annotations__ = {
        "use_pass_albedo": BoolProperty(
            name="Albedo", description="The colour of surfaces, unlit", update=_update_passes
        ),
        "use_pass_light": BoolProperty(
            name="Emitted, Direct and Indirect",
            description="Three passes that add up to the picture",
            update=_update_passes,
        ),
    }


class Preferences(bpy.types.AddonPreferences):
    """Servers are not stored in scenes, so that a downloaded file cannot send itself or a token anywhere."""

    bl_idname = __package__
    __annotations__ = {
        "servers": StringProperty(
            name="Servers", description="Machines that run `tandem serve`: HOST:PORT, with spaces between"
        ),
        "token_file": StringProperty(
            name="Token File", description="A file with the servers' token", subtype="FILE_PATH"
        ),
        "certificates": StringProperty(
            name="Certificates",
            description="Accept only servers with one of this file's certificates",
            subtype="FILE_PATH",
        ),
    }

    def draw(self, context: bpy.types.Context) -> None:
        draw_servers(self.layout, self)


def draw_servers(layout: bpy.types.UILayout, preferences: Any) -> None:
    for name in ("servers", "token_file", "certificates"):
        layout.prop(preferences, name)


def preferences() -> Any:
    addon = bpy.context.preferences.addons.get(__package__)
    return addon.preferences if addon else None


def machine_flags(scene: bpy.types.Scene) -> list[str]:
    """The flags of `tandem bridge`."""
    flags = [f"--device={scene.tandem.device}"]
    if scene.render.threads_mode == "FIXED":
        flags.append(f"--threads={scene.render.threads}")
    chosen = preferences()
    if chosen and (servers := chosen.servers.replace(",", " ").split()):
        flags += [f"--remote={server}" for server in servers]
        files = {"--token-file": chosen.token_file, "--tls": chosen.certificates}
        flags += [f"{flag}={bpy.path.abspath(path)}" for flag, path in files.items() if path]
    return flags


CLASSES = (SceneSettings, ViewLayerSettings, Preferences)


def register() -> None:
    for each in CLASSES:
        bpy.utils.register_class(each)
    bpy.types.Scene.tandem = PointerProperty(type=SceneSettings)
    bpy.types.ViewLayer.tandem = PointerProperty(type=ViewLayerSettings)


def unregister() -> None:
    del bpy.types.Scene.tandem
    del bpy.types.ViewLayer.tandem
    for each in CLASSES:
        bpy.utils.unregister_class(each)
