"""The library's examples, as `cargo test` has built them, under Xvfb."""

import re
import subprocess

from pictures import ROOT
from test_window import WindowCase, change, wait_for

EXAMPLES = ROOT / "target/debug/examples"


class Examples(WindowCase):
    def log(self):
        return (self.folder / "log").read_text()

    def leave(self):
        # They look at the keys once a frame, which may take long in a debug build.
        self.xdotool("keydown Escape")
        self.assertEqual(self.process.wait(60), 0)

    def test_hello_writes_a_picture(self):
        subprocess.run([EXAMPLES / "hello"], cwd=self.folder, check=True)
        self.assertGreater((self.folder / "hello.png").stat().st_size, 50_000)

    def test_a_click_breaks_what_is_under_the_pointer(self):
        self.launch([EXAMPLES / "debris"], (960, 540))
        wait_for(lambda: "5 left" in self.title())
        self.xdotool("mousemove 235 305 mousedown 1")
        wait_for(lambda: "4 left" in self.title())
        self.xdotool("mouseup 1 keydown r")
        wait_for(lambda: "5 left" in self.title())
        self.xdotool("keyup r")
        self.leave()

    def test_soft_bodies_fall_and_break(self):
        self.launch([EXAMPLES / "soft_bodies"], (960, 540))
        wait_for(lambda: "4059 atoms" in self.title() and any(self.screen()))
        before = self.screen()
        wait_for(lambda: re.search(r"\| \d{3,} bonds broken", self.title()))
        self.assertGreater(change(before, self.screen()), 0.5)
        self.leave()

    def test_a_pinball_is_launched_flipped_and_scores(self):
        self.launch([EXAMPLES / "pinball"], (480, 600))
        wait_for(lambda: "score 0 | 3 balls" in self.title() and any(self.screen()))
        before = self.screen()

        def play():
            self.xdotool("keydown space keydown Left keydown Right sleep 0.15 keyup Left keyup Right sleep 0.15")
            self.xdotool("keyup space sleep 0.05")
            return all(re.search(f"^{event}: ", self.log(), re.MULTILINE) for event in ["launch", "bumper", "flipper"])

        wait_for(lambda: play() and re.search(r"score [1-9]\d+", self.title()))
        self.assertGreater(change(before, self.screen()), 0.5)
        self.leave()
