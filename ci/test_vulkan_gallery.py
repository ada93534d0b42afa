"""Runs every kernel on lavapipe, and compares with the CPU. Run under with-lavapipe. It takes about ten minutes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from pictures import BINARY, ROOT, agree, differing_share, render
from test_gallery import SMALL, assert_is_the_cpus, draw_small, stills
from test_ptx import KERNELS
from test_vulkan import SCENE, VulkanCase
from test_window import WindowCase, change

MOVING = SCENE.replace("position: (-0.8, 0.5, 0)", "position: (-0.8, 0.5, 0), spin: (0, 90, 0)").replace(
    "look_at: (0, 0.3, 0)", "look_at: (0, 0.3, 0), aperture: 0.1"
)

CUTAWAY = """Scene(
    camera: (position: (0, 0, 4), look_at: (0, 0, 0), near: 4),
    render: (size: (48, 32), spp: 4),
    sky: Uniform(color: (1, 1, 1)),
    materials: {"wine": Glass(absorption: (0.2, 3, 3))},
    nodes: [(shape: Sphere(radius: 1), material: "wine")],
)"""


def decoded(path):
    command = ["ffmpeg", "-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgba", "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout


class EveryKernel(VulkanCase, WindowCase):
    """The tests run in the order of their names, and the last one checks which kernels they have launched."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.log = cls.place / "launched"
        cls.scene = cls.place / "moving.ron"
        cls.scene.write_text(MOVING)

    def test_1_every_still_of_the_gallery_is_the_cpus(self):
        def draw(arguments):
            runs = [("cpu", ""), ("vulkan", ""), ("vulkan", "no-ray-queries")]
            return [draw_small(arguments, it, self.environment(tuning=tuning, log=self.log)) for it, tuning in runs]

        with ThreadPoolExecutor(2) as pool:
            for arguments, (on_cpu, *drawings) in zip(stills(), pool.map(draw, stills()), strict=True):
                print(arguments[-1], *(f"{differing_share(drawn, on_cpu):.2%}" for drawn in drawings), flush=True)
                for drawn, tuning in zip(drawings, ["", "no-ray-queries"], strict=True):
                    with self.subTest(arguments[-1]):
                        assert_is_the_cpus(self, arguments, drawn, on_cpu, "vulkan", self.environment(tuning=tuning))

    def test_2_post_processing_is_the_cpus(self):
        flight = "bench --path pan --frames 3 --save"
        # Both devices must miss the target, so that both fall to the lowest quality.
        too_fast = "--real-time --target-fps 1000 --threads 1 --size 640x384"
        for command in [
            f"{flight} PICTURE --real-time --glow 0.1 --auto-exposure",
            f"{flight} PICTURE {too_fast}",
            f"{flight} PICTURE {too_fast} --set camera.aperture=0",
            f"{flight} PICTURE --discs",
            f"{flight} PICTURE --real-time --transparent",
            "--frames 0..3 --screenshot PICTURE --denoise=builtin --transparent",
        ]:
            pictures = []
            for device in ["cpu", "vulkan"]:
                words = command.replace("PICTURE", f"{device}-#.png").split()
                size = [] if "--size" in words else ["--size", "160x96"]
                words = [BINARY, *words, self.scene, *size, "--no-guiding", "--device", device]
                subprocess.run(words, cwd=self.folder, env=self.environment(log=self.log), check=True)
                pictures.append(decoded(self.folder / f"{device}-2.png"))
                for picture in self.folder.glob("*.png"):
                    picture.unlink()
            with self.subTest(command):
                self.assertLess(change(*pictures), 0.5)

    def test_2_a_cutaway_through_glass_is_the_cpus(self):
        scene = self.folder / "cutaway.ron"
        scene.write_text(CUTAWAY)
        drawn = []
        for device in ["cpu", "vulkan"]:
            flags = f"--no-guiding --device {device} --layers depth --screenshot a.exr".split()
            subprocess.run([BINARY, scene, *flags], cwd=self.folder, env=self.environment(log=self.log), check=True)
            drawn.append(decoded(self.folder / "a.exr"))
        self.assertLess(change(*drawn), 0.5)

    def test_3_a_bake_is_the_cpus(self):
        def baked(device):
            flags = f"--out {device} --size 48 --spp 8 --directional --no-denoise --device {device}".split()
            command = [BINARY, "bake", self.scene, *flags]
            subprocess.run(command, cwd=self.folder, env=self.environment(log=self.log), check=True)
            return render([BINARY, self.folder / device], "--size 48x27 --spp 2 --device cpu")

        self.assertTrue(agree(baked("vulkan"), baked("cpu")))

    def test_4_a_window_shows_what_the_cpus_does(self):
        still = self.folder / "still.ron"
        still.write_text(SCENE)
        self.env = self.environment(log=self.log) | {name: self.env[name] for name in ["DISPLAY", "XDG_STATE_HOME"]}
        pictures = []
        for device in ["cpu", "vulkan"]:
            pictures.append(self.open(still, "--device", device, "--no-guiding", "--frame-spp", "2", size=(160, 96)))
            self.hold("a")
            self.assertGreater(change(pictures[-1], self.settled(unlike=pictures[-1])), 1)
            self.quit()
        self.assertLess(change(*pictures), 1)

    def test_4_the_check_against_the_cpu_raises_no_false_alarm(self):
        gallery = ROOT / "scenes/gallery"
        picture = f"{SMALL} --spp 1 --screenshot a.png".split()
        for command in [
            [ROOT / "scenes/prisms.ron", "--camera", "range", *picture],
            [ROOT / "scenes/prisms.ron", "--camera", "whole", "--denoise=builtin", *picture],
            *([gallery / f"{name}.ron", *picture] for name in ["fractals", "relief", "smoke", "subsurface", "pool"]),
            [gallery / "room.ron", "--mode", "cached", *picture],
            [gallery / "room.ron", *"--size 48x27 --spp 16 --screenshot a.png".split()],
            ["bench", gallery / "embers.ron", *f"{SMALL} --resampling --real-time --frames 1".split()],
            ["bench", self.scene, *f"{SMALL} --real-time --transparent --frames 1".split()],
            ["bake", self.scene, *"--out hybrid --size 48 --spp 2 --directional --no-denoise".split()],
        ]:
            words, env = [BINARY, *command, "--device", "hybrid"], self.environment(type="discrete")
            run = subprocess.run(words, cwd=self.folder, env=env, capture_output=True, text=True, check=True)
            with self.subTest(command):
                self.assertNotIn("without it", run.stderr)
        self.assertTrue(list(self.place.glob("cache/tandem/gpus/*/agrees-*")))

    def test_5_every_kernel_has_run(self):
        self.assertEqual(set(self.log.read_text().split()), KERNELS)
