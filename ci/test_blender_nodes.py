"""Each of Blender's nodes that computes a value, shown as emission, against Cycles."""

import itertools
import unittest

import bpy
import numpy as np

from blender_stage import FOLDER, Comparison, N, material, pattern, place, shape, start, warnings

UV = N("TexCoord", "UV")
OBJECT = N("TexCoord", "Object")
POINT = N("VectorMath", operation="MULTIPLY_ADD", _0=UV, _1=(3, 2, 0), _2=(-1.4, -0.9, 0.3))
U, V, X, Y = (N("SeparateXYZ", axis, Vector=source) for source in (UV, POINT) for axis in "XY")
COLOR = N("CombineColor", Red=U, Green=V, Blue=0.4)
OTHER_COLOR = N("CombineColor", Red=0.7, Green=U, Blue=V)


def options(kind, name):
    return [item.identifier for item in getattr(bpy.types, "ShaderNode" + kind).bl_rna.properties[name].enum_items]


def signed(value):
    """Brings values that may be negative into view."""
    return N("VectorMath", operation="MULTIPLY_ADD", _0=value, _1=(0.25,) * 3, _2=(0.5,) * 3)


def showing(value):
    """Cycles emits negative light, and near a pole any value is mostly noise."""
    least = N("VectorMath", operation="MAXIMUM", _0=value, _1=(0, 0, 0))
    return material(N("Emission", Color=N("VectorMath", operation="MINIMUM", _0=least, _1=(2, 2, 2))))


def fill_inputs(*values):
    def setup(node):
        for socket, value in zip([each for each in node.inputs if each.enabled], values, strict=False):
            node.id_data.links.new(value.build(node.id_data), socket)

    return setup


