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

DEFAULT_NAME = "tandem: default"
# Follows a material's name, where a scene has several versions of it.
VARIANT_MARK = " | for "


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
    # Whether it would differ on a mesh with another active UV map.
    names_uv_maps: bool = False


def _plain_surface(material: bpy.types.Material | None) -> Surface:
    color = of(material.diffuse_color if material else 0.8)
    return Surface([Lobe(of(1), BLACK | {"color": color})])


def _is_invisible(surface: Surface) -> bool:
    return surface.alpha.equals(0) and surface.tint.equals(1)


def _appearance(surface: Surface) -> object:
    return surface.lobes, surface.alpha


class _Translation:
    def __init__(
        self, context: Context, source: bpy.types.Material, result: Material, active_uv: str, warn: Warn
    ) -> None:
        self.context = context
        self.source = source
        self.result = result
        self.active_uv = active_uv
        self.geometries: list[SurfaceGeometry] = []
        self.warn = warn

    def geometry(self, is_backfacing: bool | None) -> SurfaceGeometry:
        self.geometries.append(SurfaceGeometry(is_backfacing, self.active_uv))
        return self.geometries[-1]

    def output(self, ray: Ray = "camera", is_backfacing: bool | None = None) -> Node | None:
        geometry = self.geometry(is_backfacing)
        output = self.context.output_node(self.source, geometry, self.warn, ray)
        if output is None or not output.is_linked("Displacement"):
            return output
        if getattr(self.source, "displacement_method", "BUMP") != "BUMP":
            self.warn("its displacement is drawn as a bump map; a Displace modifier moves the surface")
        height = dot(output.input("Displacement"), geometry.normal)
        geometry = self.geometry(is_backfacing)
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
        if front is not back and (front.value or back.value):
            self.warn("both of its sides emit the same")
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
        if output and output.shading.light_path_outputs:
            surface, ray = self.apply_light_path(surface)
        if ray != "camera" or not surface.emission.equals(0):
            surface = self.apply_emission(surface, ray)
        result = self.result
        result.reads_other_objects = bool(output and output.shading.reads_other_objects)
        result.has_volume = bool(output and output.is_linked("Volume"))
        result.is_holdout = surface.is_holdout
        result.names_uv_maps = any(geometry.names_uv_maps for geometry in self.geometries)
        if _is_invisible(surface) or (output and result.has_volume and not output.is_linked("Surface")):
            return
        textures = Textures(result.name, self.warn)
        tangent_maps = list(dict.fromkeys(name for each in self.geometries for name in each.tangent_maps))
        textures.inputs.tangent_uv = ("uv", tangent_maps[0] if tangent_maps else "", 0)
        if len(tangent_maps) > 1:
            self.warn("all its tangents follow one UV map")
        result.description = principled.material(surface, textures)
        result.textures, result.inputs = textures.entries, textures.inputs
        if result.has_volume and principled.has_glass(surface):
            if interior := volumes.interior_of_glass(self.context, self.source, self.warn):
                result.description.fields |= interior
                result.has_volume = False


def _translate(context: Context, source: bpy.types.Material | None, name: str, active_uv: str) -> Material:
    result = Material(name)
    warn = result.report.about("material", name)
    if source and source.original.is_missing:
        warn("its library is missing")
    if source and uses_nodes(source):
        try:
            _Translation(context, source, result, active_uv, warn).run()
            return result
        except RecursionError:
            warn("its chain of nodes is too long, so it has its viewport colour")
    result.description = principled.material(_plain_surface(source), Textures(name, warn))
    return result


class MaterialCache:
    """Materials are kept from one export of the viewport to the next."""

    def __init__(self) -> None:
        # By name, and then by the active UV map that they were translated for.
        self.known: dict[str, dict[str, Material]] = {}

    def forget(self, shaders_changed: bool) -> None:
        for name, variants in list(self.known.items()):
            if shaders_changed or any(material.reads_other_objects for material in variants.values()):
                del self.known[name]

    def get(self, context: Context, source: bpy.types.Material | None, active_uv: str) -> Material:
        name = source.name_full if source else DEFAULT_NAME
        variants = self.known.setdefault(name, {})
        first = next(iter(variants.values()), None)
        if first and not first.names_uv_maps:
            return first
        if active_uv not in variants:
            variants[active_uv] = _translate(
                context, source, f"{name}{VARIANT_MARK}{active_uv}" if first else name, active_uv
            )
        return variants[active_uv]


def in_light_group(material: Material, light_group: str | None) -> Material:
    """In tandem a light group is a property of the material, and in Blender one of the object."""
    description = material.description
    if not light_group or not description or "emission" not in description.fields:
        return material
    description = Variant(description.kind, **description.fields, light_group=light_group)
    return replace(material, name=f"{material.name}{VARIANT_MARK}{light_group}", description=description)
