"""Each kind of light, world, camera and geometry, against Cycles."""

import math
import unittest

import bpy
import numpy as np
from mathutils import Matrix

from blender_stage import (
    Comparison,
    N,
    camera,
    diffuse,
    light,
    material,
    pattern,
    place,
    render,
    shape,
    start,
    with_nodes,
    world,
)

RED, BLUE = (0.8, 0.15, 0.1), (0.1, 0.3, 0.8)
# Blender 4.2 overshoots beside the first and the last horizontal angle, so those are close together.
HORIZONTAL_ANGLES = range(0, 361, 15)
PROFILE = f"""IESNA:LM-63-2002
TILT=NONE
1 -1 2 10 {len(HORIZONTAL_ANGLES)} 1 2 0 0 0
1 1 40
0 10 20 30 40 50 60 70 80 90
{" ".join(map(str, HORIZONTAL_ANGLES))}
{"500 480 420 340 250 170 100 50 20 0 " * len(HORIZONTAL_ANGLES)}
"""


class Stage(Comparison):
    def setUp(self):
        self.scene = start()
        checks = N("TexChecker", Vector=N("TexCoord", "Object"), Scale=0.7, Color1=(0.7,) * 3, Color2=(0.3,) * 3)
        self.floor = shape("plane", diffuse(checks), (0, 0, -0.001), size=12)
        self.ball = shape(
            "uv_sphere", material(N("BsdfPrincipled", Base_Color=RED, Roughness=0.3)), (-1.2, 0, 0.7), radius=0.7
        )
        self.cube = shape("cube", diffuse(BLUE), (1.2, 0.5, 0.6), size=1.2)
        self.camera = camera((1, -6, 3), (0, 0, 0.5), lens=35)

    def daylight(self):
        world((0.3, 0.35, 0.4))
        light("SUN", (-1, -1, 2), energy=2, angle=0.1)


class Lights(Stage):
    def test_point(self):
        light("POINT", (0, -1, 2.5), energy=200, color=(1, 0.7, 0.5), shadow_soft_size=0)
        self.assert_like_cycles()

    def test_soft_point(self):
        light("POINT", (0, -1, 2), energy=200, shadow_soft_size=0.5, use_soft_falloff=False)
        self.assert_like_cycles()

    def test_soft_falloff(self):
        light("POINT", (-1, -1, 0.6), energy=60, shadow_soft_size=1, use_soft_falloff=True)
        light("SPOT", (1, -1.5, 1), energy=100, spot_size=2, shadow_soft_size=0.8, use_soft_falloff=True)
        self.assert_like_cycles()

    def test_spot(self):
        light("SPOT", (2, -2, 4), energy=900, spot_size=0.9, spot_blend=0.5, shadow_soft_size=0.1).scale = (2, 2, 2)
        self.assert_like_cycles()

    def test_sun(self):
        light("SUN", (1, 2, 2), energy=3, angle=0.3)
        self.assert_like_cycles()

    def test_rectangle(self):
        lamp = light("AREA", (-2, 1, 2), energy=100, shape="RECTANGLE", size=2, size_y=0.3)
        lamp.scale, lamp.visible_camera = (1.5, 1, 1), True
        self.assert_like_cycles()

    def test_disc_with_spread(self):
        light("AREA", (2, -2, 4), energy=60, shape="DISK", size=1.5, spread=1)
        self.assert_like_cycles()

    def test_light_nodes(self):
        lamp = light("POINT", (0, -1, 2.5), energy=100)
        with_nodes(lamp.data, "Light", Surface=N("Emission", Color=N("Blackbody", Temperature=2500), Strength=2))
        self.assert_like_cycles()

    def test_ies(self):
        text = bpy.data.texts.new("profile")
        text.write(PROFILE)
        lamp = light("POINT", (0.5, -1, 3), energy=5, shadow_soft_size=0.01)
        with_nodes(lamp.data, "Light", Surface=N("Emission", Strength=N("TexIES", ies=text)))
        self.assert_like_cycles()

    @unittest.skipIf(bpy.app.version < (4, 5), "older lights lack these settings")
    def test_exposure_temperature_and_no_normalizing(self):
        light(
            "AREA", (2, -2, 4), energy=10, size=2, exposure=1.5, use_temperature=True, temperature=3000, normalize=False
        )
        self.assert_like_cycles()

    def test_emitters_shine_from_both_sides(self):
        shape("plane", material(N("Emission", Strength=8)), (0, -1, 1.5), size=1, rotation=(0.3, 1.2, 0))
        self.assert_like_cycles(limit=0.04)

    def test_inside_an_emitter(self):
        shape("uv_sphere", material(N("Emission", Color=N("TexNoise", 1))), radius=20)
        self.assert_like_cycles()


