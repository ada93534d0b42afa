"""The kernels' SPIR-V, in spirv-val and in AMD's Mesa compiler. Run under with-lavapipe, after `cargo test`.

RADV names the folder of that compiler. Without it, it is not tried.
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from pictures import ROOT
from test_ptx import KERNELS, mask

VULKAN = Path(os.environ["VULKAN"])
INTERIOR = ["Tlas", "Textures", "EnvironmentMap", "Principled", "Caustics", "Specular"]
LIVING_ROOM = mask(*INTERIOR, "Cutouts", "ThinGlass")
STAIRCASE = mask(*INTERIOR, "Glass", "LocalLights")


class Spirv(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        command = [ROOT / "target/debug/examples/write_spirv", ROOT / "kernels/kernels.ptx", cls.folder]
        subprocess.run(command, check=True)

    def test_every_module_is_valid(self):
        modules = list(self.folder.glob("*.spv"))
        self.assertEqual({module.stem.removesuffix("-without-subgroups") for module in modules}, KERNELS)
        for module in modules:
            subprocess.run([VULKAN / "bin/spirv-val", "--target-env", "vulkan1.2", module], check=True)

    @unittest.skipUnless("RADV" in os.environ, "ci/release installs the compiler")
    def test_an_rx_7900_spills_nothing_in_traversal_or_in_shading_the_interiors(self):
        program, radv = self.folder / "statistics", Path(os.environ["RADV"])
        source, loader = ROOT / "ci/pipeline_statistics.c", VULKAN / "lib/libvulkan.so.1"
        subprocess.run(["cc", source, f"-I{VULKAN}/include", loader, "-o", program], check=True)
        env = {
            "LD_LIBRARY_PATH": f"{VULKAN}/loader:{next(radv.glob('usr/lib/*-linux-gnu'))}",
            "VK_DRIVER_FILES": str(radv / "icd.json"),
            "RADV_FORCE_FAMILY": "navi31",
            "RADV_DEBUG": "nocache",
        }
        variants = ["", "_procedural", "_in_hardware"]
        traversal = [f"trace_{rays}{variant}" for rays in ["paths", "shadows"] for variant in variants]
        cases = [(kernel, features) for kernel in [*traversal, "shade_paths"] for features in [LIVING_ROOM, STAIRCASE]]
        for kernel, features in cases + [(kernel, 0xFFFFFFFF) for kernel in traversal]:
            command = [program, self.folder / f"{kernel}.spv", kernel, str(features)]
            report = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
            figures = dict(line.split("=") for line in report.splitlines())
            print(f"{kernel} with {features:#x}: {figures['VGPRs']} registers")
            self.assertEqual([figures["Spilled VGPRs"], figures["Spilled SGPRs"]], ["0", "0"], kernel)
