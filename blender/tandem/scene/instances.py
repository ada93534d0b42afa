"""Lists what the depsgraph has to render at one instant: each instance, with its meshes or its light."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import bpy
from mathutils import Matrix

from ..ron import Variant
from . import lights, object_values, unsupported, volumes
from .context import Context
from .materials import MaterialCache
from .mesh_cache import MeshCache
from .shapes import Part, Shape, ShapeBuilder

# Text, curves and metaballs come as instances of meshes.
SHAPE_TYPES = ("MESH", "CURVES", "POINTCLOUD", "VOLUME")
MIN_SCALE = 1e-9


@dataclass
class Instance:
    name: str
    matrix: Matrix
    parts: list[Part] = field(default_factory=list)
    attributes: tuple[float, ...] | None = None
    light: Variant | None = None
    # Of a sphere around the origin that holds it, before the matrix.
    radius: float = 0
    has_motion_blur: bool = True


# The keys identify an instance from one instant to the next.
Instances = dict[Hashable, Instance]


def _has_size(matrix: Matrix) -> bool:
    return math.isfinite(matrix.determinant() + matrix.translation.length) and matrix.to_scale().length > MIN_SCALE


class Collector:
    def __init__(self, context: Context, materials: MaterialCache, meshes: MeshCache) -> None:
        self.context = context
        self.materials = materials
        self.meshes = meshes
        self.shapes: dict[Hashable, Shape] = {}

    def _shape(self, item: bpy.types.DepsgraphObjectInstance, owner: bpy.types.Object) -> Shape:
        thing = item.object
        key = (thing.data.as_pointer(), thing.original.as_pointer(), owner.as_pointer())
        if key not in self.shapes:
            unsupported.warn_of_object(thing.original, self.context.report.about("object", thing.name))
            self.shapes[key] = ShapeBuilder(self.context, self.materials, self.meshes, item).build()
        return self.shapes[key]

    def _instance(self, item: bpy.types.DepsgraphObjectInstance, owner: bpy.types.Object) -> Instance | None:
        thing, context = item.object, self.context
        instance = Instance(thing.name, item.matrix_world.copy())
        if not _has_size(instance.matrix):
            return None
        if thing.type == "LIGHT":
            unsupported.warn_of_object(thing, context.report.about("light", thing.name))
            instance.light = lights.convert(context, thing, instance.matrix, context.light_group(thing))
        elif thing.type in SHAPE_TYPES:
            shape = self._shape(item, owner)
            instance.parts, instance.radius = list(shape.parts), shape.radius
            for material, boundary in shape.volumes:
                instance.parts += [
                    Part(boundary, name) for name in volumes.of_object(context, material, thing, instance.matrix)
                ]
            if shape.attributes:
                warn = context.report.about("object", thing.name)
                instance.attributes = object_values.attributes(item, shape.attributes, warn)
        elif thing.type in ("GPENCIL", "GREASEPENCIL"):
            context.report.about("object", thing.name)("Grease Pencil is drawn over the picture by Blender")
        return instance if instance.parts or instance.light else None

    def collect(self, space: bpy.types.SpaceView3D | None = None) -> Instances:
        self.meshes.start_instant()
        instances: Instances = {}
        has_motion_blur = self.context.scene.render.use_motion_blur
        for item in self.context.depsgraph.object_instances:
            if self.context.is_cancelled():
                break
            owner = item.parent if item.is_instance else item.object
            if not item.show_self or (space and not owner.visible_in_viewport_get(space)):
                continue
            if instance := self._instance(item, owner):
                if has_motion_blur and hasattr(owner, "cycles"):
                    instance.has_motion_blur = owner.cycles.use_motion_blur
                identity = tuple(item.persistent_id) if item.is_instance else ()
                instances[owner.name_full, item.object.name_full, identity] = instance
        return instances