class Nodes(Comparison):
    def setUp(self):
        start(samples=16, bounces=0)

    def on_planes(self, cases, **limits):
        def plane(value, centre):
            shape("plane", showing(value), centre, size=1)

        self.assert_cells_like_cycles(cases, plane, **limits)
        self.assertEqual(warnings(), "")

    def test_math(self):
        third = N("Math", operation="ADD", _0=0.3, _1=0.1)
        self.on_planes(
            {
                name: signed(N("Math", operation=name, setup=fill_inputs(X, Y, third)))
                for name in options("Math", "operation")
            }
        )

    def test_vector_math(self):
        cases = {}
        for name in options("VectorMath", "operation"):
            cases[name] = signed(N("VectorMath", operation=name, setup=fill_inputs(POINT, OTHER_COLOR, U)))
        for kind in options("Mapping", "vector_type"):
            mapping = N("Mapping", vector_type=kind, Vector=POINT, Rotation=(0.3, 0.5, 0.9), Scale=(1, 2, 0.7))
            cases[f"mapping {kind}"] = signed(mapping)
        for kind, invert in itertools.product(options("VectorRotate", "rotation_type"), (False, True)):
            turn = N("VectorRotate", rotation_type=kind, invert=invert, setup=fill_inputs(POINT, COLOR, OTHER_COLOR, U))
            cases[f"rotate {kind} {invert}"] = signed(turn)
        self.on_planes(cases)

    def test_colors(self):
        def stops(interpolation, mode="RGB"):
            def setup(node):
                node.color_ramp.interpolation, node.color_ramp.color_mode = interpolation, mode
                node.color_ramp.elements.new(0.3).color = (1, 0.2, 0, 0.5)
                node.color_ramp.elements.new(0.7).color = (0, 0.4, 1, 1)

            return setup

        def bent(node):
            for index, curve in enumerate(node.mapping.curves):
                curve.points.new(0.4, 0.2 + 0.15 * index)
            node.mapping.update()

        cases = {
            name: N("Mix", data_type="RGBA", blend_type=name, _0=0.8, _1=COLOR, _2=OTHER_COLOR)
            for name in options("Mix", "blend_type")
        }
        for name in ("LINEAR", "CONSTANT", "EASE", "B_SPLINE"):
            cases[f"ramp {name}"] = N("ValToRGB", setup=stops(name), _0=U)
        for name in options("MapRange", "interpolation_type"):
            cases[f"range {name}"] = N("MapRange", interpolation_type=name, _0=X, _1=-1, _2=1.2, _3=0.1, _4=0.9)
        for mode in ("HSV", "HSL"):
            cases[f"combine {mode}"] = N("CombineColor", mode=mode, _0=U, _1=V, _2=0.6)
            for index in range(3):
                cases[f"separate {mode} {index}"] = N("SeparateColor", index, mode=mode, Color=COLOR)
        cases |= {
            "ramp alpha": N("ValToRGB", "Alpha", setup=stops("LINEAR", "HSV"), _0=U),
            "mix floats": N("Mix", data_type="FLOAT", _0=U, _1=V, _2=0.2),
            "mix vectors": N("Mix", data_type="VECTOR", factor_mode="NON_UNIFORM", _0=COLOR, _1=OTHER_COLOR, _2=UV),
            "hue": N("HueSaturation", Hue=U, Saturation=1.3, Value=0.8, Color=COLOR),
            "invert": N("Invert", _0=0.8, Color=COLOR),
            "gamma": N("Gamma", Color=COLOR, Gamma=2.2),
            "contrast": N("BrightContrast", Color=COLOR, _1=0.1, _2=0.6),
            "grey": N("RGBToBW", Color=COLOR),
            "clamp": N("Clamp", Value=X, Min=0.2, Max=0.7),
            "curves": N("RGBCurve", setup=bent, Color=COLOR),
            "float curve": N("FloatCurve", setup=bent, Value=U),
            "vector curves": signed(N("VectorCurve", setup=bent, Vector=POINT)),
            "blackbody": N("Blackbody", _0=N("MapRange", _0=U, _3=1000, _4=10000)),
            "wavelength": N("Wavelength", _0=N("MapRange", _0=U, _3=400, _4=700)),
        }
        self.on_planes(cases)

    def test_noise(self):
        cases = {}
        for dimensions in ("1D", "2D", "3D", "4D"):
            inputs = ({} if dimensions == "1D" else {"Vector": POINT}) | ({"W": X} if dimensions in "1D 4D" else {})
            for output in (0, 1):
                noise = N(
                    "TexNoise", output, noise_dimensions=dimensions, Scale=1.5, Detail=2.4, Distortion=0.5, **inputs
                )
                cases[f"{dimensions} {output}"] = noise
            cells = {name: N("VectorMath", operation="SNAP", _0=value, _1=(0.5,) * 3) for name, value in inputs.items()}
            cases[f"white {dimensions}"] = N("TexWhiteNoise", "Color", noise_dimensions=dimensions, **cells)
        for kind in options("TexNoise", "noise_type"):
            cases[kind] = signed(N("TexNoise", noise_type=kind, normalize=False, Vector=POINT, Scale=1.5, Detail=2.5))
        cases["generated"] = N("TexNoise")
        self.on_planes(cases)

    def test_voronoi(self):
        cases = {}
        for dimensions, feature in itertools.product(("1D", "2D", "3D", "4D"), options("TexVoronoi", "feature")):
            inputs = ({} if dimensions == "1D" else {"Vector": POINT}) | ({"W": X} if dimensions in "1D 4D" else {})
            for output in range(3 if "F" in feature else 1):
                # Only the colours of these cells are not Blender's.
                if (dimensions, output) == ("4D", 1) and bpy.app.version < (5, 0):
                    continue
                voronoi = N("TexVoronoi", output, voronoi_dimensions=dimensions, feature=feature, Scale=1.3, **inputs)
                cases[f"{dimensions} {feature} {output}"] = signed(voronoi) if output == 2 else voronoi
        for metric in options("TexVoronoi", "distance"):
            cases[metric] = N("TexVoronoi", distance=metric, Vector=POINT, Scale=1.3, Randomness=0.7)
        for feature in ("F1", "F2", "DISTANCE_TO_EDGE"):
            cases[f"fractal {feature}"] = N("TexVoronoi", feature=feature, normalize=True, Scale=2, Detail=1.5)
        self.on_planes(cases, block=4)

    def test_patterns(self):
        cases = {
            name: N("TexGradient", gradient_type=name, Vector=POINT) for name in options("TexGradient", "gradient_type")
        }
        for kind, profile in itertools.product(options("TexWave", "wave_type"), options("TexWave", "wave_profile")):
            wave = N(
                "TexWave", wave_type=kind, wave_profile=profile, Vector=POINT, Scale=0.3, Distortion=3, Phase_Offset=1
            )
            cases[f"{kind} {profile}"] = wave
        for depth in (0, 2, 5, 10):
            cases[f"magic {depth}"] = N("TexMagic", turbulence_depth=depth, Scale=1.5, Distortion=1.2)
        cases["checker"] = N("TexChecker", Vector=POINT, Scale=1.5, Color1=(1, 0.2, 0.1))
        cases["brick"] = N("TexBrick", Vector=POINT, Scale=0.6, Color1=(1, 0.2, 0.1), Mortar_Size=0.04)
        cases["squashed"] = N("TexBrick", squash=0.6, offset=0.3, offset_frequency=3, Scale=1.5, Bias=0.2)
        self.on_planes(cases, block=4)

    def test_images(self):
        color, data, floats = pattern(), pattern("data.png", is_data=True), pattern("floats.exr")
        color.alpha_mode = data.alpha_mode = "CHANNEL_PACKED"
        packed = pattern("packed.png")
        packed.pack()
        (FOLDER / "packed.png").unlink()
        generated = bpy.data.images.new("generated", 32, 32)
        generated.generated_type = "COLOR_GRID"
        for number in (1001, 1002):
            pattern(f"tile.{number}.png", width=32 * (number - 1000), height=32 * (number - 1000))
        tiled = bpy.data.images.load(str(FOLDER / "tile.1001.png"))
        tiled.source = "TILED"
        tiled.filepath = str(FOLDER / "tile.<UDIM>.png")
        tiled.reload()
        turned = N("Mapping", Vector=UV, Location=(0.2, 0.1, 0), Rotation=(0, 0, 0.5), Scale=(2, -1.5, 1))
        cases = {
            name: N("TexImage", image=color, extension=name, Vector=POINT) for name in options("TexImage", "extension")
        }
        cases |= {
            "plain": N("TexImage", image=color),
            "data": N("TexImage", image=data),
            "floats": N("TexImage", image=floats),
            "packed": N("TexImage", image=packed),
            "generated": N("TexImage", image=generated),
            "tiled": N(
                "TexImage", image=tiled, Vector=N("Mapping", Vector=UV, Location=(0.2, 0.2, 0), Scale=(0.6, 0.6, 1))
            ),
            "alpha": N("TexImage", "Alpha", image=color),
            "closest": N("TexImage", image=color, interpolation="Closest"),
            "turned": N("TexImage", image=color, Vector=turned),
            "panorama": N("TexEnvironment", image=floats, Vector=POINT),
            "mirror ball": N("TexEnvironment", image=floats, projection="MIRROR_BALL", Vector=POINT),
        }
        self.on_planes(cases)

    def test_geometry(self):
        image, other = pattern(), place(None, (1, 2, 0.5))
        image.alpha_mode = "CHANNEL_PACKED"
        other.rotation_euler = (0.3, 0.2, 1)
        height = N("TexNoise", Vector=OBJECT, Scale=3, Detail=0)
        normals = pattern("normals.png", is_data=True)
        cases = {
            name: signed(N("TexCoord", name))
            for name in ("Generated", "Normal", "UV", "Object", "Window", "Reflection")
        }
        outputs = ("Position", "Normal", "Tangent", "True Normal", "Incoming")
        cases |= {f"geometry {name}": signed(N("NewGeometry", name)) for name in outputs}
        cases |= {
            f"info {name}": signed(N("ObjectInfo", name)) for name in ("Location", "Color", "Object Index", "Random")
        }
        for projection in ("BOX", "SPHERE", "TUBE"):
            generated = N("TexCoord", "Generated")
            cases[projection] = N(
                "TexImage", image=image, projection=projection, projection_blend=0.3, Vector=generated
            )
        for space in ("TANGENT", "OBJECT", "WORLD"):
            cases[f"map {space}"] = signed(
                N("NormalMap", space=space, Strength=0.7, Color=N("TexImage", image=normals))
            )
        cases |= {
            "camera": signed(N("VectorMath", operation="FRACTION", _0=N("TexCoord", "Camera"))),
            "other object": signed(N("TexCoord", "Object", object=other)),
            "second uv": N("UVMap", uv_map="second"),
            "colors": N("VertexColor", layer_name="paint"),
            "faces": N("Attribute", attribute_name="faces"),
            "property": N("Attribute", attribute_type="OBJECT", attribute_name="shade"),
            "bump": signed(N("Bump", Height=height, Distance=0.2, Strength=0.8)),
            "fresnel": N("Fresnel", IOR=2),
            "facing": N("LayerWeight", "Facing", Blend=0.3),
            "layer": N("LayerWeight", "Fresnel", Blend=0.7),
            "radial": signed(N("Tangent", direction_type="RADIAL", axis="X")),
            "along u": signed(N("Tangent", direction_type="UV_MAP")),
            "transform": signed(N("VectorTransform", convert_from="OBJECT", convert_to="CAMERA", Vector=OBJECT)),
            "depth": N("Math", operation="SUBTRACT", _0=N("CameraData", "View Z Depth"), _1=4.3),
        }

        def ball(value, centre):
            thing = shape("uv_sphere", showing(value), centre, radius=0.6)
            thing.rotation_euler, thing.scale = (0.9, 0.3, 0.4), (0.8, 0.6, 0.7)
            thing.color, thing.pass_index, thing["shade"] = (0.9, 0.3, 0.1, 1), 2, [0.2, 0.5, 0.8]
            mesh = thing.data
            corners = np.array([mesh.vertices[loop.vertex_index].co for loop in mesh.loops]) + 0.6
            mesh.uv_layers.new(name="second").data.foreach_set("uv", corners[:, :2].ravel())
            paint = np.column_stack([corners, np.ones(len(corners))]) / 1.2
            mesh.color_attributes.new("paint", "BYTE_COLOR", "CORNER").data.foreach_set("color", paint.ravel())
            faces = np.linspace(0, 1, len(mesh.polygons))
            mesh.attributes.new("faces", "FLOAT", "FACE").data.foreach_set("value", faces)

        self.assert_cells_like_cycles(cases, ball, block=4)
        self.assertEqual(warnings(), "")

    def test_groups_reroutes_and_muted_nodes(self):
        group = bpy.data.node_groups.new("tint", "ShaderNodeTree")
        for name, side in [("In", "INPUT"), ("Tint", "INPUT"), ("Out", "OUTPUT")]:
            group.interface.new_socket(name, in_out=side, socket_type="NodeSocketColor")
        inputs, reroute, output = (group.nodes.new(f"Node{kind}") for kind in ("GroupInput", "Reroute", "GroupOutput"))
        product = N("VectorMath", operation="MULTIPLY").build(group)
        group.links.new(inputs.outputs[0], reroute.inputs[0])
        group.links.new(reroute.outputs[0], product.node.inputs[0])
        group.links.new(inputs.outputs[1], product.node.inputs[1])
        group.links.new(product, output.inputs[0])
        tinted = N("Group", node_tree=group, In=COLOR, Tint=(1, 0.5, 0.2))
        self.on_planes(
            {
                "group": tinted,
                "twice": N("Group", node_tree=group, In=tinted, Tint=OTHER_COLOR),
                "muted": N("Invert", mute=True, Color=COLOR),
                "muted and unlinked": N("Invert", mute=True),
            }
        )


if __name__ == "__main__":
    unittest.main()