class Worlds(Stage):
    def test_turned_image(self):
        turn = N("Mapping", Vector=N("TexCoord", "Generated"), Rotation=(0, 0, 1))
        world(N("TexEnvironment", image=pattern("sky.exr", 32), Vector=turn), 1.5)
        self.assert_like_cycles()

    def test_tilted_and_tinted_image(self):
        turn = N("Mapping", Vector=N("TexCoord", "Generated"), Rotation=(0.5, 0, 1))
        world(N("HueSaturation", Hue=0.3, Color=N("TexEnvironment", image=pattern("sky.exr", 32), Vector=turn)))
        self.assert_like_cycles()

    def test_other_background_for_the_camera(self):
        world(N("Mix", data_type="RGBA", _0=N("LightPath", "Is Camera Ray"), _1=(1, 0.8, 0.6), _2=N("TexNoise", 1)))
        self.assert_like_cycles()

    def test_sky_texture(self):
        world(N("TexSky", sun_elevation=0.5, sun_rotation=2), 0.05)
        self.assert_like_cycles()

    def test_single_scattering(self):
        world((0.5, 0.5, 0.5))
        light("SUN", (1, 0, 2), energy=3)
        shape("cube", material(Volume=N("VolumeScatter", Density=0.6)), (0, 0, 1.9), size=4)
        self.scene.cycles.volume_bounces = 0
        self.assert_like_cycles(limit=0.04)

    def test_a_limit_on_diffuse_bounces(self):
        light("POINT", (0, -1, 3), energy=100)
        shape("cube", material(N("BsdfPrincipled", Roughness=0.4)), (0, 0, 9.9), size=20)
        for limit in (0, 2):
            self.scene.cycles.diffuse_bounces = limit
            self.assert_like_cycles()

    def test_fog(self):
        world((0, 0, 0), Volume=N("VolumePrincipled", Density=0.08))
        light("SPOT", (2, 0, 4), energy=900, spot_size=0.9)
        self.assert_like_cycles(limit=0.05)


class Cameras(Stage):
    def setUp(self):
        super().setUp()
        self.daylight()

    def test_shift_and_sensor(self):
        self.scene.render.resolution_x, self.scene.render.resolution_y = 64, 96
        data = self.camera.data
        data.shift_x, data.shift_y, data.sensor_width = 0.15, -0.1, 50
        self.camera.rotation_euler.y, self.camera.scale = 0.2, (2, 2, 2)
        self.assert_like_cycles(block=2, limit=0.04)

    def test_orthographic(self):
        data = self.camera.data
        data.type, data.ortho_scale, data.shift_x = "ORTHO", 7, 0.1
        self.assert_like_cycles(block=2, limit=0.04)

    def test_panorama(self):
        self.camera.data.type, self.camera.data.panorama_type = "PANO", "EQUIRECTANGULAR"
        self.camera.location = (0, -2, 1)
        self.assert_like_cycles(block=2, limit=0.04)

    def test_depth_of_field(self):
        lens = self.camera.data.dof
        lens.use_dof, lens.aperture_fstop, lens.focus_object = True, 0.04, self.cube
        self.assert_like_cycles(block=2, limit=0.04)

    def test_clipping(self):
        self.camera.data.clip_start, self.camera.data.clip_end = 5.9, 8
        self.assert_like_cycles()

    def test_region(self):
        output = self.scene.render
        output.use_border, output.resolution_percentage = True, 150
        output.border_min_x, output.border_max_x, output.border_min_y, output.border_max_y = 0.33, 0.9, 0.21, 0.7
        self.assert_like_cycles(block=2, limit=0.04)

    def test_motion_blur(self):
        self.scene.render.use_motion_blur, self.scene.render.motion_blur_shutter = True, 1
        self.ball.shape_key_add()
        stretched = self.ball.shape_key_add()
        for point in stretched.data:
            point.co.z += 3 * max(point.co.z, 0) + 1
        for frame in (0, 2):
            self.cube.location.x, self.cube.rotation_euler.z, stretched.value = frame * 1.2, frame * 0.7, frame / 2
            self.camera.location.z = 3 + 0.2 * frame
            for owner, name in [(self.cube, "location"), (self.cube, "rotation_euler"), (self.camera, "location")]:
                owner.keyframe_insert(name, frame=frame)
            stretched.keyframe_insert("value", frame=frame)
        self.scene.frame_set(1)
        self.assert_like_cycles(block=4)
        self.assertEqual((self.scene.frame_current, self.scene.frame_subframe), (1, 0))


