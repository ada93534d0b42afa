"""Lists what the depsgraph has to render at one instant: each instance, with its meshes or its light."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
from mathutils import Matrix, Vector

from ..nodes.hashes import MASK, random_of_name
from ..report import Report, Warn
from ..ron import Variant
from . import lights, materials, mesh_data, meshes, volumes
from .context import Context
from .graphs import NODE_ATTRIBUTES, Source
from .materials import Material, Materials
from .meshes import Faces, MeshFile, Selection

MESH_TYPES = ("MESH", "CURVES", "POINTCLOUD")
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
        return Visibility(
            *(mine and theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


CAMERA_ONLY = Visibility(casts_shadows=False, in_reflections=False)


@dataclass(frozen=True)
class Part:
    """Faces of an object that the same rays see."""

    mesh: MeshFile
    # It replaces the mesh's own materials.
    material: str | None
    visibility: Visibility


@dataclass
class Shape:
    """What the instances of one object share."""

    parts: list[Part] = field(default_factory=list)
    attributes: dict[int, Source] = field(default_factory=dict)
    # The slots whose volumes are evaluated for each instance, each with its boundary.
    volumes: list[tuple[int, MeshFile]] = field(default_factory=list)
    radius: float = 0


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


# The file, unless no face was selected, and the warnings about it.
WrittenMesh = tuple[MeshFile | None, Report]


class MeshCache:
    """Remembers the files of each object's evaluated data, until its geometry changes."""

    def __init__(self) -> None:
        self.by_owner: dict[str, dict[Hashable, WrittenMesh]] = {}
        # The same for the current instant, so that objects which share data read it once.
        self.current: dict[Hashable, WrittenMesh] = {}
        self.reads = 0

    def files(self) -> set[str]:
        return {file.name for entries in self.by_owner.values() for file, _ in entries.values() if file}


def _visibility(things: list[bpy.types.Object], warn: Warn) -> Visibility:
    def is_visible(kind: str) -> bool:
        return all(getattr(thing, f"visible_{kind}") for thing in things)

    if not is_visible("diffuse"):
        warn("diffuse rays see it, whatever its ray visibility")
    if is_visible("glossy") != is_visible("transmission"):
        warn("its glossy ray visibility also applies to transmission")
    return Visibility(is_visible("camera"), is_visible("shadow"), is_visible("glossy"))


def _warn_of_unsupported(thing: bpy.types.Object, warn: Warn) -> None:
    linking = getattr(thing, "light_linking", None)
    if linking and (linking.receiver_collection or linking.blocker_collection):
        warn("light linking and shadow linking are not supported")
    for system in thing.particle_systems:
        if system.settings.type == "HAIR" and system.settings.render_type == "PATH":
            warn(f'the particle hair "{system.name}" is left out; convert it to curves')
    for modifier in thing.modifiers:
        if (
            modifier.type == "FLUID"
            and modifier.fluid_type == "DOMAIN"
            and modifier.domain_settings.domain_type == "GAS"
        ):
            warn("its smoke is not read; import the simulation's OpenVDB cache as a Volume object")
        if modifier.type == "SUBSURF" and getattr(modifier, "use_adaptive_subdivision", False):
            warn("its adaptive subdivision is not supported")


def _property(thing: bpy.types.Object, name: str) -> Any:
    for owner in (thing, thing.data):
        if owner is not None and (value := owner.get(name, getattr(owner, name, None))) is not None:
            return value
    return None


def _object_value(item: bpy.types.DepsgraphObjectInstance, source: Source) -> float | None:
    kind, name, index = source
    if kind == "random":
        return (item.random_id & MASK) / MASK if item.is_instance else random_of_name(item.object.name)
    value = _property(item.parent, name) if kind == "instancer" and item.is_instance else None
    value = _property(item.object, name) if value is None else value
    if isinstance(value, int | float):
        return float(value) if index < 3 else 1
    try:
        return float([*value, *(0, 0, 0, 1)[len(value) :]][index])
    except (TypeError, ValueError):
        return None


