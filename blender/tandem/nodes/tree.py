"""Follows the links of a node tree, through groups, reroutes and muted nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import bpy

from .expression import Expression, Operand, of
from .functions import average, luminance, truncate
from .geometry import Geometry

if TYPE_CHECKING:
    from ..assets import Assets

Ray = Literal["camera", "diffuse", "shadow"]
# Gives the value of a node's output, by that output's identifier.
Handler = Callable[["Node", str], Expression]


@dataclass
class Shading:
    """One evaluation of a material's, a light's or a world's nodes."""

    handlers: Mapping[str, Handler]
    geometry: Geometry
    assets: Assets
    scene: bpy.types.Scene
    warn: Callable[[str], None]
    # What a Light Path node is to say.
    ray: Ray = "camera"
    material_index: int = 0
    # If set, every Sky Texture gives this.
    sky_override: Expression | None = None

    # What the evaluation has found.
    light_path_outputs: set[str] = field(default_factory=set)
    reads_other_objects: bool = False
    sky_textures: list[bpy.types.Node] = field(default_factory=list)
    # The direction that each lookup in an equirectangular image was made with.
    environment_directions: dict[Expression, Expression] = field(default_factory=dict)


def find_output(tree: bpy.types.NodeTree | None) -> bpy.types.Node | None:
    return tree.get_output_node("CYCLES") if tree else None


class Tree:
    """A node tree in one evaluation. For a group, `caller` is the node that uses it."""

    def __init__(self, tree: bpy.types.NodeTree, shading: Shading, caller: Node | None = None) -> None:
        self.shading = shading
        self.caller = caller
        links = (link for link in tree.links if link.is_valid and not link.is_muted and link.from_socket.enabled)
        self.links = {link.to_socket.as_pointer(): link.from_socket for link in links}
        self.nodes: dict[str, Node] = {}

    def node(self, node: bpy.types.Node) -> Node:
        if node.name not in self.nodes:
            self.nodes[node.name] = Node(node, self)
        return self.nodes[node.name]


class Node:
    def __init__(self, node: bpy.types.Node, tree: Tree) -> None:
        self.data = node
        self.tree = tree
        self.shading = tree.shading
        self.geometry = tree.shading.geometry
        self.kind: str = node.bl_idname.removeprefix("ShaderNode")
        self.sockets = {socket.identifier: socket for socket in node.inputs}
        self.values: dict[str, Expression] = {}
        self.group: Tree | None = None

    def warn(self, message: str) -> None:
        self.shading.warn(f'node "{self.data.name}": {message}')

    def _inner_input(self, output: bpy.types.NodeSocket) -> tuple[Node | None, str] | None:
        """If the node only passes a value on to this output, the node and the input that it comes from."""
        if self.data.mute:
            inputs = (link.from_socket for link in self.data.internal_links if link.to_socket == output)
            return next(((self, socket.identifier) for socket in inputs), (None, ""))
        if self.kind == "NodeReroute":
            return self, self.data.inputs[0].identifier
        if self.kind == "NodeGroupInput":
            return self.tree.caller, output.identifier
        if not hasattr(self.data, "node_tree"):
            return None
        inner_nodes = self.data.node_tree.nodes if self.data.node_tree else []
        outputs = [inner for inner in inner_nodes if inner.type == "GROUP_OUTPUT" and inner.is_active_output]
        if not outputs:
            self.warn("the group is missing, or has no output")
            return None, ""
        self.group = self.group or Tree(self.data.node_tree, self.shading, self)
        return self.group.node(outputs[0]), output.identifier

    def source(self, name: str) -> tuple[Node, bpy.types.NodeSocket] | None:
        """The node and the output that compute an input. `None` if it has only a socket's own value."""
        socket = self.sockets.get(name)
        output = self.tree.links.get(socket.as_pointer()) if socket else None
        if output is None:
            return None
        node = self.tree.node(output.node)
        inner = node._inner_input(output)
        if inner is None:
            return node, output
        return inner[0].source(inner[1]) if inner[0] else None

    def _linked_value(self, socket: bpy.types.NodeSocket) -> Expression | None:
        output = self.tree.links.get(socket.as_pointer())
        if output is None:
            return None
        node = self.tree.node(output.node)
        inner = node._inner_input(output)
        if inner is None:
            value = node._evaluate(output)
        else:
            owner, name = inner
            # What a muted node or a reroute does not pass on counts as not linked.
            if owner is None or name not in owner.sockets or (owner is node and not owner.is_linked(name)):
                return None
            value = owner.input(name)
        return None if value is None else _convert(value, output.type, socket.type)

    def _evaluate(self, output: bpy.types.NodeSocket) -> Expression | None:
        handler = self.shading.handlers.get(self.kind)
        if handler is None:
            self.warn(f"{self.data.bl_label} is not supported, so what it is linked to keeps its own value")
            return None
        if output.identifier not in self.values:
            self.values[output.identifier] = handler(self, output.identifier)
        return self.values[output.identifier]

    def is_linked(self, name: str) -> bool:
        return name in self.sockets and self.sockets[name].as_pointer() in self.tree.links

    def input(self, name: str, default: Operand = 0) -> Expression:
        """`default` is for a socket that this version of Blender lacks, or that has no value."""
        socket = self.sockets.get(name)
        if socket is None:
            return of(default)
        value = self._linked_value(socket)
        return of(_own_value(socket, default)) if value is None else value

    def implicit(self, name: str, default: Expression) -> Expression:
        """An input, such as a normal, that has no value of its own while nothing computes it."""
        value = self.input(name) if self.is_linked(name) else None
        return default if value is None or (value.equals(0) and self.source(name) is None) else value

    def inputs(self, *names: str) -> list[Expression]:
        return [self.input(name) for name in names]

    def constant(self, name: str, default: float = 0) -> tuple[float, float, float]:
        """An input that cannot vary over a surface."""
        value = self.input(name, default).value
        if value is None:
            self.warn(f"its {name} cannot vary, so it keeps the socket's own value")
            value = of(_own_value(self.sockets[name], default)).value
        assert value is not None
        return value


def _own_value(socket: bpy.types.NodeSocket, default: Operand) -> Any:
    value = getattr(socket, "default_value", None)
    return default if value is None or isinstance(value, str) else value


def _convert(value: Expression, source_type: str, target_type: str) -> Expression:
    if target_type not in ("VALUE", "INT", "BOOLEAN"):
        return value
    number = luminance(value) if source_type == "RGBA" else average(value)
    return truncate(number) if target_type == "INT" else number
