"""Divides an object into parts, since tandem has ray visibility for each node, and Blender for each material too."""

from dataclasses import astuple, dataclass, field, replace

import bpy
from mathutils import Matrix, Vector

from ..ron import Variant
from . import mesh_data
from .context import Context
from .graphs import Source
from .materials import Material, MaterialCache, in_light_group
from .mesh_cache import MeshCache
from .meshes import Faces, MeshFile, Selection

HOLDOUT = "tandem: holdout"
SHADOW_CATCHER = "tandem: shadow catcher"
STAND_INS = {
    HOLDOUT: Material(HOLDOUT, Variant("ShadowCatcher", color=(0, 0, 0))),
    SHADOW_CATCHER: Material(SHADOW_CATCHER, Variant("ShadowCatcher")),
}


@dataclass(frozen=True)
class Visibility:
    in_camera: bool = True
    casts_shadows: bool = True
    in_reflections: bool = True

    def __and__(self, other: "Visibility") -> "Visibility":
        return Visibility(*map(all, zip(astuple(self), astuple(other), strict=True)))


CAMERA_ONLY = Visibility(casts_shadows=False, in_reflections=False)


@dataclass(frozen=True)
class Part:
    """Faces of an object that the same rays see."""

    mesh: MeshFile
    # It replaces the mesh's own materials.
    material: str | None
    visibility: Visibility = Visibility()


@dataclass
class Shape:
    """What the instances of one object share."""

    # Of a sphere around the origin that holds it.
    radius: float
    parts: list[Part] = field(default_factory=list)
    attributes: dict[int, Source] = field(default_factory=dict)
    # A volume is evaluated for each instance. These are its material and its boundary.
    volumes: list[tuple[bpy.types.Material | None, MeshFile]] = field(default_factory=list)


def _parts(mesh: MeshFile, rays: Visibility, stand_in: str | None) -> list[Part]:
    material = mesh.materials[0] if len(mesh.materials) == 1 else None
    if stand_in == SHADOW_CATCHER:
        return [Part(mesh, stand_in, rays)]
    if stand_in and rays.in_camera:
        # Where faces coincide the later node wins, so other rays see the real material.
        return [Part(mesh, stand_in, CAMERA_ONLY), Part(mesh, material, replace(rays, in_camera=False))]
    return [Part(mesh, material, rays)]


class ShapeBuilder:
    def __init__(
        self, context: Context, materials: MaterialCache, meshes: MeshCache, item: bpy.types.DepsgraphObjectInstance
    ) -> None:
        self.context = context
        self.materials = materials
        self.meshes = meshes
        self.thing = item.object
        self.matrix: Matrix = item.matrix_world
        # The object that is in the view layer: an instance's instancer, or else the object itself.
        self.owner = item.parent if item.is_instance else item.object
        self.warn = context.report.about("object", self.thing.name)
        self.shape = Shape(max(Vector(corner).length for corner in self.thing.bound_box))
        slots = [slot.material for slot in self.thing.material_slots] or [None]
        override = context.depsgraph.view_layer_eval.material_override
        self.slots: list[bpy.types.Material | None] = [override or material for material in slots]

    def _visibility(self) -> Visibility:
        def is_visible(kind: str) -> bool:
            return all(getattr(each, f"visible_{kind}") for each in (self.thing, self.owner))

        if not is_visible("diffuse"):
            self.warn("diffuse rays see it, whatever its ray visibility")
        if is_visible("glossy") != is_visible("transmission"):
            self.warn("its glossy ray visibility also applies to transmission")
        is_indirect_only = self.owner.original.indirect_only_get(view_layer=self.context.depsgraph.view_layer)
        return Visibility(is_visible("camera") and not is_indirect_only, is_visible("shadow"), is_visible("glossy"))

    def _stand_in(self, material: Material) -> str | None:
        """What the camera is to see in place of the material."""
        is_in_holdout_collection = self.owner.original.holdout_get(view_layer=self.context.depsgraph.view_layer)
        if material.is_holdout or self.thing.is_holdout or self.owner.is_holdout or is_in_holdout_collection:
            return HOLDOUT
        if not (self.thing.is_shadow_catcher or self.owner.is_shadow_catcher):
            return None
        if self.context.scene.render.film_transparent:
            return SHADOW_CATCHER
        self.warn("it is a shadow catcher only on a transparent film")
        return None

    def _is_around_camera(self) -> bool:
        camera = self.context.scene.camera
        if camera is None:
            return False
        point = self.matrix.inverted_safe() @ camera.matrix_world.translation
        return all(low < value < high for low, high, value in zip(*mesh_data.bounds(self.thing), point, strict=True))

    def _add_volume(self, slot: int, visibility: Visibility) -> None:
        if not self.context.depsgraph.view_layer_eval.use_volumes:
            return
        if boundary := self.meshes.get(self.context, self.thing, Selection((Faces(slot),), len(self.slots))):
            self.shape.volumes.append((self.slots[slot], boundary))
            if visibility != Visibility():
                self.warn("all rays see its volume, whatever its ray visibility")

    def _use(self, material: Material) -> None:
        if material.description:
            self.context.materials[material.name] = material.description
            self.context.textures |= material.textures
        for message in material.report.messages:
            self.context.report.add(message, self.thing.name)
        for index, source in material.inputs.attributes.items():
            if self.shape.attributes.setdefault(index, source) != source:
                self.warn("its materials read too many different numbers of the object, so some are wrong")

    def _add_surfaces(self, materials: dict[int, Material], rays: Visibility, stand_in: str | None) -> None:
        """`materials` are by their slots."""
        faces = tuple(
            Faces(slot, material.name, tuple(material.inputs.uv_sets.items()), material.back_faces)
            for slot, material in materials.items()
        )
        is_around_camera = any(each.back_faces == "if open" for each in faces) and self._is_around_camera()
        mesh = self.meshes.get(self.context, self.thing, Selection(faces, len(self.slots), is_around_camera))
        by_name = STAND_INS | {material.name: material for material in materials.values()}
        for part in _parts(mesh, rays, stand_in) if mesh else []:
            self.shape.parts.append(part)
            for name in [part.material] if part.material else part.mesh.materials:
                self._use(by_name[name])

    def build(self) -> Shape:
        visibility = self._visibility()
        if self.thing.type == "VOLUME":
            grids = self.thing.data.grids
            if grids.load() and len(grids):
                self._add_volume(0, visibility)
            else:
                self.warn(f"its volume cannot be read: {grids.error_message or 'it has no grids'}")
            return self.shape

        light_group = self.context.light_group(self.thing) or self.context.light_group(self.owner)
        groups: dict[tuple[Visibility, str | None], dict[int, Material]] = {}
        for slot, source in enumerate(self.slots):
            material = self.materials.get(self.context, source, mesh_data.active_uv_name(self.thing.data))
            if material.has_volume:
                self._add_volume(slot, visibility)
            if material.description is None:
                self._use(material)
                continue
            rays = visibility & Visibility(material.in_camera, material.casts_shadows)
            groups.setdefault((rays, self._stand_in(material)), {})[slot] = in_light_group(material, light_group)
        view_layer = self.context.depsgraph.view_layer_eval
        if view_layer.use_strand if self.thing.type == "CURVES" else view_layer.use_solid:
            for (rays, stand_in), materials in groups.items():
                self._add_surfaces(materials, rays, stand_in)
        return self.shape
