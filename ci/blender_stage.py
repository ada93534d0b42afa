"""Builds Blender scenes for the add-on's tests, and renders them with tandem and Cycles. It needs the `bpy` module.

With `KEEP=FOLDER`, each comparison leaves a picture there: tandem on the left, and Cycles on the right. `DEVICE`
chooses tandem's.
"""

import contextlib
import os
import sys
import tempfile
import unittest
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from pictures import BINARY, ROOT

os.environ["TANDEM_BINARY"] = str(BINARY)
sys.path.append(str(ROOT / "blender"))
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


class N:
    """A shader node to be made. Capitalised keywords set inputs, `_0` the first input, and others set properties."""

    def __init__(self, kind, output=0, setup=None, **settings):
        self.kind, self.output, self.setup, self.settings = kind, output, setup, settings

    def build(self, tree):
        node = tree.nodes.new("ShaderNode" + self.kind)
        for name, value in self.settings.items():
            if name[0].islower():
                setattr(node, name, value)
        if self.setup:
            self.setup(node)
        for name, value in self.settings.items():
            if not name[0].islower():
                feed(tree, find_socket(node.inputs, int(name[1:]) if name[0] == "_" else name.replace("_", " ")), value)
        return find_socket(node.outputs, self.output)


def find_socket(sockets, key):
    enabled = [socket for socket in sockets if socket.enabled]
    return (
        enabled[key] if isinstance(key, int) else next(each for each in enabled if key in (each.name, each.identifier))
    )


def feed(tree, socket, value):
    if isinstance(value, N):
        tree.links.new(value.build(tree), socket)
    else:
        socket.default_value = (*value, 1)[:4] if socket.type == "RGBA" else value


def with_nodes(owner, output_kind, **outputs):
    if bpy.app.version < (5, 0) or isinstance(owner, bpy.types.Light):
        owner.use_nodes = True
    owner.node_tree.nodes.clear()
    output = owner.node_tree.nodes.new("ShaderNodeOutput" + output_kind)
    for name, value in outputs.items():
        feed(owner.node_tree, output.inputs[name], value)
    return owner


def material(surface=None, **outputs):
    outputs |= {"Surface": surface} if surface else {}
    return with_nodes(bpy.data.materials.new("material"), "Material", **outputs)


def diffuse(color=(0.6, 0.6, 0.6)):
    return material(N("BsdfDiffuse", Color=color))


def world(color, strength=1, **outputs):
    surface = N("Background", Color=color, Strength=strength)
    bpy.context.scene.world = with_nodes(bpy.data.worlds.new("world"), "World", Surface=surface, **outputs)


def place(data, location=(0, 0, 0), target=None, **settings):
    for name, value in settings.items():
        setattr(data, name, value)
    thing = bpy.data.objects.new(data.name if data else "empty", data)
    bpy.context.scene.collection.objects.link(thing)
    thing.location = location
    if target:
        thing.rotation_euler = (Vector(target) - Vector(location)).to_track_quat("-Z", "Y").to_euler()
    return thing


def light(kind, location, target=(0, 0, 0), **settings):
    return place(bpy.data.lights.new(kind, kind), location, target, **settings)


def camera(location, target=(0, 0, 0), **settings):
    bpy.context.scene.camera = place(bpy.data.cameras.new("camera"), location, target, **settings)
    return bpy.context.scene.camera


def shape(kind, made_of, location=(0, 0, 0), **options):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(location=location, **options)
    thing = bpy.context.object
    thing.data.materials.append(made_of)
    if kind in ("uv_sphere", "monkey", "torus"):
        thing.data.shade_smooth()
    return thing


def pattern(name="pattern.png", width=64, height=64, is_data=False):
    """An image file whose colours and alpha vary, with no symmetry."""
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    pixels = np.dstack(
        [x * x, 0.5 + 0.5 * np.sin(7 * y + 6 * np.pi * x), np.maximum(y, 0.6), 0.55 + 0.45 * np.cos(9 * x)]
    )
    is_float = name.endswith(".exr")
    if is_float:
        pixels[..., 3] = 1
    image = bpy.data.images.new(name, width, height, alpha=True, float_buffer=is_float)
    image.pixels.foreach_set(pixels.astype(np.float32).ravel())
    image.filepath_raw, image.file_format = str(FOLDER / name), "OPEN_EXR" if is_float else "PNG"
    image.save()
    bpy.data.images.remove(image)
    image = bpy.data.images.load(str(FOLDER / name))
    if is_float:
        image.colorspace_settings.name = "Linear Rec.709"
    if is_data:
        image.colorspace_settings.name = "Non-Color"
    return image


