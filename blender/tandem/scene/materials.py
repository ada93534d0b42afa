"""Translates each Blender material once, and finds out which rays are to see it."""

from dataclasses import dataclass, field, replace

import bpy

from ..nodes.bsdfs import BLACK
from ..nodes.expression import dot, of
from ..nodes.geometry import SurfaceGeometry
from ..nodes.normals import bumped
from ..nodes.surfaces import Lobe, Surface, surface_at
from ..nodes.tree import Node, Ray
from ..report import Report, Warn
from ..ron import Variant
from . import principled, volumes
from .context import Context, uses_nodes
from .graphs import Inputs, Textures
from .meshes import BackFaces

DEFAULT_NAME = "default"


@dataclass
class Material:
    name: str
    # `None` if rays pass straight through the surface.
    description: Variant | None = None
    textures: dict[str, Variant] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)
    report: Report = field(default_factory=Report)
    in_camera: bool = True
    casts_shadows: bool = True
    is_holdout: bool = False
    back_faces: BackFaces = "never"
    # Whether its volume needs nodes of its own.
    has_volume: bool = False
    reads_other_objects: bool = False


def _plain_surface(material: bpy.types.Material | None) -> Surface:
    color = of(material.diffuse_color if material else 0.8)
    return Surface([Lobe(of(1), BLACK | {"color": color})])


def _is_invisible(surface: Surface) -> bool:
    return surface.alpha.equals(0) and surface.tint.equals(1)


def _appearance(surface: Surface) -> object:
    return surface.lobes, surface.alpha


class _Translation:
    def __init__(self, context: Context, source: bpy.types.Material, result: Material, warn: Warn) -> None:
        self.context = context
        self.source = source
        self.result = result
        self.warn = warn

    def output(self, ray: Ray = "camera", is_backfacing: bool | None = None) -> Node | None:
        geometry = SurfaceGeometry(is_backfacing)
        output = self.context.output_node(self.source, geometry, self.warn, ray)
        if output is None or not output.is_linked("Displacement"):
            return output
        if getattr(self.source, "displacement_method", "BUMP") != "BUMP":
            self.warn("its displacement is drawn as a bump map; a Displace modifier moves the surface")
        height = dot(output.input("Displacement"), geometry.normal)
        geometry = SurfaceGeometry(is_backfacing)
        geometry.normal = bumped(geometry, geometry.normal, height)
        return self.context.output_node(self.source, geometry, self.warn, ray)

    def surface_for(self, ray: Ray, is_backfacing: bool | None = None) -> Surface:
        output = self.output(ray, is_backfacing)
        return surface_at(output, "Surface") if output else Surface()

    def apply_light_path(self, surface: Surface) -> tuple[Surface, Ray]:
        """Also returns the kind of ray whose emission counts."""
        bounced, shadow = self.surface_for("diffuse"), self.surface_for("shadow")
        if _is_invisible(surface):
            self.result.in_camera = False
            surface = bounced
        if shadow.alpha.equals(0) and not surface.alpha.equals(0):
            self.result.casts_shadows = False
            if not shadow.tint.equals(1):
                self.warn("it casts no shadow, in place of the tinted one that its Light Path node gives")
        if bounced.alpha.equals(0):
            return surface, "camera"
        if _appearance(bounced) != _appearance(surface) or bounced.emission is not surface.emission:
            self.warn("despite its Light Path node, all rays see the camera's shader with the emission of bounced rays")
        return surface, "diffuse"

    def apply_emission(self, surface: Surface, ray: Ray) -> Surface:
        """tandem's faces emit from the front, so an emitter gets back faces of its own."""
        front, back = (self.surface_for(ray, is_backfacing).emission for is_backfacing in (False, True))
        if back.equals(0):
            return replace(surface, emission=front)
        surface = replace(surface, emission=back if front.equals(0) else front)
        if principled.has_glass(surface):
            self.warn("glass emits only from its front faces")
        elif surface.alpha.equals(1):
            self.result.back_faces = "if open"
        else:
            self.result.back_faces = "always"
            if not principled.needs_thin_wall(surface):
                # A ray must not get the alpha test of both copies.
                return replace(surface, alpha=surface.alpha * (1 - SurfaceGeometry().is_backfacing))
        return surface

    def run(self) -> None:
        output = self.output()
        surface = surface_at(output, "Surface") if output else Surface()
        ray: Ray = "camera"
        if output and output.shading.reads_light_path:
            surface, ray = self.apply_light_path(surface)
        if ray != "camera" or not surface.emission.equals(0):
            surface = self.apply_emission(surface, ray)
        result = self.result
        result.reads_other_objects = bool(output and output.shading.reads_other_objects)
        result.has_volume = bool(output and output.is_linked("Volume"))
        result.is_holdout = surface.is_holdout
        if _is_invisible(surface) or (output and result.has_volume and not output.is_linked("Surface")):
            return
        textures = Textures(result.name, self.warn)
        result.description = principled.material(surface, textures)
        result.textures, result.inputs = textures.entries, textures.inputs
        if result.has_volume and principled.has_glass(surface):
            if interior := volumes.interior_of_glass(self.context, self.source, self.warn):
                result.description.fields |= interior
                result.has_volume = False


def _translate(context: Context, source: bpy.types.Material | None) -> Material:
    result = Material(source.name_full if source else DEFAULT_NAME)
    warn = result.report.about("material", result.name)
    if source and source.original.is_missing:
        warn("its library is missing")
    if source and uses_nodes(source):
        _Translation(context, source, result, warn).run()
    else:
        result.description = principled.material(_plain_surface(source), Textures(result.name, warn))
    return result


class Materials:
    """They are kept from one export of the viewport to the next."""

    def __init__(self) -> None:
        self.known: dict[str | None, Material] = {}

    def forget(self, shaders_changed: bool) -> None:
        kept = {} if shaders_changed else self.known
        self.known = {name: material for name, material in kept.items() if not material.reads_other_objects}

    def get(self, context: Context, source: bpy.types.Material | None, user: str) -> Material:
        key = source.name_full if source else None
        if key not in self.known:
            self.known[key] = _translate(context, source)
        for message in self.known[key].report.messages:
            context.report.add(message, user)
        return self.known[key]


def in_light_group(material: Material, light_group: str | None) -> Material:
    """In tandem a light group is a property of the material, and in Blender one of the object."""
    description = material.description
    if not light_group or not description or "emission" not in description.fields:
        return material
    description = Variant(description.kind, **description.fields, light_group=light_group)
    return replace(material, name=f"{material.name} in {light_group}", description=description)
