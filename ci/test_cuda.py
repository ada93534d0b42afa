"""Choosing and losing GPUs. Run under the simulated driver, which these variables steer."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from pictures import BINARY, ROOT, RenderError, agree, render


def draw(device, **settings):
    env = os.environ | {f"CUDASIM_{name.upper()}": value for name, value in settings.items()}
    return render([BINARY], f"--size 70x40 --spp 4 --device {device}", env)


class Cuda(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.on_cpu = draw("cpu")

    def test_every_gpu_and_the_cpu_draw_one_picture(self):
        drawn = draw("auto", devices="3")
        self.assertEqual(
            [name for name, tiles in drawn.tiles().items() if tiles], ["cuda:0", "cuda:1", "cuda:2", "cpu"]
        )
        self.assertTrue(agree(drawn, self.on_cpu))
        self.assertAlmostEqual(drawn.stats["rays"] / self.on_cpu.stats["rays"], 1, delta=0.002)

    def test_one_gpu_can_be_named(self):
        self.assertEqual(list(draw("cuda:1", devices="2").tiles()), ["cuda:1"])
        with self.assertRaisesRegex(RenderError, "exit 1: .*there is no cuda:2"):
            draw("cuda:2", devices="2")

    def test_coincident_faces_look_the_same_on_both_devices(self):
        lamps = ", ".join(f'"{index}": Emissive(radiance: ({index}, 1, 0))' for index in range(12))
        nodes = ", ".join(f'(shape: Quad(), material: "{index}")' for index in range(12))
        with tempfile.TemporaryDirectory() as folder:
            scene = Path(folder, "a.ron")
            scene.write_text(f"Scene(materials: {{{lamps}}}, nodes: [{nodes}])")
            on_cpu, on_gpu = (render([BINARY, scene], f"--size 32x32 --device {device}") for device in ["cpu", "cuda"])
        self.assertTrue(agree(on_gpu, on_cpu))
        self.assertEqual(max(on_gpu.radiance), 11)

    def test_a_gpu_gives_the_same_bytes_each_time(self):
        self.assertEqual(draw("cuda").radiance, draw("cuda", threads="1").radiance)

    def test_trouble_is_one_line_for_auto_and_an_error_for_cuda(self):
        for settings, reason in [
            ({"compute": "6.1"}, "too old: compute capability 6.1"),
            ({"devices": "0"}, "finds no GPU"),
            ({"fail": "init"}, "starting the CUDA driver failed"),
            ({"fail": "module:1"}, "loading the kernels failed"),
            ({"fail": "alloc:1"}, "out of memory"),
            ({"fail": "alloc:5"}, "uploading the scene failed: out of memory"),
            ({"fail": "launch:1"}, "starting a frame failed"),
            ({"fail": "kernel:1"}, "tracing failed"),
        ]:
            with self.subTest(settings):
                drawn = draw("auto", **settings)
                notes = [line for line in drawn.messages.splitlines() if line.startswith("note: ")]
                self.assertEqual([reason in note for note in notes], [True], notes)
                self.assertTrue(agree(drawn, self.on_cpu))
                with self.assertRaisesRegex(RenderError, f"(?s)exit 1: .*{reason}"):
                    draw("cuda", **settings)

    def test_the_kernel_has_no_slow_instructions_and_nothing_leaks(self):
        with tempfile.TemporaryDirectory() as folder:
            draw("cuda", stats=f"{folder}/counts.json")
            counts = json.loads(Path(folder, "counts.json").read_text())
        kernel = counts["kernels"]["trace_tiles"]
        self.assertEqual([kernel[kind]["warp"] for kind in ["f64", "div_rem_64", "ieee_div", "ieee_sqrt"]], [0] * 4)
        self.assertEqual(counts["totals"]["leaked_allocations"], 0)

    def test_the_driver_may_fuse_nothing(self):
        # It may fuse arithmetic that names no rounding mode, which would open cracks between triangles.
        self.assertNotRegex((ROOT / "kernels/kernels.ptx").read_text(), r"\b(mul|add|sub)(\.ftz)?\.f32")

    def test_devices_are_listed(self):
        listed = subprocess.run([BINARY, "--list-devices"], capture_output=True, text=True, check=True).stdout
        self.assertEqual([line.split()[0] for line in listed.splitlines()], ["cpu", "cuda:0"])
