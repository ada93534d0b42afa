"""The nodes that read the geometry, the object, the camera or the ray."""

from mathutils import Matrix

from . import expression
from .expression import Expression, dot, normalize, of, vector
from .functions import apply_matrix, average, length
from .tree import Handler, Node

# What a Light Path node says for each kind of ray. Any other output is 0.
LIGHT_PATHS = {
    "camera": {"Is Camera Ray"},
    "diffuse": {"Is Diffuse Ray", "Is Reflection Ray", "Ray Depth", "Diffuse Depth"},
    "shadow": {"Is Shadow Ray", "Ray Depth"},
}


def _unsupported(node: Node, output: str, value: float) -> Expression:
    node.warn(f"its output {output} is not supported, and is {value}")
    return of(value)


def _camera_to_world(node: Node) -> Matrix:
    """As in Cycles, the camera looks along +Z."""
    node.shading.reads_other_objects = True
    camera = node.shading.scene.camera
    return camera.matrix_world.normalized() @ Matrix.Diagonal((1, 1, -1, 1)) if camera else Matrix()


def _in_camera_space(node: Node) -> Expression:
    return apply_matrix(
        _camera_to_world(node).inverted_safe(), node.geometry.position, is_point=not node.geometry.is_background
    )


def _in_window(node: Node) -> Expression:
    point = _in_camera_space(node)
    camera = node.shading.scene.camera
    if camera is None or camera.type != "CAMERA":
        return point
    top_right, _, bottom_left, _ = camera.data.view_frame(scene=node.shading.scene)
    if camera.data.type != "ORTHO":
        point = point / point.z * -top_right.z
    return (point - of(bottom_left)) / of(top_right - bottom_left) * (1, 1, 0)


def texture_coordinate(node: Node, output: str) -> Expression:
    geometry = node.geometry
    if node.data.from_instancer and output in ("Generated", "UV"):
        node.warn("From Instancer is not supported")
    match output:
        case "Generated":
            return geometry.generated
        case "UV":
            return geometry.uv()
        case "Object" if node.data.object:
            node.shading.reads_other_objects = True
            return apply_matrix(node.data.object.matrix_world.inverted_safe(), geometry.position, is_point=True)
        case "Object":
            return geometry.object_position
        case "Normal":
            return normalize(geometry.to_object(geometry.normal, is_normal=True))
        case "Camera":
            return _in_camera_space(node)
        case "Window":
            return _in_window(node)
    return geometry.normal * (2 * dot(geometry.normal, geometry.incoming)) - geometry.incoming


def geometry_node(node: Node, output: str) -> Expression:
    geometry = node.geometry
    if output == "Tangent":
        return geometry.radial_tangent("Z")
    values = {
        "Position": geometry.position,
        "Normal": geometry.normal,
        "True Normal": geometry.true_normal,
        "Incoming": geometry.incoming,
        "Backfacing": geometry.is_backfacing,
    }
    return values[output] if output in values else _unsupported(node, output, 0.5)


def _object_color(node: Node, kind: str, name: str = "") -> tuple[Expression, Expression]:
    red, green, blue, alpha = (node.geometry.object_value(kind, name, index) for index in range(4))
    return vector(red, green, blue), alpha


def _attribute_output(output: str, color: Expression, alpha: Expression) -> Expression:
    return alpha if output == "Alpha" else average(color) if output == "Fac" else color


def attribute(node: Node, output: str) -> Expression:
    kind, name = node.data.attribute_type, node.data.attribute_name
    if kind == "GEOMETRY":
        return _attribute_output(output, *node.geometry.attribute(name)) if name else of(0)
    if kind == "VIEW_LAYER":
        return _unsupported(node, f"{output} for a view layer", 0)
    return _attribute_output(output, *_object_color(node, kind.lower(), name))


def object_info(node: Node, output: str) -> Expression:
    match output:
        case "Location":
            return node.geometry.origin
        case "Color" | "Alpha":
            return _attribute_output(output, *_object_color(node, "object", "color"))
        case "Object Index":
            return node.geometry.object_value("object", "pass_index")
        case "Material Index":
            return of(node.shading.material_index)
    return node.geometry.object_value("random")


def camera_data(node: Node, output: str) -> Expression:
    point = _in_camera_space(node)
    return {"View Vector": normalize(point), "View Z Depth": point.z, "View Distance": length(point)}[output]


def vector_transform(node: Node, output: str) -> Expression:
    geometry = node.geometry
    value = node.input("Vector")
    source, target = node.data.convert_from, node.data.convert_to
    is_point, is_normal = node.data.vector_type == "POINT", node.data.vector_type == "NORMAL"
    origin = geometry.origin if is_point else of(0)
    if source == target:
        return value
    if source == "OBJECT":
        value = geometry.to_world(value, is_normal) + origin
    elif source == "CAMERA":
        value = apply_matrix(_camera_to_world(node), value, is_point)
    if target == "OBJECT":
        value = geometry.to_object(value - origin, is_normal)
    elif target == "CAMERA":
        value = apply_matrix(_camera_to_world(node).inverted_safe(), value, is_point)
    return normalize(value) if is_normal else value


def light_path(node: Node, output: str) -> Expression:
    if output == "Ray Length":
        return expression.node("Distance", is_vector=False)
    node.shading.light_path_outputs.add(output)
    if not any(output in outputs for outputs in LIGHT_PATHS.values()):
        return _unsupported(node, output, 0)
    return of(output in LIGHT_PATHS[node.shading.ray])


def light_falloff(node: Node, output: str) -> Expression:
    if output != "Quadratic" or not node.input("Smooth").equals(0):
        node.warn("light always falls off with the square of the distance")
    return node.input("Strength")


def ambient_occlusion(node: Node, output: str) -> Expression:
    node.warn("Ambient Occlusion is not supported, so nothing is occluded")
    return node.input("Color") if output == "Color" else of(1)


HANDLERS: dict[str, Handler] = {
    "Value": lambda node, output: of(node.data.outputs[0].default_value),
    "RGB": lambda node, output: of(node.data.outputs[0].default_value),
    "TexCoord": texture_coordinate,
    "UVMap": lambda node, output: node.geometry.uv(node.data.uv_map),
    "NewGeometry": geometry_node,
    "Attribute": attribute,
    "VertexColor": lambda node, output: _attribute_output(output, *node.geometry.attribute(node.data.layer_name)),
    "VolumeInfo": lambda node, output: node.geometry.attribute(output.lower())[0],
    "ObjectInfo": object_info,
    "CameraData": camera_data,
    "VectorTransform": vector_transform,
    "LightPath": light_path,
    "LightFalloff": light_falloff,
    "AmbientOcclusion": ambient_occlusion,
}
