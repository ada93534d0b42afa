"""A whole product shot, built in the real window without editing any text."""

import os
import shutil
import struct
from pathlib import Path

from panels import PanelCase, centre
from pictures import ROOT
from test_window import change, wait_for

SIZE = 800, 700
FOX = Path(os.environ.get("SHARED", "none")) / "assets/gltf/Fox/Fox.glb"
VASE = ROOT / "scenes/gallery/data/vase.obj"


class Shot(PanelCase):
    def setUp(self):
        super().setUp()
        # A desktop with neither a portal nor zenity.
        tools = self.folder / "tools"
        tools.mkdir()
        (tools / "xdotool").symlink_to(shutil.which("xdotool"))
        self.env |= {"PATH": str(tools), "DBUS_SESSION_BUS_ADDRESS": "unix:path=none"}
        shutil.copy(VASE, self.folder / "vase.obj")
        shutil.copy(ROOT / "docs/gallery/sun.jpg", self.folder / "label.jpg")
        self.second_model = Path(shutil.copy(FOX if FOX.exists() else ROOT / "scenes/data/trellis.obj", self.folder))

    def start(self, file):
        self.open_with_panels(file, "--device", "cpu", "--bounces", "2", "--denoise=off", size=SIZE)

    def saved_text(self):
        self.key("ctrl+s")
        return (self.folder / "vase.ron").read_text()

    def count_history(self, item):
        """Repeats Undo or Redo for as long as the menu offers it."""
        for count in range(50):
            self.click("Edit")
            if not self.find(item)["enabled"]:
                self.key("Escape")
                return count
            self.click(item)
        return None

    def test_a_shot_is_built_undone_redone_saved_opened_again_and_rendered(self):
        self.start("vase.obj")
        self.assertTrue(self.controls(role="Label")[0]["value"].startswith("orbit"))
        bare = self.saved_text()

        self.menu("Add", "Studio")
        self.menu("Add", "Model…")
        self.choose_file(self.second_model)
        self.find(self.second_model.stem)
        self.menu("Add", "Light", "softbox")
        self.click("Place by highlight")
        self.click_at(centre(self.find("viewport")))

        self.click("vase.obj")
        self.click("Material")
        self.click("texture", group="color")
        self.click("Image…")
        self.choose_file("label.jpg")
        self.find("remove texture")

        self.menu("Edit", "Duplicate")
        self.drag("move x", (-90, 0))
        self.click("Turn")
        self.click("Snap")
        self.drag("turn y", (55, 0))
        self.click("Object")
        self.fill("twin", group="name", role="TextInput")
        self.menu("Add", "Shape", "torus")
        self.menu("Edit", "Delete")
        built = self.saved_text()
        for expected in [
            r'name: "studio", shape: Plane',
            rf'file: "{self.second_model.name}"\), position',
            r'Rectangle\(name: "softbox", .*look_at',
            r'"label": Image\(file: "label.jpg"\)',
            r'name: "twin", position: \(-.*rotation: \(0, 45, 0\)',
        ]:
            self.assertRegex(built, expected)
        self.assertNotIn("Torus", built)
        self.assertLess(len(built.splitlines()), 32, built)

        steps = self.count_history("Undo")
        self.assertEqual((steps, self.saved_text()), (11, bare))
        self.assertEqual((self.count_history("Redo"), self.saved_text()), (steps, built))
        self.key("Escape")
        picture = self.viewport_pixels()
        self.quit()

        self.start("vase.obj")
        self.menu("File", "Recent files", str((self.folder / "vase.ron").resolve()))
        self.find("twin")
        self.assertLess(change(picture, self.viewport_pixels()), 3)
        self.menu("Render", "Render to a file…")
        self.menu("Common", "1920×1080")
        self.fill("1", group="stop after", role="SpinButton")
        self.click(group="denoise", role="CheckBox")
        self.click(group="transparent", role="CheckBox")
        self.fill("the shot.png", group="file", role="TextInput")
        left, top, right, bottom = self.find("viewport")["box"]
        self.assertAlmostEqual((right - left) / (bottom - top), 16 / 9, 1)
        self.click("Start")
        shot = self.folder / "the shot.png"
        wait_for(shot.exists)
        rgba = 6
        self.assertEqual(struct.unpack_from(">IIBB", shot.read_bytes(), 16), (1920, 1080, 8, rgba))
        self.find("Start, and replace the file")

    def viewport_pixels(self):
        """Above the messages, at the start of the fox's animation."""
        self.click("Play or pause")
        self.click("Rewind")
        self.xdotool("sleep 1")
        screen = self.settled()
        left, top, right, bottom = map(round, self.find("viewport")["box"])
        return b"".join(screen[3 * (y * SIZE[0] + left) : 3 * (y * SIZE[0] + right)] for y in range(top, bottom - 80))

    def test_a_new_scene_gets_a_preset_and_a_turntable_and_a_render_can_be_cancelled(self):
        self.start("vase.obj")
        self.key("ctrl+n")
        wait_for(lambda: "untitled" in self.title())
        self.menu("Add", "Shape", "text")
        self.click("Material")
        self.click("Library")
        self.click("gold")
        self.menu("Animate", "Turntable")
        self.key("ctrl+r")
        self.fill("32", group="size", role="SpinButton")
        self.fill("18", group="size", role="SpinButton", index=1)
        self.fill("turn.gif", group="file", role="TextInput")
        self.click("time", group="stop after")
        self.click("Start")
        self.click("Cancel")
        wait_for(lambda: "cancelled" in self.title())
        self.assertFalse((self.folder / "turn.gif").exists())
        self.click("samples")
        self.fill("1", group="stop after", role="SpinButton")
        self.click("Start")
        wait_for(lambda: "saved 96 frames" in self.title())
        self.key("ctrl+s")
        self.assertIn('"text": Metal(name: Gold', (self.folder / "untitled.ron").read_text())
