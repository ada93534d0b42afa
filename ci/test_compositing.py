"""Blender reads the files for compositing. Run with a Python that has the PyPI package bpy."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import bpy
import numpy as np

from pictures import BINARY

WIDTH, HEIGHT = 96, 64
# Each object emits 1 in a channel of its own, so that channel of the picture is its coverage.
PRIMARIES = """Scene(camera: (position: (0, 0, 4), look_at: (0, 0, 0), aperture: 0.2, focus_distance: 3),
    materials: {"red": Emissive(radiance: (1, 0, 0), light_group: "red"), "blue": Emissive(radiance: (0, 0, 1)),
        "green": Emissive(radiance: (0, 1, 0), opacity: 0.5)},
    nodes: [(name: "ball", shape: Sphere(radius: 0.6), material: "red",
            animation: (keys: [(time: 0, position: (-1, 0, 0)), (time: 1, position: (0, 0, 0))])),
        (name: "Schleier für 日本", shape: Quad(size: (1, 1)), material: "green", position: (0, 0, 1),
            rotation: (90, 0, 0)),
        (name: "pair", children: [(shape: Sphere(radius: 0.4), material: "blue", position: (0.7, 0.3, -1)),
            (shape: Sphere(radius: 0.4), material: "blue", position: (1.2, -0.3, 0))])])"""
NAMES = {"CryptoObject": ["ball", "Schleier für 日本", "pair"], "CryptoMaterial": ["red", "green", "blue"]}


def pixels_of(path):
    image = bpy.data.images.load(str(path))
    image.colorspace_settings.name = "Non-Color"
    image.alpha_mode = "CHANNEL_PACKED"
    return np.array(image.pixels).reshape(HEIGHT, WIDTH, 4)


class Blender(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "a.ron").write_text(PRIMARIES, encoding="utf-8")
        bpy.ops.wm.read_factory_settings()
        self.tree = bpy.data.node_groups.new("Compositor", "CompositorNodeTree")
        self.tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        self.output = self.tree.nodes.new("NodeGroupOutput")

    def render(self, name, flags=""):
        common = f"--size {WIDTH}x{HEIGHT} --spp 32 --device cpu --shutter 0.5 --filter blackman-harris"
        command = [BINARY, "a.ron", "--screenshot", name, *common.split(), *flags.split()]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        return self.folder / name

    def composite(self, socket):
        """What Blender's compositor gives for a node's output."""
        self.tree.links.new(socket, self.output.inputs[0])
        scene = bpy.context.scene
        scene.compositing_node_group = self.tree
        scene.render.engine = "CYCLES"
        scene.render.compositor_device = "CPU"
        scene.render.resolution_x, scene.render.resolution_y = WIDTH, HEIGHT
        scene.render.image_settings.file_format = "OPEN_EXR"
        scene.render.image_settings.color_depth = "32"
        scene.render.filepath = str(self.folder / "composite.exr")
        bpy.ops.render.render(write_still=True)
        return pixels_of(scene.render.filepath)[..., :3]

    def test_the_cryptomatte_node_picks_objects_and_materials_by_name(self):
        coverages = pixels_of(self.render("plain.exr"))
        node = self.tree.nodes.new("CompositorNodeCryptomatteV2")
        node.source = "IMAGE"
        node.image = bpy.data.images.load(str(self.render("a.exr", "--bits 16 --layers crypto-object,crypto-material")))
        # Blender finds a file's layers when it first reads the pixels.
        self.composite(node.outputs["Matte"])
        for layer, names in NAMES.items():
            node.layer_name = layer
            for channel, name in enumerate(names):
                node.matte_id = name
                expected = coverages[..., channel]
                self.assertGreater(np.sum((expected > 0.05) & (expected < 0.95)), 100)
                matte = self.composite(node.outputs["Matte"])[..., 0]
                np.testing.assert_allclose(matte, expected, atol=1e-5, err_msg=f"{layer}: {name}")

    def test_the_image_node_has_a_socket_for_each_light_pass(self):
        picture = pixels_of(self.render("plain.exr"))[..., :3]
        node = self.tree.nodes.new("CompositorNodeImage")
        node.image = bpy.data.images.load(str(self.render("a.exr", "--bits 16 --layers emitted,direct,light-groups")))
        for name, mask in [("emitted", 1), ("direct", 0), ("light_red", [1, 0, 0]), ("light_default", [0, 1, 1])]:
            np.testing.assert_allclose(self.composite(node.outputs[name]), picture * mask, atol=5e-4, err_msg=name)

    def test_16_bit_files_hold_the_exact_srgb_curve(self):
        flags = "--transparent --tone srgb --exposure -6"
        linear = pixels_of(self.render("a.exr", flags))
        alpha = linear[..., 3:]
        straight = linear[..., :3] / np.maximum(alpha, 1e-3) / 64
        encoded = np.where(straight < 0.0031308, 12.92 * straight, 1.055 * straight ** (1 / 2.4) - 0.055)
        for name in ["a.png", "a.tif"]:
            found = pixels_of(self.render(name, f"{flags} --bits 16"))
            np.testing.assert_allclose(found, np.dstack([encoded, alpha]), atol=0.51 / 65535, err_msg=name)
