"""Pictures that are too large for the memory, renders that are killed, and a disk that is full."""

import resource
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from pictures import BINARY, render

SCENE = """Scene(camera: (position: (0, 1, 3), look_at: (0, 0.4, 0)), render: (bounces: 2, device: Cpu),
    sky: Gradient(zenith: (0.2, 0.4, 1), horizon: (1, 1, 1)), materials: {"lamp": Emissive(radiance: (9, 5, 1))},
    nodes: [(shape: Plane), (shape: Sphere(radius: 0.5), material: "lamp", position: (0.3, 0.6, 0))])"""


def full_disk():
    """For `preexec_fn`: writing past 200 bytes fails."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))


class Large(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "a.ron").write_text(SCENE)

    def start(self, flags, **options):
        command = [BINARY, "a.ron", *flags.split()]
        return subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True, **options)

    def run_to_end(self, flags, status=0, **options):
        process = self.start(flags, **options)
        messages = process.communicate(timeout=600)[1]
        self.assertEqual(process.returncode, status, messages)
        return messages

    def test_36_megapixels_take_under_1_5_gb_and_resume_within_a_band(self):
        flags = "--size 7360x4912 --spp 1 --bounces 0 --no-guiding"
        self.run_to_end(f"{flags} --screenshot whole.pfm --glow 0.05")
        self.run_to_end(f"{flags} --screenshot a.png --checkpoint state")
        self.assertIn("in band 5 of 5", self.run_to_end(f"{flags} --screenshot b.png --checkpoint state --resume"))
        self.assertTrue((self.folder / "a.png").read_bytes() == (self.folder / "b.png").read_bytes())
        self.assertLess(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, 1.5e9)

    def test_bands_join_up_to_the_small_picture(self):
        flags = "--bounces 1 --denoise=builtin --no-guiding"
        small = render([BINARY, self.folder / "a.ron"], f"{flags} --size 64x64 --spp 64").radiance
        large = render([BINARY, self.folder / "a.ron"], f"{flags} --size 1536x1536 --spp 1").radiance
        for row in range(64):
            own, truth = (sum(it[row * len(it) // 64 :][: len(it) // 64]) * 64 / len(it) for it in [large, small])
            self.assertAlmostEqual(own / truth, 1, delta=0.04, msg=row)

    def test_a_render_that_is_killed_and_resumed_has_the_bytes_of_an_unbroken_one(self):
        # The first would go on for hours. Its guide is the same, since both ask for the largest.
        flags = "--size 320x180 --screenshot a.exr"
        with self.start(f"{flags} --spp 1000000 --checkpoint state") as process:
            while not (self.folder / "state").exists() and process.poll() is None:
                time.sleep(0.05)
            process.kill()
        done = int(
            self.run_to_end(f"{flags} --spp 1 --checkpoint state --resume").split("going on from ")[1].split()[0]
        )
        self.run_to_end(f"{flags} --spp {done + 100} --checkpoint state --resume")
        resumed = (self.folder / "a.exr").read_bytes()
        self.run_to_end(f"{flags} --spp {done + 100}")
        self.assertTrue(done > 1 and resumed == (self.folder / "a.exr").read_bytes())

    def test_a_full_disk_leaves_the_old_files_intact(self):
        self.run_to_end("--size 64x64 --spp 1 --screenshot a.exr --checkpoint state")
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        flags = "--size 64x64 --spp 2 --screenshot a.exr --checkpoint state --resume"
        messages = self.run_to_end(flags, status=1, preexec_fn=full_disk)
        self.assertRegex(messages, "(?s)warning: state: cannot be written.*error: a.exr: cannot be written")
        self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)
