"""Assembles a whole scene."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import bpy

from ..assets import Assets
from ..report import Report
from ..ron import Variant, Word, dumps, dumps_scene
from . import cameras, placement, unsupported, worlds
from .cameras import Border, Camera
from .context import Context
from .instances import Collector, Instance, Instances
from .materials import MaterialCache
from .mesh_cache import MeshCache

# The instants at which motion is sampled, as fractions of the shutter's interval.
MOTION_STEPS = (0, 0.25, 0.5, 0.75, 1)
SHUTTER_STARTS = {"START": 0, "CENTER": -0.5, "END": -1}
# How far the objects' nodes are indented.
NODE_DEPTH = 3
# tandem's own limits.
MAX_BOUNCES = 1024
MAX_DIFFUSE_BOUNCES = 255
SHADER_TYPES = ("MATERIAL", "NODETREE", "IMAGE")


@dataclass
class Shot:
    """A scene for a final render."""

    fields: dict[str, Any]
    camera: Camera
    report: Report


def _reaches_past(camera: Camera, instances: Iterable[Instance]) -> bool:
    position = camera.to_world.translation
    for instance in instances:
        radius = instance.radius * instance.matrix.to_scale().length
        if camera.far and instance.parts and (instance.matrix.translation - position).length + radius > camera.far:
            return True
    return False


def _frames_per_second(scene: bpy.types.Scene) -> float:
    return float(scene.render.fps / scene.render.fps_base)


def _light_transport(scene: bpy.types.Scene) -> dict[str, Any]:
    """Cycles does not count the bounce of direct light."""
    settings = scene.tandem
    limits_diffuse = settings.diffuse_bounces < min(settings.max_bounces, MAX_DIFFUSE_BOUNCES)
    return {
        "bounces": min(settings.max_bounces + 1, MAX_BOUNCES),
        "diffuse_bounces": settings.diffuse_bounces + 1 if limits_diffuse else None,
        "volume_bounces": min(settings.volume_bounces + 1, settings.max_bounces + 1, MAX_BOUNCES),
    }


def _film(scene: bpy.types.Scene) -> dict[str, Any]:
    is_box = hasattr(scene, "cycles") and scene.cycles.pixel_filter_type == "BOX"
    return {"filter": Word("Box" if is_box else "BlackmanHarris"), "transparent": scene.render.film_transparent}


class Exporter:
    """Keeps the materials and the meshes that it has converted, for as long as the depsgraph leaves them alone."""

    def __init__(self, assets: Assets) -> None:
        self.assets = assets
        self.materials = MaterialCache()
        self.meshes = MeshCache()
        # The last export's instances, with the text of their nodes.
        self.nodes: dict[Hashable, tuple[Instance, Word]] = {}

    def apply_updates(self, depsgraph: bpy.types.Depsgraph) -> None:
        self.materials.forget(shaders_changed=any(map(depsgraph.id_type_updated, SHADER_TYPES)))
        if depsgraph.id_type_updated("IMAGE"):
            self.assets.images.clear()
        for update in depsgraph.updates:
            if isinstance(update.id, bpy.types.Object) and update.is_updated_geometry:
                self.meshes.by_owner.pop(update.id.original.name_full, None)
        present = {thing.name_full for thing in bpy.data.objects}
        self.meshes.by_owner = {name: files for name, files in self.meshes.by_owner.items() if name in present}

    def _fields(
        self, context: Context, instances: Instances, instants: list[tuple[float, Instances]]
    ) -> dict[str, Any]:
        """The caller fills in `camera` and `render`."""
        scene, view_layer = context.scene, context.depsgraph.view_layer_eval
        unsupported.warn_of_missing_libraries(context.report)
        unsupported.warn_of_bounce_limits(scene, context.report)
        previous, self.nodes = self.nodes, {}
        for key, instance in instances.items():
            old_instance, text = previous.get(key, (None, Word()))
            if instance != old_instance:
                track = [(time, others[key]) for time, others in instants if key in others and instance.has_motion_blur]
                text = Word(dumps(placement.node(instance, track), NODE_DEPTH))
            self.nodes[key] = instance, text
        nodes = [text for _, text in self.nodes.values()]
        world = worlds.convert(context, getattr(view_layer, "world_override", None) or scene.world)
        return {
            "version": 1,
            "camera": None,
            "render": None,
            "film": Variant(**_film(scene)),
            "sky": world.sky,
            "textures": context.textures,
            "materials": context.materials,
            "nodes": [Variant(name="Z up", rotation=(-90, 0, 0), children=[*nodes, *world.nodes])],
        }

    def viewport_scene(self, depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D | None) -> tuple[str, Report]:
        """The camera is sent separately."""
        context = Context(depsgraph, self.assets)
        instances = Collector(context, self.materials, self.meshes).collect(space)
        fields = self._fields(context, instances, [])
        fields["camera"] = Variant(position=(0, 0, 1), look_at=(0, 0, 0))
        fields["render"] = Variant(**_light_transport(context.scene))
        return dumps_scene(fields), context.report

    def _camera(self, context: Context, engine: bpy.types.RenderEngine, border: Border) -> Camera:
        thing = (engine.camera_override or context.scene.camera).original.evaluated_get(context.depsgraph)
        matrix = engine.camera_model_matrix(thing) if context.scene.render.use_multiview else thing.matrix_world
        return cameras.convert(
            context.depsgraph, thing, matrix.copy(), border, context.report.about("camera", thing.name)
        )

    def _sample_motion(
        self, context: Context, engine: bpy.types.RenderEngine, border: Border
    ) -> tuple[list[tuple[float, Instances]], list[tuple[float, Camera]]]:
        scene = context.scene
        frame, subframe = scene.frame_current, scene.frame_subframe
        shutter, fps = scene.render.motion_blur_shutter, _frames_per_second(scene)
        start = frame + subframe + shutter * SHUTTER_STARTS[scene.render.motion_blur_position]
        instants, views = [], []
        for step in MOTION_STEPS:
            time = start + step * shutter
            engine.frame_set(math.floor(time), time % 1)
            self.meshes.forget_deforming()
            # Materials keep the values that they have at the frame itself.
            scratch = Context(context.depsgraph, self.assets, engine.test_break)
            instants.append((step * shutter / fps, Collector(scratch, self.materials, self.meshes).collect()))
            views.append((step * shutter / fps, self._camera(scratch, engine, border)))
        engine.frame_set(frame, subframe)
        return instants, views

    def shot(
        self, engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph, size: tuple[int, int], border: Border
    ) -> Shot:
        context = Context(depsgraph, self.assets, engine.test_break)
        instances = Collector(context, self.materials, self.meshes).collect()
        camera = self._camera(context, engine, border)
        if not _reaches_past(camera, instances.values()):
            camera = replace(camera, far=None)
        render = context.scene.render
        is_blurred = (
            render.use_motion_blur and depsgraph.view_layer_eval.use_motion_blur and render.motion_blur_shutter > 0
        )
        instants, views = self._sample_motion(context, engine, border) if is_blurred else ([], [])
        fields = self._fields(context, instances, instants)

        is_moving = any(view.pose() != camera.pose() for _, view in views)
        keys = [Variant(time=time, **view.pose()) for time, view in views]
        fields["camera"] = camera.variant(animation=Variant(keys=keys) if is_moving else None)
        settings = context.scene.tandem
        samples = depsgraph.view_layer_eval.samples or settings.samples
        fields["render"] = Variant(
            size=size,
            spp=samples,
            **_light_transport(context.scene),
            noise=settings.noise_threshold or None,
            denoise=settings.use_denoising,
            outlier_rejection=settings.use_outlier_rejection,
            caustic_blur=settings.use_caustic_blur,
            shutter=instants[-1][0] if instants else None,
        )
        return Shot(fields, camera, context.report)
