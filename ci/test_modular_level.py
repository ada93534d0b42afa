"""A modular level, baked with the default samples: its joints, and how it looks in three.js in headless Chromium."""

import json
import math
import os
import shutil
import subprocess
import tempfile
import unittest
from array import array
from pathlib import Path

import modular_level as level
from pictures import BINARY, ROOT, render

WIDTH, HEIGHT = 320, 180
BLOCK = 20
# How many blocks the metal ball reaches into. It is less exact than the lightmaps, and has a test of its own.
BALL_BLOCKS = 4
# three.js draws this many times as wide, in place of anti-aliasing.
SUPERSAMPLING = 3
# The width of a pixel in the close-up of a joint, and how many rows of it are averaged.
JOINT_PIXEL = 0.002
JOINT_ROWS = 10


def joint_steps(folder, joint):
    """The relative step in green across a joint, every 2 cm, without what the light's own gradient explains."""
    start, end, normal = joint
    rows = round(math.dist(start, end) / JOINT_PIXEL)
    centre = tuple((a + b) / 2 for a, b in zip(start, end, strict=True))
    eye = tuple(along + 0.005 * out for along, out in zip(centre, normal, strict=True))
    up = tuple(b - a for a, b in zip(start, end, strict=True))
    scene = folder / "joint.ron"
    scene.write_text(f"""Scene(nodes: [(shape: Model(file: "baked.glb"))], camera: (position: {eye}, look_at: {centre},
        up: {up}, projection: Orthographic, height: {rows * JOINT_PIXEL}))""")
    green = render([BINARY, scene], f"--device cpu --size 4x{rows} --spp 64").radiance[1::3]
    steps = []
    for row in range(0, rows - JOINT_ROWS, JOINT_ROWS):
        a, b, c, d = (sum(green[4 * row + column : 4 * (row + JOINT_ROWS) : 4]) for column in range(4))
        steps.append(abs((c - b) - ((b - a) + (d - c)) / 2) / ((b + c) / 2))
    return steps


def mean_color(image, pixels):
    return [sum(image[3 * pixel + channel] for pixel in pixels) / len(pixels) for channel in range(3)]


def error(drawn, traced, pixels):
    """The largest relative error of a channel's mean over those pixels."""
    return max(abs(a / b - 1) for a, b in zip(mean_color(drawn, pixels), mean_color(traced, pixels), strict=True))


def disc(radius):
    """The pixels within a radius of the picture's centre."""
    centre = ((WIDTH - 1) / 2, (HEIGHT - 1) / 2)
    return [at for at in range(WIDTH * HEIGHT) if math.dist((at % WIDTH, at // WIDTH), centre) < radius]


def quadrants(pixels):
    def quadrant(at):
        return 2 * (at // WIDTH < HEIGHT / 2) + (at % WIDTH < WIDTH / 2)

    return [[at for at in pixels if quadrant(at) == index] for index in range(4)]


class ModularLevel(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.place = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (cls.place / "level.ron").write_text(level.scene())
        # The second bake only filters the first one's samples again.
        for folder, flags in [("baked", ""), ("builtin", "--resume --denoise=builtin --no-probes")]:
            command = [BINARY, *f"bake level.ron --out {folder} --size 512 --checkpoint state {flags}".split()]
            subprocess.run(command, cwd=cls.place, check=True)

    def pictures(self, look_at, fov, ball=None):
        """What three.js draws and what tandem traces, from the level's camera."""
        camera = {"position": level.CAMERA, "look_at": look_at, "fov": fov}
        size = [SUPERSAMPLING * WIDTH, SUPERSAMPLING * HEIGHT]
        view = json.dumps({"size": size, "camera": camera, "sky": level.SKY, "ball": ball})
        out = self.place / "drawn"
        tools = [ROOT / "ci/three/draw.mjs", os.environ["NODE_MODULES"], shutil.which("chromium")]
        # Chromium's software renderer is a Vulkan driver, which this variable would hide.
        env = {name: value for name, value in os.environ.items() if name != "VK_DRIVER_FILES"}
        subprocess.run(["node", *tools, self.place / "baked", view, out], env=env, check=True)
        drawn = [0.0] * (3 * WIDTH * HEIGHT)
        for index, value in enumerate(array("f", out.read_bytes())):
            y, x = divmod(index // 4, size[0])
            if index % 4 < 3:
                drawn[3 * (y // SUPERSAMPLING * WIDTH + x // SUPERSAMPLING) + index % 4] += value / SUPERSAMPLING**2

        extra = [f'(shape: Sphere(radius: {ball["radius"]}), position: {look_at}, material: "trim")'] if ball else []
        text = level.scene(*extra).replace(f"{level.LOOK_AT}, fov: {level.FOV}", f"{look_at}, fov: {fov}")
        (self.place / "traced.ron").write_text(text)
        flags = f"--device cpu --size {WIDTH}x{HEIGHT} --spp 256"
        return drawn, render([BINARY, self.place / "traced.ron"], flags).radiance

    def close_up(self, position, radius, ball=None):
        """The errors of a ball that nearly fills the picture's height: in all, and in its worst quadrant."""
        fov = 2 * math.degrees(math.asin(radius / math.dist(position, level.CAMERA))) * HEIGHT / 160
        drawn, traced = self.pictures(position, fov, ball)
        pixels = disc(76)
        return error(drawn, traced, pixels), max(error(drawn, traced, part) for part in quadrants(pixels))

    def test_the_step_across_each_joint_is_under_one_percent(self):
        for folder in ["baked", "builtin"]:
            steps = [step for joint in level.JOINTS for step in joint_steps(self.place / folder, joint)]
            print(f"{folder}: mean step {sum(steps) / len(steps):.3%}, worst {max(steps):.2%} of {len(steps)}")
            self.assertLess(max(steps), 0.01)

    def test_three_js_is_within_five_percent_of_the_traced_picture(self):
        drawn, traced = self.pictures(level.LOOK_AT, level.FOV)
        corners = [y * WIDTH + x for y in range(0, HEIGHT, BLOCK) for x in range(0, WIDTH, BLOCK)]
        blocks = [[corner + y * WIDTH + x for y in range(BLOCK) for x in range(BLOCK)] for corner in corners]
        errors = sorted(error(drawn, traced, block) for block in blocks)
        whole = error(drawn, traced, range(WIDTH * HEIGHT))
        print(f"whole {whole:.2%}; blocks: mean {sum(errors) / len(errors):.2%}, worst {errors[-1]:.2%}")
        print(f"without the {BALL_BLOCKS} worst: {errors[-1 - BALL_BLOCKS]:.2%}")
        self.assertLess(whole, 0.05)
        self.assertLess(errors[-1 - BALL_BLOCKS], 0.05)
        self.assertLess(errors[-1], 0.15)

    def test_the_metal_ball_reflects_the_level(self):
        whole, worst = self.close_up(level.BALL, level.BALL_RADIUS)
        print(f"metal: {whole:.2%}, worst quadrant {worst:.2%}")
        # The probe is at the ball's centre, so what is near the ball is reflected in the wrong place.
        self.assertLess(whole, 0.1)
        self.assertLess(worst, 0.2)

    def test_a_ball_that_was_not_baked_is_lit_by_the_grid(self):
        position = (-2.4, 1.7, 0.2)
        whole, worst = self.close_up(position, 0.1, {"position": position, "radius": 0.1, "color": [0.8] * 3})
        print(f"moving: {whole:.2%}, worst quadrant {worst:.2%}")
        self.assertLess(whole, 0.1)
        self.assertLess(worst, 0.15)
