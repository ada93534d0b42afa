"""The library's examples, as `cargo test` has built them, under Xvfb."""

import re
import subprocess

from pictures import BINARY, ROOT, render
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
        # An emissive quad that fills the view shows the picture as radiance.
        (self.folder / "a.ron").write_text("""Scene(
            camera: (position: (0, 4.5, 0), look_at: (0, 0, 0), up: (0, 0, -1), fov: 90),
            materials: {"picture": Emissive(radiance: (1, 1, 1), texture: "hello.png")},
            nodes: [(shape: Quad(size: (16, 9)), material: "picture")],
        )""")
        radiance = render([BINARY, self.folder / "a.ron"], "--device cpu --size 16x9").radiance

        def color(column, row_from_bottom):
            return radiance[3 * (16 * row_from_bottom + column) :][:3]

        red, green, blue = color(8, 4)
        self.assertTrue(red > green > 1.3 * blue > 0.05, "the ball is gold")
        red, green, blue = color(0, 8)
        self.assertTrue(0.3 < red < green < blue, "the sky is pale blue")
        self.assertGreater(min(color(0, 0)), 0.4, "the floor is in the sun")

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
