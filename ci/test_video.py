"""Videos, as ffmpeg decodes them."""

import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from pictures import BINARY

SCENE = """Scene(
    camera: (position: (0, 0, 5), look_at: (0, 0, 0)),
    film: (tone: Srgb),
    sky: Uniform(color: "#3060c0"),
    materials: {"lamp": Emissive(radiance: "#e08020")},
    nodes: [(shape: Box(size: (3, 1, 0.1)), material: "lamp")],
)"""
FLAGS = "scene.ron --device cpu --size 64x48 --spp 2 --turntable 1 --fps 8"


class Video(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "scene.ron").write_text(SCENE)

    def run_tandem(self, name, flags="", **options):
        command = [BINARY, *f"{FLAGS} {flags}".split(), f"--screenshot={name}"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False, **options)

    def frames(self, name):
        """RGBA bytes of each frame. Only libvpx decodes the alpha of a WebM file."""
        decoder = ["-c:v", "libvpx-vp9"] if name.endswith("webm") else []
        command = [
            "ffmpeg",
            *decoder,
            "-i",
            f"file:{self.folder / name}",
            *"-vsync 0 -f rawvideo -pix_fmt rgba -".split(),
        ]
        data = subprocess.run(command, capture_output=True, check=True).stdout
        size = 4 * 64 * 48
        return [data[start : start + size] for start in range(0, len(data), size)]

    def assert_pixel(self, frame, x, y, expected):
        for found, code in zip(frame[4 * (64 * y + x) :][:4], expected, strict=True):
            self.assertAlmostEqual(found, code, delta=6)

    def test_each_format_has_the_frames_and_the_colours_under_any_name(self):
        for name in ["-y; touch $(x) %d.mp4", "pipe:1.webm", "a b.GIF"]:
            with self.subTest(name):
                self.assertEqual(self.run_tandem(name).returncode, 0)
                frames = self.frames(name)
                self.assertEqual(len(frames), 8)
                self.assert_pixel(frames[0], 2, 2, [0x30, 0x60, 0xC0, 255])
                self.assert_pixel(frames[0], 22, 24, [0xE0, 0x80, 0x20, 255])
                self.assert_pixel(frames[2], 22, 24, [0x30, 0x60, 0xC0, 255])
                probe = ["ffprobe", "-of", "json", "-show_format", f"file:{self.folder / name}"]
                details = json.loads(subprocess.run(probe, capture_output=True, check=True).stdout)
                self.assertAlmostEqual(float(details["format"]["duration"]), 1, delta=0.02)
        self.assertEqual(len(list(self.folder.iterdir())), 4)

    def test_webm_and_gif_keep_transparency(self):
        for name in ["a.webm", "a.gif"]:
            self.run_tandem(name, "--transparent")
            first = self.frames(name)[0]
            self.assertEqual([first[4 * (64 * 2 + 2) + 3] < 4, first[4 * (64 * 24 + 32) + 3] > 250], [True, True])

    def test_a_missing_or_failing_ffmpeg_is_named_and_the_old_file_stays(self):
        (self.folder / "a.mp4").write_text("old")
        env = os.environ | {"PATH": str(self.folder)}
        self.assertRegex(self.run_tandem("a.mp4", env=env).stderr, "a.mp4: .*needs the program ffmpeg")
        self.assertEqual(self.run_tandem("a.gif", env=env).returncode, 0)
        (self.folder / "ffmpeg").write_text("#!/bin/sh\necho Unknown encoder >&2\nexit 1\n")
        (self.folder / "ffmpeg").chmod(0o755)
        failed = self.run_tandem("a.mp4", env=env)
        self.assertEqual((failed.returncode, "Unknown encoder" in failed.stderr), (1, True))
        self.assertEqual((self.folder / "a.mp4").read_text(), "old")

    def test_ctrl_c_keeps_the_frames_so_far(self):
        command = ["env", "--default-signal", BINARY, *FLAGS.split(), "--frames=0..9999999", "--screenshot=a.mp4"]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, start_new_session=True) as process:
            time.sleep(3)
            os.killpg(process.pid, signal.SIGINT)
            self.assertEqual(process.wait(60), 130)
        self.assertGreater(len(self.frames("a.mp4")), 0)
