"""Look development in the real window, under Xvfb."""

import os
import re
import shutil
import struct
import subprocess
import time

from panels import PanelCase
from pictures import BINARY
from test_large import full_disk
from test_window import change, wait_for

SIZE = 640, 480
# In the picture: near the middle, and clear of the gizmo.
ON_IT = 145, 285
SQUARE = "mtllib a.mtl\nv -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nusemtl paint\nf 1 2 3 4\n"
SCENE = """// My scene.\r
Scene(\r
    camera: (position: (0, 0, 9), look_at: (0, 0, 0)), // Head on.\r
    sky: Uniform(color: (1.0, 1.0, 1.0)),\r
    nodes: [(shape: Mesh(file: "a.obj"))],\r
)\r
"""


class EditorCase(PanelCase):
    def setUp(self):
        super().setUp()
        (self.folder / "a.obj").write_text(SQUARE)
        (self.folder / "a.mtl").write_text("newmtl paint\nKd 0.6 0 0\n")
        self.scene = self.folder / "scene.ron"
        self.scene.write_bytes(SCENE.encode())

    def edit(self, file, *flags, **options):
        self.open_with_panels(file, "--device", "cpu", "--bounces", "1", *flags, size=SIZE, **options)

    def colour(self, place=ON_IT):
        blue, green, red = self.screen()[3 * (place[1] * SIZE[0] + place[0]) :][:3]
        channels = {"red": red, "green": green, "blue": blue}
        strongest, second, _ = sorted(channels, key=channels.get, reverse=True)
        return strongest if channels[strongest] > 1.5 * channels[second] + 20 else "grey"

    def becomes(self, colour, place=ON_IT):
        wait_for(lambda: self.colour(place) == colour)

    def recolour(self, code):
        self.click_at(ON_IT)
        self.click("Material")
        self.fill(code, group="color", role="TextInput")

    def log(self):
        return (self.folder / "log").read_text()