class Collector:
    def __init__(
        self, context: Context, materials: Materials, cache: MeshCache, space: bpy.types.SpaceView3D | None
    ) -> None:
        self.context = context
        self.materials = materials
        self.cache = cache
        self.space = space
        self.shapes: dict[Hashable, Shape] = {}
        # The arrays of the object that is being converted.
        self.data: mesh_data.MeshData | None = None
        camera = context.scene.camera
        self.camera_position = camera.matrix_world.translation.copy() if camera else None

    def _slots(self, thing: bpy.types.Object) -> list[bpy.types.Material | None]:
        slots = [slot.material for slot in thing.material_slots] or [None]
        override = self.context.depsgraph.view_layer_eval.material_override
        return [override] * len(slots) if override else slots

    def _write_mesh(self, thing: bpy.types.Object, selection: Selection) -> WrittenMesh:
        report = Report()
        if self.data is None:
            self.data = mesh_data.read(thing.data)
            self.cache.reads += 1
        if self.data:
            return meshes.write(self.context.assets, self.data, selection, report.add), report
        # Geometry nodes often leave only instances.
        if not thing.original.modifiers and not thing.is_instancer:
            report.add("it has no faces")
        return None, report

    def _mesh(self, thing: bpy.types.Object, selection: Selection) -> MeshFile | None:
        key = (thing.data.as_pointer(), selection)
        known = self.cache.by_owner.setdefault(thing.original.name_full, {})
        mesh, report = known.get(key) or self.cache.current.get(key) or self._write_mesh(thing, selection)
        known[key] = self.cache.current[key] = mesh, report
        for message in report.messages:
            self.context.report.about("object", thing.name)(message)
        return mesh

    def _is_around_camera(self, thing: bpy.types.Object, matrix: Matrix) -> bool:
        if self.camera_position is None:
            return False
        point = matrix.inverted_safe() @ self.camera_position
        return all(low < value < high for low, high, value in zip(*volumes.bounds(thing), point, strict=True))

    def _camera_material(self, things: list[bpy.types.Object], material: Material) -> str | None:
        """What the camera is to see in place of the material."""
        view_layer = self.context.depsgraph.view_layer
        if material.is_holdout or any(
            thing.is_holdout or thing.original.holdout_get(view_layer=view_layer) for thing in things
        ):
            return HOLDOUT
        if self.context.scene.render.film_transparent and any(thing.is_shadow_catcher for thing in things):
            return SHADOW_CATCHER
        return None

    def _shape(self, things: list[bpy.types.Object], matrix: Matrix) -> Shape:
        """`things` are the object, and the one that instances it."""
        thing = things[0]
        warn = self.context.report.about("object", thing.name)
        visibility = _visibility(things, warn)
        view_layer = self.context.depsgraph.view_layer
        if things[-1].original.indirect_only_get(view_layer=view_layer):
            visibility = replace(visibility, in_camera=False)
        light_group = self.context.light_group(thing) or self.context.light_group(things[-1])
        slots = self._slots(thing)
        shape = Shape(radius=max(Vector(corner).length for corner in thing.bound_box))
        self.data = None

        by_name: dict[str, Material] = {}
        groups: dict[tuple[Visibility, str | None], list[Faces]] = {}
        for slot, source in enumerate(slots):
            material = self.materials.get(self.context, source, thing.name)
            if material.has_volume and (boundary := self._mesh(thing, Selection((Faces(slot),), len(slots)))):
                shape.volumes.append((slot, boundary))
            if material.description is None:
                continue
            material = materials.in_light_group(material, light_group)
            by_name[material.name] = material
            rays = visibility & Visibility(material.in_camera, material.casts_shadows)
            faces = Faces(slot, material.name, tuple(material.inputs.uv_sets.items()), material.back_faces)
            groups.setdefault((rays, self._camera_material(things, material)), []).append(faces)
            for index, wanted in material.inputs.attributes.items():
                if shape.attributes.setdefault(index, wanted) != wanted:
                    warn(f"its materials read more than {NODE_ATTRIBUTES} numbers of the object, so some are wrong")

        for (rays, seen), selection in groups.items():
            is_around_camera = any(faces.back_faces == "if open" for faces in selection) and self._is_around_camera(
                thing, matrix
            )
            if mesh := self._mesh(thing, Selection(tuple(selection), len(slots), is_around_camera)):
                shape.parts += _parts(mesh, rays, seen)
        for part in shape.parts:
            for name in [part.material] if part.material else part.mesh.materials:
                material = STAND_INS.get(name) or by_name[name]
                assert material.description
                self.context.materials[name] = material.description
                self.context.textures |= material.textures
        return shape

    def _volume_object(self, thing: bpy.types.Object, matrix: Matrix) -> list[Part]:
        warn = self.context.report.about("object", thing.name)
        grids = thing.data.grids
        if not grids.load() or not len(grids):
            warn(f"its volume cannot be read: {grids.error_message or 'it has no grids'}")
            return []
        box = meshes.write(self.context.assets, mesh_data.box(*volumes.bounds(thing)), Selection((Faces(0),), 1), warn)
        assert box
        self.cache.by_owner[thing.original.name_full] = {"box": (box, Report())}
        return [
            Part(box, name, Visibility())
            for name in volumes.of_object(self.context, self._slots(thing)[0], thing, matrix)
        ]

    def _instance(self, item: bpy.types.DepsgraphObjectInstance) -> Instance | None:
        thing = item.object
        things = [thing, item.parent] if item.is_instance else [thing]
        instance = Instance(thing.name, item.matrix_world.copy())
        if thing.type == "LIGHT":
            _warn_of_unsupported(thing, self.context.report.about("light", thing.name))
            instance.light = lights.convert(self.context, thing, instance.matrix, self.context.light_group(thing))
            return instance if instance.light else None
        if thing.type == "VOLUME":
            instance.parts = self._volume_object(thing, instance.matrix)
        elif thing.type in MESH_TYPES:
            key = (thing.data.as_pointer(), *(each.original.as_pointer() for each in things))
            if key not in self.shapes:
                _warn_of_unsupported(thing.original, self.context.report.about("object", thing.name))
                self.shapes[key] = self._shape(things, instance.matrix)
            self._place(self.shapes[key], item, instance)
        elif thing.type in ("GPENCIL", "GREASEPENCIL"):
            self.context.report.about("object", thing.name)("Grease Pencil is drawn over the picture by Blender")
        return instance if instance.parts else None

    def _place(self, shape: Shape, item: bpy.types.DepsgraphObjectInstance, instance: Instance) -> None:
        instance.parts, instance.radius = shape.parts, shape.radius
        for slot, boundary in shape.volumes:
            names = volumes.of_object(self.context, self._slots(item.object)[slot], item.object, instance.matrix)
            instance.parts = instance.parts + [Part(boundary, name, Visibility()) for name in names]
        if shape.attributes:
            values = [0.0] * NODE_ATTRIBUTES
            for index, source in shape.attributes.items():
                value = _object_value(item, source)
                if value is None:
                    warn = self.context.report.about("object", instance.name)
                    warn(
                        f'"{source[1]}" is not one of its properties, and is 0; attributes of instances cannot be read'
                    )
                values[index] = value or 0.0
            instance.attributes = tuple(values)

    def collect(self) -> dict[Hashable, Instance]:
        """The keys identify an instance from one instant to the next."""
        self.cache.current = {}
        instances: dict[Hashable, Instance] = {}
        has_motion_blur = self.context.scene.render.use_motion_blur
        for item in self.context.depsgraph.object_instances:
            owner = item.parent if item.is_instance else item.object
            if not item.show_self or (self.space and not owner.visible_in_viewport_get(self.space)):
                continue
            if instance := self._instance(item):
                if has_motion_blur and hasattr(owner, "cycles"):
                    instance.has_motion_blur = owner.cycles.use_motion_blur
                identity = tuple(item.persistent_id) if item.is_instance else ()
                instances[owner.name_full, item.object.name_full, identity] = instance
        return instances


def _parts(mesh: MeshFile, rays: Visibility, seen: str | None) -> list[Part]:
    material = mesh.materials[0] if len(mesh.materials) == 1 else None
    if seen == SHADOW_CATCHER:
        return [Part(mesh, seen, rays)]
    if seen and rays.in_camera:
        # Where faces coincide the later node wins, so other rays see the real material.
        return [Part(mesh, seen, CAMERA_ONLY), Part(mesh, material, replace(rays, in_camera=False))]
    return [Part(mesh, material, rays)]