def geometry_nodes(thing, build):
    """`build` gets a function that adds a node, and the input geometry. It returns the output geometry."""
    tree = bpy.data.node_groups.new("nodes", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")

    def add(kind, **inputs):
        node = tree.nodes.new("GeometryNode" + kind)
        for name, value in inputs.items():
            socket = node.inputs[name.replace("_", " ")]
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, socket)
            else:
                socket.default_value = value
        return node.outputs[0]

    result = build(add, tree.nodes.new("NodeGroupInput").outputs[0])
    tree.links.new(result, tree.nodes.new("NodeGroupOutput").inputs[0])
    thing.modifiers.new("nodes", "NODES").node_group = tree


class Geometry(Stage):
    def setUp(self):
        super().setUp()
        self.daylight()

    def test_modifiers_at_their_render_level(self):
        smooth = self.cube.modifiers.new("smooth", "SUBSURF")
        smooth.levels, smooth.render_levels = 0, 3
        self.ball.modifiers.new("row", "ARRAY").show_viewport = False
        self.floor.modifiers.new("unused", "WIREFRAME").show_render = False
        shape("cube", diffuse(), (0, -2, 1)).hide_render = True
        self.assert_like_cycles(block=4)

    def test_text_curves_and_metaballs(self):
        text = place(bpy.data.curves.new("text", "FONT"), (-2, -2, 0.1), body="Ab", extrude=0.1, size=2)
        text.data.materials.append(diffuse(RED))
        bpy.ops.curve.primitive_bezier_circle_add(location=(1.5, -1.5, 0.3), radius=0.7)
        bpy.context.object.data.bevel_depth = 0.15
        bpy.ops.object.metaball_add(location=(0, 1, 1.5), radius=1)
        self.assert_like_cycles(block=4)

    def test_slots_mirrors_and_shears(self):
        self.cube.data.materials.append(material(N("BsdfDiffuse", Color=N("TexNoise", 1))))
        self.cube.data.materials.append(None)
        self.cube.data.materials.append(self.cube.data.materials[0])
        self.cube.data.polygons.foreach_set("material_index", [0, 1, 2, 3, 0, 3])
        twin = place(self.cube.data, (0, -2, 0.4))
        twin.scale = (-0.6, 0.5, 0.5)
        twin.material_slots[1].link = "OBJECT"
        twin.material_slots[1].material = diffuse(RED)
        self.cube.parent = place(None)
        self.cube.parent.scale, self.cube.rotation_euler = (1.6, 0.6, 1), (0.3, 0.2, 0.7)
        self.floor.scale.z = 0
        self.assert_like_cycles(block=4)

    def test_instances(self):
        random = material(
            N("BsdfDiffuse", Color=N("CombineColor", mode="HSV", _0=N("ObjectInfo", "Random"), _1=1, _2=0.8))
        )

        def scatter(add, geometry):
            stone = add("SetMaterial", Geometry=add("MeshIcoSphere", Radius=0.25), Material=random)
            return add("InstanceOnPoints", Points=geometry, Instance=stone)

        geometry_nodes(shape("grid", diffuse(), (0, -1.5, 0.3), size=3, x_subdivisions=4, y_subdivisions=2), scatter)
        collection = bpy.data.collections.new("pair")
        collection.objects.link(self.cube)
        collection.objects.link(light("POINT", (1, -1, 1), energy=20))
        holder = place(None, (-3, 2, 0))
        holder.instance_type, holder.instance_collection = "COLLECTION", collection
        self.assert_like_cycles(block=4)

    def test_hair_and_points(self):
        hair = bpy.data.hair_curves.new("hair")
        hair.add_curves([4] * 40)
        roots = np.random.default_rng(1).uniform((-2, -2, 0), (0, -1, 0), (40, 3))
        points = roots[:, None] + np.array([(0.05 * step * step, 0, 0.4 * step) for step in range(4)])
        hair.position_data.foreach_set("vector", points.ravel())
        hair.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", [0.02] * 160)
        hair.materials.append(diffuse((0.8, 0.6, 0.1)))
        place(hair)
        geometry_nodes(self.cube, lambda add, geometry: add("MeshToPoints", Mesh=geometry, Radius=0.2))
        self.assert_like_cycles()

    def test_volume_object(self):
        fog = material(Volume=N("VolumePrincipled", Density=3, Color=(0.7, 0.6, 0.3)))

        def fill(add, geometry):
            return add("SetMaterial", Geometry=add("MeshToVolume", Mesh=geometry), Material=fog)

        geometry_nodes(self.cube, fill)
        self.cube.matrix_world = Matrix.LocRotScale((1.2, 0, 1), Matrix.Rotation(0.5, 3, "X"), (1.5, 1.2, 1))
        self.assert_like_cycles()

    def test_ray_visibility(self):
        self.ball.visible_camera = self.cube.visible_shadow = False
        shape("plane", material(N("BsdfAnisotropic", Roughness=0)), (0, 2, 1.5), size=4, rotation=(math.pi / 2, 0, 0))
        unreflected = shape("cone", diffuse(RED), (0, 0.5, 1), radius1=0.4)
        unreflected.visible_glossy = unreflected.visible_transmission = False
        self.assert_like_cycles(limit=0.04)

    def test_window_of_one_face(self):
        for x, turn in [(-1.2, 1), (1.2, -1)]:
            pane = material(N("BsdfGlass", Roughness=0, IOR=1.2))
            shape("plane", pane, (x, -2, 1.5), size=2, rotation=(turn * math.pi / 2, 0, 0))
        self.assert_like_cycles(limit=0.05)

    def test_tangents_of_another_uv_map(self):
        mesh = self.floor.data
        mesh.uv_layers.new(name="turned").data.foreach_set("uv", [0, 1, 0, 0, 1, 0, 1, 1])
        tilted = N("NormalMap", uv_map="turned", Color=(0.2, 0.5, 0.9))
        mesh.materials[0] = material(N("BsdfDiffuse", Normal=tilted))
        mesh.materials[0].cycles.use_bump_map_correction = False
        light("SUN", (1, -3, 1), energy=2)
        self.assert_like_cycles(limit=0.05)

    def test_transparent_film_and_holdout(self):
        self.scene.render.film_transparent = self.cube.is_holdout = True
        shape("cone", material(N("Holdout")), (0, -1.5, 0.5), radius1=0.4, depth=1)
        self.assert_like_cycles()

    def test_a_transparent_film_shows_through_either_side_of_a_pane(self):
        self.scene.render.film_transparent = True
        for turn in (1, -1):
            pane = shape("plane", material(N("BsdfGlass", Roughness=0, IOR=1.3)), (0, 0, -1))
            pane.parent, pane.rotation_euler.x = self.camera, (1 - turn) * math.pi / 2
            self.assertAlmostEqual(render()[0, 48, 3], 0.02, delta=0.02)
            bpy.data.objects.remove(pane)

    def test_shadow_catcher(self):
        self.scene.render.film_transparent = self.floor.is_shadow_catcher = True
        self.assert_like_cycles(limit=0.25)


if __name__ == "__main__":
    unittest.main()