class Editor(EditorCase):
    def test_a_model_is_recoloured_undone_redone_saved_and_opened_again(self):
        self.edit("a.obj")
        self.becomes("red")
        self.recolour("00cc00")
        self.becomes("green")
        wait_for(lambda: "a.obj *" in self.title())
        self.xdotool("key ctrl+z")
        self.becomes("red")
        wait_for(lambda: "*" not in self.title())
        self.xdotool("key ctrl+y")
        self.becomes("green")
        self.xdotool("key ctrl+s")
        wait_for((self.folder / "a.ron").exists)
        self.quit()
        self.assertIn('"paint": Adjusted(color: (0, 0.6038, 0))', (self.folder / "a.ron").read_text())
        self.edit("a.ron")
        self.becomes("green")
        self.assertNotIn("*", self.title())

    def test_a_broken_save_shows_its_error_over_the_last_picture_until_it_is_repaired(self):
        def printed_position():
            start = len(self.log())
            self.xdotool("key p")
            return wait_for(lambda: re.search(r"camera: \(position: \((.*?)\)", self.log()[start:]))[1]

        self.edit("scene.ron")
        home = printed_position()
        self.xdotool("key ctrl+1 keydown w sleep 0.25 keyup w sleep 1")
        flown = printed_position()
        self.assertNotEqual(flown, home)
        corner = 15, SIZE[1] - 38
        self.scene.write_text(SCENE.replace("sky: Uni", "sky: Multi"))
        wait_for(lambda: "error: scene.ron:4: " in self.log())
        self.becomes("red", corner)
        self.assertEqual(self.colour(), "red")
        self.scene.write_text(SCENE.replace("nodes:", 'materials: {"paint": Diffuse(color: (0, 0, 0.6))}, nodes:'))
        self.becomes("blue")
        self.becomes("grey", corner)
        self.assertEqual(printed_position(), flown)
        (kept,) = (self.folder / "state/tandem/unsaved").glob("*.ron")
        self.assertIn("bookmarks", kept.read_text(), "the edit that the file displaced")

    def test_a_mesh_and_its_materials_are_read_again_when_they_change(self):
        self.edit("scene.ron")
        (self.folder / "a.mtl").write_text("newmtl paint\nKd 0 0 0.6\n")
        self.becomes("blue")
        (self.folder / "new.obj").write_text(SQUARE.replace("-1 0", "0 0"))
        (self.folder / "new.obj").replace(self.folder / "a.obj")
        self.becomes("grey")

    def test_a_drag_is_one_step_and_closing_loses_no_edit(self):
        self.edit("scene.ron")
        self.click_at(ON_IT)
        self.drag("move y", (0, -66))
        self.becomes("grey")
        self.xdotool("sleep 0.2 key ctrl+z")
        wait_for(lambda: "*" not in self.title())
        self.xdotool("key ctrl+y")
        self.quit()
        self.assertEqual(self.scene.read_bytes(), SCENE.encode())
        self.edit("scene.ron")
        self.becomes("grey")
        self.xdotool("key ctrl+s")
        wait_for(lambda: self.scene.read_bytes() != SCENE.encode())
        before, after = SCENE.split('"a.obj")')
        self.assertRegex(
            self.scene.read_bytes().decode().removeprefix(before).removesuffix(after),
            r'^"a.obj"\), position: \(0, (0\.9|1\.0)\d*, 0\)$',
        )

    def test_what_is_being_typed_is_saved_and_a_field_that_is_only_visited_keeps_its_digits(self):
        self.scene.write_text(SCENE.replace('"a.obj")', '"a.obj"), position: (0.0123456, 0, 0)'))
        self.edit("scene.ron")
        self.click_at(ON_IT)
        self.click(group="position", role="SpinButton")
        self.xdotool("key Tab sleep 0.2 key Tab sleep 0.2 key ctrl+a type 2,5")
        self.xdotool("sleep 0.2 key ctrl+s")
        wait_for(lambda: "position: (0.0123456, 0, 2.5)" in self.scene.read_text())

    def test_focusing_at_a_bookmark_changes_only_that_and_saving_moves_nothing(self):
        near = 'bookmarks: {"1": (position: (0, 0, 5), look_at: (0, 0, -9)%s)},\r\n    sky:'
        self.scene.write_bytes(SCENE.replace("sky:", near % "").encode())
        self.edit("scene.ron")
        self.xdotool("key 1 sleep 0.5 keydown ctrl")
        self.click_at(ON_IT)
        self.xdotool("keydown s sleep 0.2 keyup ctrl sleep 0.3 keyup s")
        wait_for(lambda: "focus_distance" in self.scene.read_text())
        saved = re.sub(r"4\.9999\d*|5\.0000\d*", "5", self.scene.read_bytes().decode())
        self.assertEqual(saved, SCENE.replace("sky:", near % ", focus_distance: 5"))
        self.xdotool("key p")
        wait_for(lambda: "position: (0, 0, 5), look_at: (0, 0, 0" in self.log().replace("-0.0000", "0"))
        self.xdotool("key ctrl+z sleep 1")
        wait_for(lambda: self.xdotool("key p") or "position: (0, 0, 5), look_at: (0, 0, -9)" in self.log())

    def test_a_focal_length_replaces_the_field_of_view(self):
        self.scene.write_text(SCENE.replace("look_at:", "fov: 30, look_at:"))
        self.edit("scene.ron")
        self.click("Camera")
        self.click(group="focal_length", role="SpinButton")
        self.xdotool("key ctrl+a type 85")
        self.xdotool("sleep 0.2 key ctrl+s")
        wait_for(lambda: "(position: (0, 0, 9), look_at: (0, 0, 0), focal_length: 85)" in self.scene.read_text())

    def test_the_timeline_is_scrubbed_and_a_keyed_value_gets_a_key_there(self):
        self.edit("scene.ron")
        self.click_at(ON_IT)
        self.key("k")
        self.click("timeline")
        self.drag("move y", (0, -66))
        self.becomes("grey")
        self.click("Rewind")
        self.becomes("red")
        self.key("ctrl+s")
        self.assertRegex(
            self.scene.read_text(), r"\(time: 0, position: \(0, 0, 0\).*\n.*\(time: 2, position: \(0, [01]\."
        )

    def test_the_outliner_searches_hides_folds_and_follows_the_selection(self):
        balls = "".join(f'(name: "ball {n}", shape: Sphere(), position: (0, 0, 99)), ' for n in range(40))
        self.scene.write_text(SCENE.replace("nodes: [", f'nodes: [(name: "balls", children: [{balls}]), '))
        self.edit("scene.ron")
        self.assertFalse(self.controls("a.obj"))
        self.click_at(ON_IT)
        self.click("show a.obj")
        self.becomes("grey")
        self.fill("ll 39", "Search")
        self.assertEqual([len(self.controls(name)) for name in ["ball 39", "ball 38", "a.obj"]], [1, 0, 0])
        self.fill(" ", "Search")
        self.xdotool(f"mousemove {SIZE[0] - 100} 80 click --repeat 40 --delay 20 4")
        self.click("fold balls")
        self.assertEqual([len(self.controls(name)) for name in ["ball 0", "a.obj"]], [0, 1])
        self.drag("a.obj", (0, -21))
        self.key("ctrl+s")
        self.assertRegex(self.scene.read_text(), r'\(0, 0, 99\)\), \(shape: Mesh\(file: "a.obj"\), visible: false\)')

    def test_movement_keys_go_by_their_place(self):
        subprocess.run(["setxkbmap", "fr"], env=self.env, check=True)
        self.edit("scene.ron")
        # AZERTY has Z where QWERTY has W, and the other way round.
        for key, distance in [("w", r"9\)"), ("z", r"8\.")]:
            self.hold(key)
            self.key("p")
            self.assertRegex(self.log().split("camera: ")[-1], rf"^\(position: \(0, 0, {distance}")
        self.xdotool("key ctrl+ampersand")
        wait_for(lambda: "*" in self.title())
        self.key("ctrl+z")
        wait_for(lambda: "*" not in self.title())

    def test_scattered_copies_are_recoloured_apart_from_their_ground(self):
        balls = '"a.obj"), scatter: [(shape: Sphere(radius: 0.3), count: 200, material: "ball")]'
        blue = 'materials: {"ball": Diffuse(color: (0, 0, 0.6))}, nodes:'
        self.scene.write_text(SCENE.replace('"a.obj")', balls).replace("nodes:", blue))
        self.edit("scene.ron")
        self.becomes("blue")
        self.recolour("00cc00")
        self.becomes("green")

    def test_a_folder_that_is_made_anew_is_still_watched(self):
        export = self.folder / "export"
        self.scene.write_text(SCENE.replace("a.obj", "export/a.obj"))
        for paint, colour in [("0.6 0 0", "red"), ("0 0.6 0", "green"), ("0 0 0.6", "blue")]:
            shutil.rmtree(export, ignore_errors=True)
            time.sleep(0.5 if colour == "blue" else 0)
            export.mkdir()
            (export / "a.obj").write_text(SQUARE)
            (export / "a.mtl").write_text(f"newmtl paint\nKd {paint}\n")
            if colour == "red":
                self.edit("scene.ron")
            self.becomes(colour)

    def test_edits_outlast_a_file_that_is_broken_for_a_while(self):
        self.edit("scene.ron")
        self.recolour("00cc00")
        self.quit()
        self.scene.write_text("Scene(")
        self.launch([BINARY, "scene.ron", "--size", "640x480"], SIZE, preexec_fn=os.setsid)
        self.becomes("red", (15, SIZE[1] - 12))
        self.scene.write_text("Scene((")
        time.sleep(2)
        self.scene.write_bytes(SCENE.encode())
        self.becomes("green")

    def test_edits_that_cannot_be_kept_hold_up_quitting_and_are_then_saved_elsewhere(self):
        (self.folder / "state").touch()
        self.open("scene.ron")
        self.xdotool("key ctrl+1 key Escape")
        wait_for(lambda: "do this again" in self.log())
        self.quit()
        self.assertIn("bookmarks", (self.folder / "scene-unsaved-1.ron").read_text())

    def test_a_full_disk_leaves_the_scene_as_it_was(self):
        self.launch([BINARY, "scene.ron", "--size", "64x48"], (64, 48), preexec_fn=full_disk, stderr=subprocess.DEVNULL)
        wait_for(lambda: "spp" in self.title())
        self.xdotool("key ctrl+1 key ctrl+s")
        wait_for(lambda: "cannot be written" in self.title())
        self.assertEqual(self.scene.read_bytes(), SCENE.encode())

    def test_a_large_snapshot_is_drawn_in_the_background(self):
        self.open("scene.ron", "--device", "cpu", size=(40, 30))
        self.xdotool("key shift+p")
        saved = self.folder / "tandem-0001.png"
        wait_for(saved.exists)
        self.assertEqual(struct.unpack_from(">II", saved.read_bytes(), 16), (120, 90))

    def test_with_no_terminal_an_error_is_on_the_screen_and_with_one_it_ends_the_program(self):
        self.scene.write_text("Scene(")
        ran = subprocess.run(
            [BINARY, self.scene], env=self.env, capture_output=True, text=True, timeout=60, check=False
        )
        self.assertEqual((ran.returncode, "scene.ron:1: " in ran.stderr), (1, True))
        self.launch([BINARY, "scene.ron", "--size", "640x480"], SIZE, preexec_fn=os.setsid)
        self.becomes("red", (15, SIZE[1] - 12))
        self.scene.write_text(SCENE)
        self.becomes("red")

    def test_a_scene_that_fails_to_open_leaves_the_open_one_with_its_edits(self):
        dialog = self.folder / "zenity"
        dialog.write_text(f"#!/bin/sh\nsleep 0.5\ncat {self.folder}/answer\n")
        dialog.chmod(0o755)
        self.env |= {"PATH": f"{self.folder}:{self.env['PATH']}", "DBUS_SESSION_BUS_ADDRESS": "unix:path=none"}
        (self.folder / "broken.ron").write_text("Scene(nods: [])")
        (self.folder / "blue.ron").write_text("Scene(sky: Uniform(color: (0, 0, 1)))")
        self.edit("scene.ron")
        self.recolour("00cc00")
        self.becomes("green")

        (self.folder / "answer").write_text(f"{self.folder}/broken.ron\n")
        self.xdotool("key ctrl+o")
        wait_for(lambda: "broken.ron:1" in self.log())
        self.xdotool("key ctrl+z")
        self.becomes("red")
        self.xdotool("key ctrl+y")
        self.becomes("green")

        (self.folder / "answer").write_text(f"{self.folder}/blue.ron\n")
        self.xdotool("key ctrl+o")
        self.becomes("blue")
        self.quit()
        (draft,) = (self.folder / "state/tandem/unsaved").iterdir()
        self.assertIn("Adjusted", draft.read_text())
        self.assertEqual([path.stat().st_mode & 0o077 for path in (draft, draft.parent)], [0, 0])

    def test_no_size_spoils_the_view_and_escape_does_not_quit(self):
        self.edit("scene.ron")
        before = self.screen()
        for size in ["20 20", "1 1", "400 22", "16000 16000"]:
            with self.subTest(size):
                self.xdotool(f"windowsize {self.window} {size} sleep 1 windowsize {self.window} {SIZE[0]} {SIZE[1]}")
                self.xdotool("sleep 0.5 key Escape sleep 0.2 key Escape")
                self.assertLess(change(before, self.settled()), 2)
        self.quit()

    def test_a_size_past_the_screen_is_fitted_to_it(self):
        self.launch([BINARY, *"scene.ron --size 16000x16000 --device cpu --stats stats.json".split()], SIZE)
        self.assertIn("720x720", self.xdotool(f"getwindowgeometry {self.window}"))
        wait_for(lambda: "spp" in self.title())
        self.quit()

    def test_a_scene_that_does_not_fit_beside_the_open_one_is_refused(self):
        crowd = "(shape: Quad(), visible: false, scatter: [(shape: Sphere(), count: 200000)]), (shape: Mesh"
        self.scene.write_text(SCENE.replace("(shape: Mesh", crowd))
        self.edit("scene.ron", "--memory", "220")
        self.scene.write_text(self.scene.read_text().replace("200000", "200001"))
        wait_for(lambda: "for the scene that is open" in self.log())
        self.becomes("red")
        self.quit()
