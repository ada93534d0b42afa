"""What NVIDIA's assembler, which PTXAS names, makes of the kernels."""

import os
import re
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pictures import ROOT

PTX = (ROOT / "kernels/kernels.ptx").read_text()
# Each card takes a minute, so only ci/release checks them all.
ALL_CARDS = "ALL_CARDS" in os.environ
ALL_FEATURES = "0xffffffff; // features"
EVERYTHING = 0xFFFFFFFF
MEDIA_KERNELS = {
    "trace_ray_emission",
    "trace_in_scattering",
    "trace_collisions",
    "shade_collisions",
    "trace_subsurface",
    "trace_volume_shadows",
}
# These have no meaning on CUDA.
VULKAN_KERNELS = {"trace_paths_in_hardware", "trace_shadows_in_hardware"}
KERNELS = MEDIA_KERNELS | {
    *VULKAN_KERNELS,
    "start_paths",
    "trace_paths",
    "sort_paths",
    "shade_paths",
    "trace_shadows",
    "trace_paths_procedural",
    "trace_shadows_procedural",
    "trace_depth",
    "trace_start_media",
    "trace_thin_glass",
    "sum_samples",
    "trace_aovs",
    "trace_transparency",
    "trace_background",
    "trace_shadow_catchers",
}
KERNELS |= set(re.findall(r"\bpass_[a-z_]+\b", (ROOT / "kernels/src/post/mod.rs").read_text()))
STACK_BYTES = 97 * 8
# These also have a stack frame for each level of a shape grammar.
PROCEDURAL_KERNELS = {
    "trace_paths_procedural",
    "trace_shadows_procedural",
    "trace_depth",
    "trace_start_media",
    "trace_aovs",
    "trace_transparency",
    "trace_shadow_catchers",
}
GRAMMAR_STACK_BYTES = 20 * 52
# A shader graph's registers are in local memory. A kernel that traces reuses the traversal's stack for them.
GRAPH_BYTES = 136 * 4
# Only a scene that has shader graphs and nearly every other feature gets kernels that spill.
MOST_SPILLED_BYTES = 64
VOTES = {
    "start_paths": 1,
    "sort_paths": 5,
    "shade_paths": 4,
    "shade_collisions": 2,
    "trace_paths": 9,
    "trace_shadows": 9,
    "trace_paths_procedural": 6,
    "trace_shadows_procedural": 6,
    "trace_aovs": 1,
    "trace_depth": 1,
}


def mask(*names):
    """The bits of these variants of `Feature`."""
    variants = re.findall(r"(?m)^    (\w+),$", (ROOT / "kernels/src/features.rs").read_text())
    return sum(1 << variants.index(name) for name in names)


def assemble(card, features):
    """By kernel: its stack, its spills and its registers."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernels.ptx")
        parts = re.split(r"(?=\.visible \.entry)", PTX)
        text = "".join(part for part in parts if "// vulkan:" not in part)
        source.write_text(text.replace(ALL_FEATURES, f"{features};"))
        command = [os.environ["PTXAS"], "-v", f"-arch={card}", source, "-o", os.devnull]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    pattern = r"(?s)entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores.*?Used (\d+) registers"
    return {name: tuple(map(int, numbers)) for name, *numbers in re.findall(pattern, report)}


class Ptx(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        textured = mask("Cutouts", "Textures")
        outdoor = textured | mask("AnalyticShapes", "Metal", "Glass", "EnvironmentMap")
        interior = textured | mask(
            "Tlas", "Principled", "Specular", "ThinGlass", "EnvironmentMap", "LocalLights", "Caustics"
        )
        cards = ["sm_75", "sm_86", "sm_89", "sm_90", "sm_120"] if ALL_CARDS else ["sm_90"]
        graphs = mask("Graphs", "OpacityGraphs")
        room = interior | graphs | mask("Glass", "Metal", "Layered", "Media", "Subsurface")
        choices = [EVERYTHING, EVERYTHING ^ graphs, 0, textured, outdoor, interior, room]
        builds = [(card, features) for card in cards for features in choices]
        with ThreadPoolExecutor(2) as pool:
            cls.builds = dict(zip(builds, pool.map(lambda build: assemble(*build), builds), strict=True))

    def test_no_kernel_spills_and_traversal_has_64_registers(self):
        for build, kernels in self.builds.items():
            print(build, {name: registers for name, (*_, registers) in kernels.items()})
            self.assertEqual(set(kernels), KERNELS - VULKAN_KERNELS)
            for name, (stack, spills, registers) in kernels.items():
                with self.subTest(build=build, kernel=name):
                    expected = STACK_BYTES if name.startswith("trace") else 0
                    expected += GRAMMAR_STACK_BYTES if name in PROCEDURAL_KERNELS else 0
                    expected += GRAPH_BYTES if name.startswith("shade") else 0
                    allowance = MOST_SPILLED_BYTES if build[1] == EVERYTHING else 0
                    self.assertLessEqual(spills, allowance)
                    self.assertIn(stack - expected, range(allowance + 1))
                    self.assertLessEqual(registers, 64 if name in {"trace_paths", "trace_shadows"} else 255)

    def test_a_scene_pays_only_for_its_features(self):
        general, plain = (self.builds["sm_90", features]["shade_paths"][2] for features in [EVERYTHING, 0])
        self.assertLess(plain, 0.7 * general)

    def test_nothing_is_slow(self):
        self.assertIsNone(re.search(r"\.f64|\b(div|rem)\.[su]64|\b(div|rcp|sqrt)\.r[nzmp]|\bcall\b|\btrap\b", PTX))
        self.assertIsNone(re.search(r"\b(ld|st|atom|red)\.(?!global|shared|local|param)", PTX))

    def test_the_driver_may_fuse_nothing(self):
        # It may fuse arithmetic that names no rounding mode, which would open cracks between triangles.
        self.assertIsNone(re.search(r"\b(mul|add|sub)(\.ftz)?\.f32", PTX.replace("red.global.add", "")))

    def test_no_vote_has_been_copied_into_branches(self):
        # On Vulkan all lanes must reach the same instruction. A count may change only along with the source's.
        kernels = re.findall(r"(?s)\.entry (\w+)\((.*?)\n}", PTX)
        votes = {name: text.count("vote.sync") for name, text in kernels if "vote.sync" in text}
        self.assertEqual(votes, VOTES)
