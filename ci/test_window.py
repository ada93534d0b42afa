"""The real window, under Xvfb, driven by xdotool. SPONZA names a large textured model to open too."""

import json
import os
import signal
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from pictures import BINARY, ROOT

SCREEN = 1280, 720
SPP = 8


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def change(before, after):
    """The mean difference of two pictures, in 8-bit codes."""
    return sum(abs(a - b) for a, b in zip(before, after, strict=True)) / len(before)


class WindowCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        arguments = (
            f"Xvfb -displayfd 1 -noreset -nolisten tcp -screen 0 {SCREEN[0]}x{SCREEN[1]}x24 -fbdir {self.folder}"
        )
        server = self.enterContext(
            subprocess.Popen(arguments.split(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        )
        self.addCleanup(server.terminate)
        self.env = os.environ | {
            "DISPLAY": f":{int(server.stdout.readline())}",
            "XDG_STATE_HOME": str(self.folder / "state"),
        }

    def xdotool(self, command):
        return subprocess.run(
            ["xdotool", *command.split()], env=self.env, capture_output=True, text=True, check=False
        ).stdout

    def open(self, *arguments, size=(320, 180), panels=False, **options):
        arguments += () if panels else ("--no-panels",)
        flags = ["--size", f"{size[0]}x{size[1]}", "--spp", str(SPP), "--stats", "stats.json", *arguments]
        self.launch([BINARY, *flags], size, **options)
        return self.settled()

    def launch(self, command, size, **options):
        """The window's title must start with the program's name. What the program prints goes to the file `log`."""
        log = self.enterContext((self.folder / "log").open("w"))
        self.process = self.enterContext(
            subprocess.Popen(command, cwd=self.folder, env=self.env, **{"stdout": log, "stderr": log} | options)
        )
        self.addCleanup(self.process.kill)
        self.window, self.size = wait_for(lambda: self.xdotool(f"search --name ^{command[0].name}").strip()), size
        self.xdotool(f"windowmove {self.window} 0 0 windowfocus {self.window} mousemove 20 20")

    def title(self):
        return self.xdotool(f"getwindowname {self.window}")

    def screen(self):
        """The window's pixels, three bytes each, from the XWD file that Xvfb draws into."""
        dump = (self.folder / "Xvfb_screen0").read_bytes()
        start = struct.unpack_from(">I", dump)[0] + 12 * struct.unpack_from(">I", dump, 76)[0]
        pixels = bytearray().join(dump[start + 4 * SCREEN[0] * y :][: 4 * self.size[0]] for y in range(self.size[1]))
        del pixels[3::4]
        return bytes(pixels)

    def settled(self, unlike=None):
        """The picture once it has all its samples and has stopped changing."""

        def finished():
            before = self.screen()
            time.sleep(0.6)
            return before == self.screen() != unlike and any(before) and f" {SPP} spp" in self.title() and before

        return wait_for(finished)

    def hold(self, key):
        self.xdotool(f"keydown {key} sleep 0.25 keyup {key}")

    def quit(self):
        key = "Escape" if "--no-panels" in self.process.args else "ctrl+q"
        # A key that follows its own last press within one frame is taken for auto-repeat.
        self.xdotool(f"key {key} sleep 0.2 key {key}")
        self.assertEqual(self.process.wait(60), 0)
        return json.loads((self.folder / "stats.json").read_text())


class Window(WindowCase):
    def test_each_control_moves_the_picture_and_r_brings_it_back(self):
        # The denoiser remembers the way there.
        home = self.open("--device", "cpu", "--frame-spp", "2", "--denoise=off")
        self.assertRegex(self.title(), rf"^tandem \| [\d.]+ frames/s, {SPP} spp, [\d.]+ Mrays/s, cpu 100%")
        picture = home
        for control in ["w", "s", "a", "d", "e", "q", "Left", "Right", "Up", "Down", "drag"]:
            with self.subTest(control):
                if control == "drag":
                    self.xdotool("mousedown 1 sleep 0.2 mousemove 90 30 sleep 0.2 mouseup 1")
                else:
                    self.hold(control)
                before, picture = picture, self.settled(unlike=picture)
                self.assertGreater(change(before, picture), 3)
        self.xdotool("key r")
        self.assertEqual(self.settled(unlike=picture), home)
        self.assertEqual(self.quit()["spp"], SPP)

    def test_a_held_key_acts_once_and_is_let_go_with_the_focus(self):
        before = self.open()
        self.xdotool("keydown p sleep 1.5 keyup p")
        self.assertEqual([path.name for path in self.folder.glob("*.png")], ["tandem-0001.png"])
        root = self.xdotool("search --maxdepth 0 --name .*").strip()
        self.xdotool(f"keydown d sleep 0.2 mousemove 900 650 windowfocus {root} sleep 0.2 keyup d")
        self.xdotool(f"windowfocus {self.window}")
        self.assertGreater(change(before, self.settled(unlike=before)), 3)
        self.process.send_signal(signal.SIGINT)
        self.assertEqual((self.process.wait(60), (self.folder / "stats.json").exists()), (0, True))

    def test_resizing_and_screenshots(self):
        self.open()
        for number, self.size in enumerate([(501, 333), (40, 300)], start=1):
            self.xdotool(f"windowsize {self.window} {self.size[0]} {self.size[1]} sleep 0.3")
            self.assertTrue(any(self.settled()[-300:]), "the new corner is painted")
            self.xdotool("key p")
            saved = self.folder / f"tandem-{number:04}.png"
            wait_for(saved.exists)
            self.assertEqual(struct.unpack_from(">II", saved.read_bytes(), 16), self.size)
        self.xdotool(f"windowsize {self.window} 1 1 sleep 0.5")
        self.quit()

    def test_a_model_opens_textured_and_can_be_flown_through(self):
        outside = self.open(os.environ.get("SPONZA", ROOT / "scenes/data/trellis.obj"))
        colours = {outside[at : at + 3] for at in range(0, len(outside), 3)}
        self.assertGreater(len(colours), 1000)
        self.hold("w")
        nearer = self.settled(unlike=outside)
        self.assertGreater(change(outside, nearer), 1)
        self.xdotool("key i")
        inside = self.settled(unlike=nearer)
        self.assertGreater(change(nearer, inside), 20)
        self.assertGreater(sum(inside) / len(inside), 10, "it is lit within")
        self.quit()

    def test_a_finished_picture_takes_no_processor_time_and_is_painted_again_when_uncovered(self):
        def wakings():
            tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
            lines = (line.split() for task in tasks for line in (task / "status").read_text().splitlines())
            return sum(int(words[1]) for words in lines if words[0].endswith("ctxt_switches:"))

        picture = self.open("--device", "cpu")
        before, started = wakings(), time.monotonic()
        time.sleep(2)
        self.assertLess(wakings() - before, 3 + 6 * (time.monotonic() - started))
        self.xdotool(f"windowunmap --sync {self.window}")
        wait_for(lambda: not any(self.screen()))
        self.xdotool(f"windowmap --sync {self.window}")
        wait_for(lambda: self.screen() == picture)

    def test_an_animation_plays_pauses_and_rewinds(self):
        flags = ["--size", "320x180", "--spp", str(SPP), "--frame-spp", "1", "--no-panels", "--stats", "stats.json"]
        self.launch([BINARY, ROOT / "scenes/carnival.ron", *flags, "--denoise=off", "--target-fps=1e5"], (320, 180))
        wait_for(lambda: "1 spp at 54x30" in self.title())
        self.xdotool("sleep 1 key space")
        paused = self.settled()
        self.xdotool("key BackSpace")
        start = self.settled(unlike=paused)
        self.assertGreater(change(paused, start), 3)
        self.xdotool("key space sleep 0.5 key space BackSpace sleep 0.5")
        self.assertEqual(self.settled(), start)
        self.assertEqual(self.quit()["motion"]["size"], [54, 30])
