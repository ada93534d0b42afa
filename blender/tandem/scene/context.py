"""What all parts of an export share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import bpy

from ..assets import Assets, digest
from ..nodes.geometry import Geometry
from ..nodes.handlers import HANDLERS
from ..nodes.tree import Node, Ray, Shading, Tree, find_output
from ..report import Report, Warn
from ..ron import Variant


@dataclass
class Context:
    depsgraph: bpy.types.Depsgraph
    assets: Assets
    is_cancelled: Callable[[], bool] = lambda: False
    report: Report = field(default_factory=Report)
    # The scene file's maps.
    materials: dict[str, Variant] = field(default_factory=dict)
    textures: dict[str, Variant] = field(default_factory=dict)

    @property
    def scene(self) -> bpy.types.Scene:
        return self.depsgraph.scene_eval

    def output_node(self, owner: bpy.types.ID, geometry: Geometry, warn: Warn, ray: Ray = "camera") -> Node | None:
        """Starts an evaluation of a material's, a light's or a world's nodes."""
        output = find_output(owner.node_tree) if uses_nodes(owner) else None
        if output is None:
            return None
        shading = Shading(HANDLERS, geometry, self.assets, self.scene, warn, ray, getattr(owner, "pass_index", 0))
        return Tree(owner.node_tree, shading).node(output)

    def light_group(self, owner: bpy.types.ID) -> str | None:
        name = owner.lightgroup
        return light_group_name(name) if name and name in self.depsgraph.view_layer_eval.lightgroups else None


def uses_nodes(owner: bpy.types.ID) -> bool:
    """Since Blender 5, only a light can have its nodes turned off."""
    is_optional = bpy.app.version < (5, 0) or isinstance(owner, bpy.types.Light)
    return owner.node_tree is not None and (not is_optional or getattr(owner, "use_nodes", True))


def light_group_name(name: str) -> str:
    """tandem allows 40 ASCII letters, digits and underscores."""
    if re.fullmatch(r"[A-Za-z0-9_]{1,40}", name) and name != "default":
        return name
    return f"{re.sub(r'[^A-Za-z0-9_]', '_', name)[:30]}_{digest([name.encode()])[:8]}"
