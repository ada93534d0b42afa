"""`tandem farm` on a real Slurm. Run by ci/with-slurm."""

import re
import subprocess
import tempfile
import unittest
from array import array
from pathlib import Path

from pictures import BINARY, ROOT
from test_window import wait_for

NAME = 'it\'s a "$HOME" 100%j `x`'


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


class Farm(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.scene = self.folder / f"{NAME}.ron"
        self.scene.write_text((ROOT / "scenes/carnival.ron").read_text())
        (self.folder / "data").symlink_to(ROOT / "scenes/data")

    def tandem(self, *arguments, status=0):
        ran = subprocess.run(
            [BINARY, *arguments], cwd=self.folder, capture_output=True, text=True, timeout=300, check=False
        )
        self.assertEqual(ran.returncode, status, ran.stderr)
        return ran.stderr

    def assert_same(self, farmed, direct):
        first, second = (array("f", (self.folder / it).read_bytes().split(b"\n", 3)[3]) for it in [farmed, direct])
        self.assertLess(max(abs(a - b) / (a + b + 1e-3) for a, b in zip(first, second, strict=True)), 1e-4)

    def farm_with_a_cancelled_task(self, flags, tasks):
        command = ["farm", self.scene.name, "--out", f"{NAME}.pfm", *flags]
        self.assertIn(f"submitted {tasks} of {tasks}", self.tandem(*command, "--no-wait", "--sbatch=--hold"))
        jobs = sorted(set(slurm("squeue", "--noheader", "--format=%F").split()), key=int)
        slurm("scancel", f"{jobs[0]}_7")
        slurm("scontrol", "release", ",".join(jobs))
        wait_for(lambda: not slurm("squeue", "--noheader"))
        pictures = {path: path.stat().st_mtime_ns for path in self.folder.glob("*.pfm")}
        messages = self.tandem(*command)
        self.assertIn(f"submitted 1 of {tasks} tasks; {tasks - 1} were done", messages)
        self.assertEqual({path: path.stat().st_mtime_ns for path in pictures}, pictures)
        self.assertIn("nothing is left to do", self.tandem(*command))
        return len(pictures)

    def test_a_still_in_8_parts_equals_the_direct_one_after_a_cancelled_task(self):
        # Enough for a guide.
        flags = "--size 160x90 --spp 72 --shutter 0".split()
        self.assertEqual(self.farm_with_a_cancelled_task(flags, 8), 0)
        self.tandem(self.scene, *flags, "--device", "cpu", "--screenshot", "direct.pfm")
        self.assert_same(f"{NAME}.pfm", "direct.pfm")

    def test_an_animation_of_10_frames_equals_the_direct_one_after_a_cancelled_task(self):
        flags = "--size 64x36 --spp 8 --frames 5..15 --fps 3".split()
        self.assertEqual(self.farm_with_a_cancelled_task(flags, 10), 9)
        self.tandem(self.scene, *flags, "--device", "cpu", "--screenshot", "direct.pfm")
        for frame in range(5, 15):
            self.assert_same(f"{NAME}-{frame:04}.pfm", f"direct-{frame:04}.pfm")

    def test_a_rerun_adds_nothing_to_what_is_queued_and_gpus_are_asked_for(self):
        command = [
            "farm",
            self.scene,
            *"--size 32x18 --frames 0..2 --parts 2 --gpus 1 --device cpu --out a#.png".split(),
        ]
        self.tandem(*command, "--no-wait", "--sbatch=--hold")
        self.assertIn("submitted 0 of 4 tasks; 0 were done and 4 under way", self.tandem(*command, "--no-wait"))
        self.assertIn("0 were done and 2 under way", self.tandem(*command[:5], "1", *command[6:], "--no-wait"))
        self.assertIn("`scancel ", self.tandem(*command, "--seed", "1", status=1))
        (job,) = re.findall(r"(\d+) gres.gpu:1 .*render", slurm("squeue", "--noheader", "--format=%F %b %j"))
        slurm("scontrol", "release", job)
        self.assertRegex(self.tandem(*command), r"saved .*a0.png to .*a1.png")

    def test_a_task_whose_scene_has_changed_writes_nothing(self):
        self.tandem("farm", self.scene, *"--size 8x8 --parts 1 --no-wait --sbatch=--hold --out a.png".split())
        self.scene.write_text("Scene()")
        slurm("scontrol", "release", slurm("squeue", "--noheader", "--format=%F").strip())
        wait_for(lambda: not slurm("squeue", "--noheader"))
        (log,) = self.folder.glob("a.png.farm/*/*.log")
        self.assertTrue("has changed since" in log.read_text() and not (self.folder / "a.png").exists())

    def test_a_task_that_fails_is_named_with_its_log(self):
        command = ["farm", self.scene, "--parts", "2", "--device", "cuda:99", "--out", "a.png"]
        log = re.search(r"2 of the tasks did not finish; see (.*)\. The same", self.tandem(*command, status=1))[1]
        self.assertIn("cannot use CUDA", Path(log).read_text())
