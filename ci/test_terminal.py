"""A headless render in a terminal."""

import json
import os
import pty
import signal
import subprocess
import tempfile
import unittest
from array import array
from pathlib import Path

from pictures import BINARY, render


class Terminal(unittest.TestCase):
    def test_a_bar_shows_progress_and_ctrl_c_saves_what_is_done(self):
        ours, theirs = pty.openpty()
        with tempfile.TemporaryDirectory() as folder:
            flags = "--device cpu --size 96x54 --spp 16000000 --screenshot a.pfm --stats a.json".split()
            process = subprocess.Popen([BINARY, *flags], cwd=folder, stderr=theirs, env=os.environ | {"TERM": "xterm"})
            self.addCleanup(process.kill)
            os.close(theirs)
            shown = b""
            while b"Mrays/s" not in shown:
                shown += os.read(ours, 4096)
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(60), 130)
            os.close(ours)
            self.assertIn(b"%", shown)
            self.assertIn(json.loads(Path(folder, "a.json").read_text())["spp"], range(1, 16000000))
            saved = array("f", Path(folder, "a.pfm").read_bytes().split(b"\n", 3)[3])
        finished = render([BINARY], "--device cpu --size 96x54 --spp 64").radiance
        self.assertAlmostEqual(sum(saved) / sum(finished), 1, delta=0.05)

    def test_statistics_can_go_to_standard_output(self):
        with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("a") as log:
            log.write("before\n")
            log.flush()
            flags = "--device cpu --size 8x8 --spp 2 --screenshot a.png --stats /dev/stdout".split()
            subprocess.run([BINARY, *flags], cwd=folder, stdout=log, stderr=subprocess.DEVNULL, check=True)
            before, stats = Path(log.name).read_text().split("\n", 1)
        self.assertEqual((before, json.loads(stats)["spp"]), ("before", 2))