def start(size=(96, 64), samples=32, bounces=4):
    """An empty scene, with Cycles' biases off."""
    import addon_utils

    with quiet():
        bpy.ops.wm.read_factory_settings(use_empty=True)
    addon_utils.enable("tandem", default_set=True)
    scene = bpy.context.scene
    scene.render.engine = "TANDEM"
    scene.render.resolution_x, scene.render.resolution_y = size
    scene.render.image_settings.file_format = "OPEN_EXR"
    cycles = scene.cycles
    cycles.samples, cycles.use_denoising, cycles.use_adaptive_sampling = samples, False, False
    cycles.sample_clamp_indirect = cycles.blur_glossy = 0
    cycles.pixel_filter_type = "BOX"
    for kind in ("max", "diffuse", "glossy", "transmission", "volume"):
        setattr(cycles, f"{kind}_bounces", bounces)
    scene.tandem.device = os.environ.get("DEVICE", "cpu")
    return scene


@contextlib.contextmanager
def quiet():
    sys.stdout.flush()
    saved = os.dup(1)
    with open(os.devnull, "w") as null:
        os.dup2(null.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def read(path):
    """RGBA, from the top."""
    image = bpy.data.images.load(str(path))
    width, height = image.size
    pixels = np.array(image.pixels[:], np.float32).reshape(height, width, 4)[::-1]
    bpy.data.images.remove(image)
    return pixels


def render(engine="TANDEM"):
    bpy.context.scene.render.engine = engine
    with quiet():
        bpy.ops.render.render()
        bpy.data.images["Render Result"].save_render(str(FOLDER / "render.exr"))
    return read(FOLDER / "render.exr")


def warnings():
    """Those of the last render."""
    return "\n".join(sys.modules["tandem.engine"].TandemEngine.warnings)


def keep(name, pictures):
    if folder := os.environ.get("KEEP"):
        joined = np.hstack(pictures)
        color = joined[..., :3] + (1 - joined[..., 3:]) * (0.3, 0, 0.3)
        encoded = (np.clip(color, 0, 1) ** (1 / 2.2) * 255).astype(np.uint8)
        Path(folder, f"{name}.ppm").write_bytes(b"P6 %d %d 255\n" % encoded.shape[1::-1] + encoded.tobytes())


def difference(ours, theirs, block):
    """The mean difference of blocks of pixels, as a fraction of the mean colour. Alpha counts as a fourth channel."""

    def blocks(picture):
        height, width = (side // block for side in picture.shape[:2])
        means = picture[: height * block, : width * block].reshape(height, block, width, block, 4).mean(axis=(1, 3))
        return means / (1 + np.abs(means))

    ours, theirs = blocks(ours), blocks(theirs)
    return float(np.abs(ours - theirs).sum() / max(np.abs(theirs[..., :3]).sum(), 0.03 * theirs[..., :3].size))


class Comparison(unittest.TestCase):
    def both(self, name=""):
        pictures = render("TANDEM"), render("CYCLES")
        keep(self.id().rpartition(".")[2].removeprefix("test_") + name, pictures)
        return pictures

    def assert_like_cycles(self, limit=0.03, block=8, name="", warns=None):
        ours, theirs = self.both(name)
        self.assertGreater(theirs[..., :3].std(), 0.005, "the picture shows nothing")
        self.assertLess(difference(ours, theirs, block), limit, name)
        self.assertRegex(warnings(), warns or "^$")

    def assert_cells_like_cycles(self, cases, make_cell, cell=24, limit=0.025, block=2, limits=None):
        """Lays the cases out in a grid of unit squares, seen from above. `make_cell` gets a case and a centre."""
        columns = min(len(cases), 8)
        rows = -(-len(cases) // columns)
        for index, case in enumerate(cases.values()):
            make_cell(case, (index % columns + 0.5, -(index // columns) - 0.5, 0))
        scene = bpy.context.scene
        scene.render.resolution_x, scene.render.resolution_y = columns * cell, rows * cell
        place_at = (columns / 2, -rows / 2, 5)
        scene.camera = place(bpy.data.cameras.new("camera"), place_at, type="ORTHO", ortho_scale=max(columns, rows))
        ours, theirs = self.both()
        unlike = {}
        for index, name in enumerate(cases):
            top, left = index // columns * cell, index % columns * cell
            area = np.s_[top : top + cell, left : left + cell]
            error = difference(ours[area], theirs[area], block)
            if not error < (limits or {}).get(name, limit):
                unlike[name] = round(error, 3)
        self.assertFalse(unlike, warnings())
