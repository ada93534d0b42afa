"""A render that is cut short saves what is done, and does not pass for a whole one."""

import json
import signal
import subprocess
import tempfile
import time
import unittest
from array import array
from pathlib import Path

from pictures import BINARY, ROOT, render
from test_window import wait_for

ENDLESS = "--device cpu --size 96x54 --spp 16000000"
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def cpu_seconds(process):
    return int(Path(f"/proc/{process.pid}/stat").read_text().split()[13]) / 100


class Signals(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, flags, before=()):
        """Returns once it is tracing."""
        command = [*before, BINARY, *flags.split()]
        process = self.enterContext(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True))
        self.addCleanup(process.kill)
        wait_for(lambda: process.poll() is not None or cpu_seconds(process) > 1)
        return process

    def interrupt(self, flags, number):
        # Whatever started the tests may ignore the signal, and that is inherited.
        process = self.start(flags, before=["env", "--default-signal"])
        process.send_signal(number)
        self.assertEqual(process.wait(60), 128 + number)
        return process.stderr.read()

    def test_each_signal_saves_the_picture_and_the_checkpoint(self):
        finished = render([BINARY], "--device cpu --size 96x54 --spp 64").radiance
        for number in SIGNALS:
            with self.subTest(number.name):
                flags = f"{ENDLESS} --screenshot {number}.pfm --stats a.json --checkpoint {number}.state"
                self.assertIn("interrupted; saved", self.interrupt(flags, number))
                stats = json.loads((self.folder / "a.json").read_text())
                self.assertIs(stats["complete"], False)
                saved = array("f", (self.folder / f"{number}.pfm").read_bytes().split(b"\n", 3)[3])
                self.assertAlmostEqual(sum(saved) / sum(finished), 1, delta=0.05)
                resumed = f"--device cpu --size 96x54 --spp 1 --checkpoint {self.folder}/{number}.state --resume"
                self.assertIn(f"going on from {stats['spp']} spp", render([BINARY], resumed).messages)

    def test_a_bake_saves_too(self):
        flags = f"bake {ROOT}/scenes/trellis.ron --device cpu --size 128 --spp 16000000 --no-guiding --out baked"
        process = self.start(f"{flags} --checkpoint a.state")
        # Unwrapping comes first, and may take longer than `start` waits.
        wait_for((self.folder / "a.state").exists)
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(60), 128 + signal.SIGTERM)
        self.assertIn("interrupted; saved", process.stderr.read())
        self.assertTrue((self.folder / "baked/lightmap-0.exr").exists())

    def test_a_sequence_and_a_part_leave_nothing_half_drawn(self):
        for flags, message in [
            ("--frames 3..9", "--frames 3..9 are left"),
            ("--region 9x9+0+0", "only if it is whole"),
        ]:
            self.assertIn(message, self.interrupt(f"{ENDLESS} {flags} --screenshot a.exr", signal.SIGTERM))
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_under_nohup_a_hang_up_is_ignored(self):
        process = self.start(f"{ENDLESS} --screenshot a.png", before=["nohup"])
        process.send_signal(signal.SIGHUP)
        time.sleep(0.5)
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(60), 128 + signal.SIGTERM)

    def test_the_next_run_clears_the_temporary_file_of_a_killed_one(self):
        flags = "--device cpu --size 3000x2000 --spp 1 --bounces 0 --screenshot a.exr"
        process = self.enterContext(subprocess.Popen([BINARY, *flags.split()], cwd=self.folder))
        self.addCleanup(process.kill)
        wait_for(lambda: cpu_seconds(process) > 0.1 and list(self.folder.iterdir()))
        process.kill()
        process.wait()
        self.assertEqual([path.name[:8] for path in self.folder.iterdir()], [".tandem-"])
        self.assertEqual(self.start("--device cpu --size 8x8 --spp 1 --screenshot b.png").wait(60), 0)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["b.png"])
