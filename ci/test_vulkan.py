"""Choosing, checking and losing Vulkan devices. Run under with-lavapipe and the simulated CUDA driver.

vulkan_faults.c has lavapipe pass for a card, and injects the faults.
"""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from pictures import BINARY, ROOT, RenderError, agree, render

VULKAN = Path(os.environ["VULKAN"])
SIMULATED_CARD = b"cudasim-device-0".hex()
# Few features, so that lavapipe compiles it quickly. Two quads coincide, and the later must win.
SCENE = """Scene(
    camera: (position: (0, 2, 4), look_at: (0, 0.3, 0)),
    render: (size: (80, 48), spp: 4, bounces: 3),
    sky: Uniform(color: (0.5, 0.6, 0.8)),
    materials: {
        "red": Diffuse(color: (0.8, 0.1, 0.1)), "grey": Diffuse(),
        "dim": Emissive(radiance: (0, 0, 0)), "lamp": Emissive(radiance: (0, 2, 0)),
    },
    nodes: [
        (shape: Quad(size: (2, 2)), material: "dim", position: (0, 1, -2), rotation: (90, 0, 0)),
        (shape: Quad(size: (2, 2)), material: "lamp", position: (0, 1, -2), rotation: (90, 0, 0)),
        (shape: Quad(size: (9, 9)), material: "grey"),
        (shape: Sphere(radius: 0.5), material: "red", position: (-0.8, 0.5, 0)),
        (shape: Quad(size: (1, 1)), material: "red", position: (0.8, 0.6, 0), rotation: (50, 20, 0), scale: (-1, 1, 1)),
    ],
    lights: [Sun(direction: (0.3, -1, -0.2), irradiance: (2, 2, 2))],
)"""


def notes(drawn):
    lines = drawn.messages.splitlines()
    return [line for line in lines if line.startswith("note: ") and "is compiling" not in line]


class VulkanCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.place = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        source, library = ROOT / "ci/vulkan_faults.c", cls.place / "libvulkan.so.1"
        subprocess.run(["cc", "-shared", "-fPIC", source, f"-I{VULKAN}/include", "-ldl", "-o", library], check=True)

    @classmethod
    def environment(cls, cuda_cards=0, tuning="", **faults):
        settings = {f"FAKE_VULKAN_{name.upper()}": str(value) for name, value in faults.items()}
        return {
            **os.environ,
            **settings,
            "FAKE_VULKAN_LOADER": str(VULKAN / "lib/libvulkan.so.1"),
            "LD_LIBRARY_PATH": f"{cls.place}:{os.environ['LD_LIBRARY_PATH']}",
            "XDG_CACHE_HOME": str(cls.place / "cache"),
            "MESA_SHADER_CACHE_DIR": str(ROOT / "target/lavapipe"),
            "CUDASIM_DEVICES": str(cuda_cards),
            "TANDEM_VULKAN": tuning,
            # These take seconds in each run. Conformance has them on.
            "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "false",
            "VK_KHRONOS_VALIDATION_CHECK_SHADERS": "false",
        }


