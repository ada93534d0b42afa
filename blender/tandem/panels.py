"""The panels of the Properties editor."""

import textwrap
from collections.abc import Iterator
from typing import Any

import bpy

from . import settings
from .engine import ENGINE, TandemEngine

# Blender's own panels for materials, lights and worlds, which it shows only for the engines that they list.
BORROWED_PANELS = (
    "EEVEE_MATERIAL_PT_context_material",
    "EEVEE_MATERIAL_PT_surface",
    "EEVEE_MATERIAL_PT_volume",
    "EEVEE_MATERIAL_PT_displacement",
    "EEVEE_WORLD_PT_surface",
    "EEVEE_WORLD_PT_volume",
    "EEVEE_WORLD_PT_mist",
    "DATA_PT_EEVEE_light",
    "DATA_PT_EEVEE_light_beam_shape",
    "DATA_PT_spot",
    "DATA_PT_camera_dof",
    "DATA_PT_camera_dof_aperture",
)
# These are about Blender's old renderer, or about what tandem lacks.
HIDDEN_PANELS = ("DATA_PT_light", "DATA_PT_preview", "MATERIAL_PT_preview")
CHARACTER_PIXELS = 7


class _Panel:
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "render"
    layout: Any

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.engine == ENGINE)

    def properties(self, owner: Any, *names: str, heading: str = "") -> None:
        self.layout.use_property_split = True
        self.layout.use_property_decorate = False
        column = self.layout.column(heading=heading)
        for name in names:
            column.prop(owner, name)


class TANDEM_PT_render(_Panel, bpy.types.Panel):
    bl_label = "Render"

    def draw(self, context: bpy.types.Context) -> None:
        chosen = context.scene.tandem
        self.properties(chosen, "samples", "noise_threshold", "use_denoising")
        self.properties(chosen, "max_bounces", "diffuse_bounces", "volume_bounces")
        self.properties(chosen, "use_outlier_rejection", "use_caustic_blur")
        self.properties(chosen, "seed", "use_animated_seed")
        self.properties(context.scene.render, "film_transparent", "use_motion_blur")
        if context.scene.render.use_motion_blur:
            self.properties(context.scene.render, "motion_blur_shutter", "motion_blur_position")


class TANDEM_PT_viewport(_Panel, bpy.types.Panel):
    bl_label = "Viewport"

    def draw(self, context: bpy.types.Context) -> None:
        self.properties(context.scene.tandem, "preview_samples", "use_preview_denoising")
        self.properties(context.scene.render, "preview_pixel_size")


class TANDEM_PT_devices(_Panel, bpy.types.Panel):
    bl_label = "Devices and Servers"

    def draw(self, context: bpy.types.Context) -> None:
        self.properties(context.scene.tandem, "device")
        if preferences := settings.preferences():
            settings.draw_servers(self.layout.column(), preferences)


class TANDEM_PT_warnings(_Panel, bpy.types.Panel):
    bl_label = "Not Carried Over"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return context.engine == ENGINE and bool(TandemEngine.warnings)

    def draw(self, context: bpy.types.Context) -> None:
        width = int(context.region.width / (CHARACTER_PIXELS * context.preferences.system.ui_scale))
        for warning in TandemEngine.warnings:
            column = self.layout.column(align=True)
            for line in textwrap.wrap(warning, max(width - 6, 20)):
                column.label(text=line, translate=False)


class TANDEM_PT_passes(_Panel, bpy.types.Panel):
    bl_label = "Passes"
    bl_context = "view_layer"

    def draw(self, context: bpy.types.Context) -> None:
        layer = context.view_layer
        data = ("z", "mist", "position", "normal", "object_index", "material_index")
        self.properties(layer, *(f"use_pass_{name}" for name in data), heading="Data")
        self.properties(layer.tandem, "use_pass_albedo", "use_pass_light", heading="Light")
        self.properties(layer, "use_pass_cryptomatte_object", "use_pass_cryptomatte_material", heading="Cryptomatte")
        self.layout.label(text="Light Groups")
        row = self.layout.row()
        row.template_list("UI_UL_list", "lightgroups", layer, "lightgroups", layer, "active_lightgroup_index", rows=2)
        buttons = row.column(align=True)
        buttons.operator("scene.view_layer_add_lightgroup", icon="ADD", text="")
        buttons.operator("scene.view_layer_remove_lightgroup", icon="REMOVE", text="")


class TANDEM_PT_object(_Panel, bpy.types.Panel):
    bl_label = "Ray Visibility"
    bl_context = "object"

    def draw(self, context: bpy.types.Context) -> None:
        thing = context.object
        self.properties(thing, "visible_camera", "visible_glossy", "visible_shadow", "is_holdout", "is_shadow_catcher")
        self.layout.prop_search(thing, "lightgroup", context.view_layer, "lightgroups", text="Light Group")


CLASSES = (
    TANDEM_PT_render,
    TANDEM_PT_viewport,
    TANDEM_PT_devices,
    TANDEM_PT_warnings,
    TANDEM_PT_passes,
    TANDEM_PT_object,
)


def _shared_panels() -> Iterator[Any]:
    for panel in bpy.types.Panel.__subclasses__():
        is_for_all = "BLENDER_RENDER" in getattr(panel, "COMPAT_ENGINES", ()) and panel.__name__ not in HIDDEN_PANELS
        if is_for_all or panel.__name__ in BORROWED_PANELS:
            yield panel


def register() -> None:
    for panel in CLASSES:
        bpy.utils.register_class(panel)
    for panel in _shared_panels():
        panel.COMPAT_ENGINES.add(ENGINE)


def unregister() -> None:
    for panel in _shared_panels():
        panel.COMPAT_ENGINES.discard(ENGINE)
    for panel in CLASSES:
        bpy.utils.unregister_class(panel)
