"""The add-on in a real Blender under Xvfb, driven by xdotool. BLENDER names the program, which may be Debian's."""

import json
import os
import signal
import subprocess
from pathlib import Path

from pictures import BINARY, ROOT
from test_window import SCREEN, WindowCase, wait_for

VIEWPORT_WIDTH = 1000


def children(process):
    return "".join(path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children")).split()


class BlenderWindow(WindowCase):
    def setUp(self):
        super().setUp()
        self.size = SCREEN
        command = [os.environ.get("BLENDER", "blender"), "--factory-startup", "--window-geometry", "0", "0"]
        command += [*map(str, SCREEN), "--python", ROOT / "ci/blender_window.py"]
        # Blender takes its Python from the PATH.
        environment = self.env | {"HOME": str(self.folder), "PATH": os.defpath, "TANDEM_BINARY": str(BINARY)}
        log = self.enterContext((self.folder / "log").open("w"))
        self.process = self.enterContext(
            subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)
        )
        self.addCleanup(self.process.kill)
        self.wait_until_done()
        window = self.xdotool("search --onlyvisible --name Blender").split()[0]
        self.xdotool(f"windowfocus {window} mousemove 300 500 sleep 0.3 mousemove 310 510")

    def tearDown(self):
        if folder := os.environ.get("KEEP"):
            pixels = bytearray(self.screen())
            pixels[0::3], pixels[2::3] = pixels[2::3], pixels[0::3]
            Path(folder, f"{self._testMethodName}.ppm").write_bytes(b"P6 %d %d 255\n" % SCREEN + pixels)
        self.assertNotIn("Traceback", (self.folder / "log").read_text())

    def state(self):
        file = self.folder / "state.json"
        return json.loads(file.read_text()) if file.exists() else {}

    def wait_until_done(self):
        wait_for(lambda: self.state().get("status") == "Done")

    def cube(self):
        """The mean column of the red pixels, if there are as many as the cube has."""
        pixels = self.screen()
        colors = enumerate(zip(pixels[0::3], pixels[1::3], pixels[2::3], strict=True))
        columns = [index % SCREEN[0] for index, (blue, green, red) in colors if red > 60 and max(blue, green) < red / 2]
        columns = [column for column in columns if column < VIEWPORT_WIDTH]
        return sum(columns) / len(columns) if len(columns) > 2000 else None

    def test_moving_an_object_sends_no_mesh(self):
        before = wait_for(self.cube)
        self.xdotool("key g sleep 0.5 key y sleep 0.3 key 3 sleep 0.3 key Return")
        wait_for(lambda: (self.cube() or 0) > before + 50)
        self.wait_until_done()
        state = self.state()
        self.assertEqual((state["mesh_reads"], state["last_load"]["is_live_edit"]), (1, True))

        moved = self.cube()
        self.xdotool("key KP_End")
        wait_for(lambda: abs((self.cube() or moved) - moved) > 10)

    def test_a_tandem_that_dies_is_reported_and_started_again(self):
        os.kill(self.state()["pid"], signal.SIGKILL)
        wait_for(lambda: "ended unexpectedly" in self.state()["status"])
        self.xdotool("key g sleep 0.5 key y sleep 0.3 key 1 sleep 0.3 key Return")
        self.wait_until_done()

    def test_f12_shows_the_picture_as_it_refines_and_escape_cancels(self):
        self.xdotool("key z sleep 1 key 6")
        wait_for(lambda: not children(self.process) and not self.cube())
        self.xdotool("key F12")
        wait_for(self.cube)
        self.assertTrue(self.state()["is_rendering"] and children(self.process))
        self.xdotool("key Escape")
        wait_for(lambda: not self.state()["is_rendering"] and not children(self.process))