class Vulkan(VulkanCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.scene = cls.place / "a.ron"
        cls.scene.write_text(SCENE)
        cls.on_cpu = cls.draw("cpu")

    @classmethod
    def draw(cls, device, flags="", **settings):
        return render([BINARY, cls.scene], f"--no-guiding --device {device} {flags}", cls.environment(**settings))

    def drawing_devices(self, device, **settings):
        drawn = self.draw(device, **settings)
        self.assertTrue(agree(drawn, self.on_cpu))
        return [name for name, tiles in drawn.tiles().items() if tiles]

    def test_both_kinds_of_traversal_give_the_cpus_picture(self):
        for tuning, kernel in [("", "trace_paths_in_hardware"), ("no-ray-queries", "trace_paths")]:
            log = self.place / f"{kernel}.log"
            drawn = self.draw("vulkan", tuning=tuning, log=log)
            self.assertTrue(agree(drawn, self.on_cpu))
            self.assertAlmostEqual(drawn.stats["rays"] / self.on_cpu.stats["rays"], 1, delta=0.002)
            self.assertEqual({name for name in log.read_text().split() if name.startswith("trace_paths")}, {kernel})

    def test_the_validation_layer_is_watching(self):
        with self.assertRaisesRegex(RenderError, "VUID-vkCmdFillBuffer"):
            self.draw("vulkan", fail="fill:1")

    def test_the_cpu_cuda_and_vulkan_draw_one_frame(self):
        self.assertEqual(self.drawing_devices("cpu,cuda,vulkan", cuda_cards=1), ["cuda:0", "cpu", "vulkan:0"])

    def test_a_scene_or_a_number_names_the_device(self):
        named = self.place / "named.ron"
        named.write_text(SCENE.replace("spp: 4", "spp: 4, device: Vulkan"))
        self.assertEqual(list(render([BINARY, named], "--no-guiding", self.environment()).tiles()), ["vulkan:0"])
        self.assertEqual(self.drawing_devices("vulkan:1", twice=1), ["vulkan:1"])
        with self.assertRaisesRegex(RenderError, "exit 1: .*there is no vulkan:1"):
            self.draw("vulkan:1")

    def test_each_card_is_used_once_and_a_software_driver_never(self):
        drawn = self.draw("auto")
        self.assertEqual(list(drawn.tiles()), ["cpu"])
        self.assertRegex("\n".join(notes(drawn)), "^note: .*software driver; using the CPU$")
        self.assertEqual(self.drawing_devices("hybrid", type="discrete", twice=1), ["vulkan:0", "cpu"])
        self.assertEqual(self.drawing_devices("hybrid", type="integrated"), ["cpu", "vulkan:0"])
        both = {"type": "discrete", "cuda_cards": 1}
        self.assertEqual(self.drawing_devices("hybrid", uuid=SIMULATED_CARD, **both), ["cuda:0", "cpu"])
        self.assertEqual(set(self.drawing_devices("hybrid", **both)), {"cuda:0", "vulkan:0", "cpu"})

    def test_a_card_that_is_hidden_from_cuda_is_not_taken_through_vulkan(self):
        env = self.environment(type="discrete", uuid=SIMULATED_CARD, cuda_cards=1) | {"CUDA_VISIBLE_DEVICES": ""}
        self.assertEqual(list(render([BINARY, self.scene], "--no-guiding", env).tiles()), ["cpu"])

    def test_a_measurement_decides_between_cuda_and_vulkan(self):
        card = {"type": "discrete", "uuid": SIMULATED_CARD, "cuda_cards": 1}
        command = [BINARY, "compare-apis", self.scene, "--size", "64x64", "--spp", "2"]
        # One that draws nothing is sure to be the faster, and a slow one the slower.
        for fault, winner in [("dispatch:1", "vulkan:0"), ("speed:1", "cuda:0")]:
            env = self.environment(fail=fault, **card) | {"CUDASIM_THREADS": "1"}
            report = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
            self.assertRegex(report, rf"^cuda:0 [\d.]+ s, vulkan:0 [\d.]+ s: auto will use {winner}\n$")
            self.assertEqual(self.drawing_devices("hybrid", **card), [winner, "cpu"])

    def test_a_card_that_draws_wrongly_is_dropped_in_one_line_and_remembered(self):
        card = {"type": "discrete", "uuid": "ab" * 16}
        for fault in ["dispatch:1", "none"]:
            drawn = self.draw("hybrid", fail=fault, **card)
            self.assertEqual(drawn.tiles()["vulkan:0"], 0)
            self.assertTrue(agree(drawn, self.on_cpu))
            self.assertRegex("\n".join(notes(drawn)), "^note: vulkan:0: its picture differs.*going on without it$")
        self.assertEqual(self.drawing_devices("vulkan", **card), ["vulkan:0"])

    def test_a_driver_that_has_crashed_twice_is_left_alone(self):
        card = {"type": "discrete", "uuid": "cd" * 16}
        with self.assertRaisesRegex(RenderError, "exit -6"):
            self.draw("hybrid", fail="crash:1", **card)
        self.assertIn("the device was lost", self.draw("hybrid", fail="watchdog:1", **card).messages)
        drawn = self.draw("hybrid", fail="crash:1", **card)
        self.assertTrue(agree(drawn, self.on_cpu))
        folder = re.search(r"vulkan:0: it has crashed .*delete (.+)\)", drawn.messages)[1]
        shutil.rmtree(folder)
        self.assertEqual(self.drawing_devices("hybrid", **card), ["vulkan:0", "cpu"])

    def test_a_lost_device_or_a_failed_allocation_is_survived(self):
        faults = [("pipeline:1", "loading the kernels failed"), ("allocate:1", "out of memory")]
        faults += [(f"buffer:{count}", "out of memory") for count in [3, 9, 18, 24]]
        faults += [(fault, "the device was lost") for fault in ["submit:1", "submit:9", "submit:20", "watchdog:3"]]
        for fault, cause in faults:
            with self.subTest(fault):
                drawn = self.draw("cpu,vulkan", "--frame-spp 1", type="discrete", fail=fault)
                self.assertTrue(agree(drawn, self.on_cpu))
                self.assertEqual(len([note for note in notes(drawn) if re.search(f"vulkan:0: .*{cause}", note)]), 1)
        with self.assertRaisesRegex(RenderError, "(?s)exit 1: .*vulkan:0: .*the device was lost"):
            self.draw("vulkan", fail="submit:9")

    def test_a_damaged_cache_is_made_again(self):
        first = self.draw("vulkan")
        files = list((self.place / "cache/tandem/pipelines").iterdir())
        self.assertEqual({file.suffix for file in files}, {".spirv", ".pipeline"})
        for file in files:
            file.write_bytes(file.read_bytes()[:-4])
        self.assertEqual(self.draw("vulkan").radiance, first.radiance)
