"""The add-on as a whole: passes, animations, the viewport's session, exports and bad input."""

import json
import os
import subprocess
import sys
import time
import unittest
from contextlib import closing
from unittest import mock

import bpy
import numpy as np

from blender_stage import (
    FOLDER,
    N,
    camera,
    difference,
    diffuse,
    material,
    pattern,
    place,
    quiet,
    read,
    render,
    shape,
    start,
    warnings,
)
from pictures import BINARY
from test_blender_scenes import Stage

DEADLINE_SECONDS = 60
# It stands in for Blender's program, which the module lacks.
BLENDER_PROGRAM = f"""#!{sys.executable} -B
import runpy, sys
runpy.run_path(sys.argv[sys.argv.index("--python") + 1], run_name="__main__")
"""


def module(name):
    return sys.modules[f"tandem.{name}"]


def script(name, text):
    path = FOLDER / name
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


class Lit(Stage):
    def setUp(self):
        super().setUp()
        self.daylight()


class Output(Lit):
    def passes(self, engine):
        """Each pass of a multi-layer EXR, by the names of its channels."""
        bpy.utils.expose_bundled_modules()
        import OpenImageIO

        settings = self.scene.render.image_settings
        settings.media_type = "MULTI_LAYER_IMAGE"
        settings.file_format = "OPEN_EXR_MULTILAYER"
        self.scene.render.engine, self.scene.render.filepath = engine, str(FOLDER / "passes.exr")
        with quiet():
            bpy.ops.render.render(write_still=True)
        file = OpenImageIO.ImageInput.open(self.scene.render.filepath)
        channels, metadata, part = {}, {}, 0
        while file.seek_subimage(part, 0):
            names = [name.removeprefix("ViewLayer.") for name in file.spec().channelnames]
            channels |= dict(zip(names, np.moveaxis(file.read_image("float"), 2, 0), strict=True))
            metadata |= {each.name: each.value for each in file.spec().extra_attribs}
            part += 1
        return channels, metadata

    @unittest.skipIf(bpy.app.version < (5, 0), "the module lacks OpenImageIO")
    def test_passes(self):
        layer = bpy.context.view_layer
        for name in ("z", "mist", "position", "normal", "object_index", "material_index", "cryptomatte_object"):
            setattr(layer, f"use_pass_{name}", True)
        layer.tandem.use_pass_albedo = layer.tandem.use_pass_light = True
        self.cube.pass_index, self.ball.data.materials[0].pass_index = 3, 5
        for name, owner in [("sky", self.scene.world), ("sun", bpy.data.objects["SUN"])]:
            owner.lightgroup = layer.lightgroups.add(name=name).name
        (ours, metadata), (theirs, _) = self.passes("TANDEM"), self.passes("CYCLES")
        self.assertEqual(warnings(), "")
        self.assertLessEqual(set(theirs), set(ours))
        for name in theirs:
            if name.startswith("Crypto"):
                if name.endswith("00.r"):
                    self.assertGreater(np.mean(ours[name] == theirs[name]), 0.97)
            elif name.startswith("Combined"):
                self.assertAlmostEqual(ours[name].mean(), theirs[name].mean(), delta=0.01, msg=name)
            else:
                self.assertGreater(np.isclose(ours[name], theirs[name], rtol=0.02, atol=0.05).mean(), 0.9, name)
        self.assertEqual(max(ours[name].max() for name in ours if "Index" in name), 5)
        parts = ours["Emitted.G"] + ours["Direct.G"] + ours["Indirect.G"]
        np.testing.assert_allclose(parts, ours["Combined.G"], atol=1e-4)
        self.assertAlmostEqual(np.median(ours["Albedo.B"][ours["Albedo.R"] < 0.11]), 0.8, delta=0.02)
        self.assertIn("ViewLayer.CryptoObject", metadata.values())
        self.assertIn("Cube", next(json.loads(value) for key, value in metadata.items() if key.endswith("manifest")))

    def test_animation(self):
        for frame in (1, 3):
            self.cube.location.x = 2 * frame - 4
            self.cube.keyframe_insert("location", frame=frame)
        self.scene.frame_end, self.scene.render.filepath = 3, str(FOLDER / "frame#")
        with quiet():
            bpy.ops.render.render(animation=True)
        self.scene.frame_set(3)
        first, last, expected = read(FOLDER / "frame1.exr"), read(FOLDER / "frame3.exr"), render("CYCLES")
        self.assertLess(difference(last, expected, 8), 0.03)
        self.assertGreater(difference(first, expected, 8), 0.05)

    def test_settings_follow_cycles_until_they_are_set(self):
        self.scene.cycles.samples = 7
        self.assertEqual(self.scene.tandem.samples, 7)
        self.scene.tandem.samples = 2
        self.scene.cycles.samples = 9
        self.assertEqual(self.scene.tandem.samples, 2)
        noisy, again = render(), render()
        np.testing.assert_array_equal(noisy, again)
        self.scene.tandem.seed = 1
        self.assertFalse(np.array_equal(noisy, render()))
        self.scene.tandem.use_denoising = True
        denoised = render()
        self.scene.tandem.samples, self.scene.tandem.use_denoising = 256, False
        clean = render()
        self.assertLess(np.abs(denoised - clean).mean(), 0.7 * np.abs(noisy - clean).mean())

    def test_previews_come_and_cancelling_ends_tandem(self):
        self.scene.tandem.samples = 1 << 24
        final_render, previews, children = module("final_render").FinalRender, [], []
        follow = final_render.follow

        def follow_until_preview(render, process, shot):
            children.append(process.child)
            render.show_preview = previews.append
            render.engine = mock.Mock(wraps=render.engine, test_break=lambda: bool(previews))
            follow(render, process, shot)

        with mock.patch.object(final_render, "follow", follow_until_preview), quiet():
            bpy.ops.render.render()
        self.assertGreater(previews[0].pixels.mean(), 0.1)
        self.assertIsNotNone(children[0].poll())


class Viewport(Lit):
    def test_only_changes_are_sent(self):
        cameras = module("scene.cameras")
        session = self.enterContext(closing(module("viewport").Session(["--device=cpu"], lambda: None)))
        self.scene.tandem.preview_samples = 16
        mesh_data = module("scene.mesh_data")
        read_mesh = self.enterContext(mock.patch.object(mesh_data, "read", wraps=mesh_data.read))

        def on_update(scene, depsgraph):
            session.update_scene(depsgraph, None)

        def finished_frame():
            session.frame = None
            bpy.context.view_layer.update()
            deadline = time.monotonic() + DEADLINE_SECONDS
            while session.is_loading or not (session.frame and session.frame.fields["is_finished"]):
                self.assertEqual(session.error, "")
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.01)
                session.poll()
            return session.frame.pixels.reshape(64, 96, 4)

        def files():
            return {entry.name: entry.stat().st_mtime_ns for entry in os.scandir(session.folder.name)}

        depsgraph = bpy.context.evaluated_depsgraph_get()
        on_update(self.scene, depsgraph)
        view = cameras.convert(depsgraph, self.camera, self.camera.matrix_world, cameras.WHOLE, print)
        session.update_view(view, (96, 64), self.scene)
        bpy.app.handlers.depsgraph_update_post.append(on_update)
        first, written = finished_frame(), files()
        self.assertEqual((read_mesh.call_count, len(written), session.last_load["meshes_built"]), (3, 3, 3))

        self.cube.location.x -= 1.5
        bpy.data.lights["SUN"].energy = 3
        self.ball.data.materials[0].node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value[1] = 0.8
        moved = finished_frame()
        self.assertEqual((read_mesh.call_count, files(), session.last_load["is_live_edit"]), (3, written, True))
        self.assertGreater(difference(moved, first, 8), 0.1)

        self.cube.modifiers.new("smooth", "SUBSURF").render_levels = 1
        smoothed = finished_frame()
        self.assertEqual((read_mesh.call_count, len(files()), session.last_load["meshes_built"]), (4, 3, 1))
        bpy.app.handlers.depsgraph_update_post.remove(on_update)
        self.assertLess(difference(smoothed, render("CYCLES"), 8), 0.04)


class Export(Lit):
    def setUp(self):
        super().setUp()
        self.folder = FOLDER / f"{self._testMethodName} é $(x)"
        self.folder.mkdir()
        self.cube.name = 'a "cube"\\\n'
        self.cube.data.materials[0] = diffuse(N("TexImage", image=pattern("moved.png")))
        self.environment = os.environ | {"TANDEM_BLENDER": script("blender", BLENDER_PROGRAM)}

    def tandem(self, *arguments):
        return subprocess.run(
            [BINARY, *arguments], cwd=self.folder, env=self.environment, capture_output=True, text=True
        )

    def assert_renders(self, scene_file, expected):
        run = self.tandem(scene_file, "--screenshot", "out.exr", "--device", "cpu")
        self.assertEqual(run.returncode, 0, run.stderr)
        np.testing.assert_allclose(read(self.folder / "out.exr"), expected, atol=1e-3)
        return run.stderr

    def save(self):
        with quiet():
            bpy.ops.wm.save_as_mainfile(filepath=str(self.folder / "scene.blend"), copy=True)

    def test_export_gives_the_same_picture_anywhere(self):
        expected = render()
        self.scene.render.engine = "CYCLES"
        bpy.ops.export_scene.tandem(filepath=str(self.folder / "first" / "scene.ron"))
        self.assertEqual((self.scene.render.engine, len(bpy.data.scenes)), ("CYCLES", 1))
        (FOLDER / "moved.png").unlink()
        (self.folder / "first").rename(self.folder / "second")
        self.assertNotIn("warning", self.assert_renders("second/scene.ron", expected))

    def test_export_keeps_what_is_not_yet_keyed(self):
        self.cube["weight"] = 1.0
        for path in ("location", '["weight"]'):
            self.cube.keyframe_insert(path)
        bpy.context.view_layer.update()
        self.cube.location.x, self.cube["weight"] = 2.5, 3.0
        bpy.ops.export_scene.tandem(filepath=str(self.folder / "scene.ron"))
        self.assertEqual((self.cube.location.x, self.cube["weight"]), (2.5, 3))

    def test_a_blend_file_opens_without_its_scripts(self):
        expected = render()
        text = bpy.data.texts.new("trap.py")
        text.write(f"open({str(self.folder / 'ran')!r}, 'w')")
        text.use_module = True
        self.scene.render.engine = "CYCLES"
        self.save()
        self.assertIn("scripts are not run", self.assert_renders("scene.blend", expected))
        self.assertEqual(sorted(os.listdir(self.folder)), ["out.exr", "scene.blend"])

    def test_import_keeps_the_users_scene(self):
        self.save()
        self.assertEqual(self.tandem("import", "scene.blend").returncode, 0)
        self.assert_renders("scene.ron", render())
        (self.folder / "scene.ron").write_text("mine")
        self.assertNotEqual(self.tandem("import", "scene.blend").returncode, 0)
        path, _ = module("export").export_scene(self.scene, self.folder / "scene.ron", keeps_edited=True)
        again, _ = module("export").export_scene(self.scene, self.folder / "scene.ron", keeps_edited=True)
        self.assertEqual(((self.folder / "scene.ron").read_text(), path.name, again), ("mine", "scene-2.ron", path))

    def test_what_is_needed_is_said(self):
        (self.folder / "broken.blend").write_text("not Blender's")
        self.assertRegex(self.tandem("info", "broken.blend").stderr, "broken.blend: .*(not supported|not a blend)")
        self.environment["TANDEM_BLENDER"] = str(self.folder / "absent")
        self.assertIn("needs Blender 4.2 or later", self.tandem("info", "broken.blend").stderr)


class BadInput(Lit):
    def test_missing_image(self):
        self.cube.data.materials[0] = diffuse(N("TexImage", image=pattern("gone.png")))
        (FOLDER / "gone.png").unlink()
        self.assert_like_cycles(
            warns='object "Cube": material ".*": node "Image Texture": the image "gone.png" is missing'
        )

    def test_broken_image(self):
        self.cube.data.materials[0] = diffuse(N("TexImage", image=pattern("broken.png")))
        (FOLDER / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\nbroken")
        render()
        self.assertIn("broken.png", warnings())

    def test_empty_and_degenerate_meshes(self):
        place(bpy.data.meshes.new("nothing"))
        shape("cube", diffuse()).scale = (0, 0, 0)
        shape("plane", diffuse(), (0, 0, 1)).data.vertices[0].co.x = float("nan")
        line = bpy.data.meshes.new("line")
        line.from_pydata([(0, 0, 0), (1, 0, 0), (2, 0, 0)], [], [(0, 1, 2)])
        place(line)
        self.assertGreater(render().mean(), 0.1)
        self.assertIn('object "nothing": it has no faces', warnings())

    def test_empty_scene(self):
        start()
        camera((0, 0, 1))
        np.testing.assert_array_equal(render()[..., :3], 0)

    def test_missing_library(self):
        library, file = FOLDER / "library.blend", FOLDER / "linking.blend"
        bpy.data.libraries.write(str(library), {self.cube})
        with bpy.data.libraries.load(str(library), link=True) as (_, wanted):
            wanted.objects = ["Cube"]
        self.scene.collection.objects.link(wanted.objects[0])
        with quiet():
            bpy.ops.wm.save_as_mainfile(filepath=str(file))
            library.unlink()
            bpy.ops.wm.open_mainfile(filepath=str(file))
        saved = file.read_bytes()
        self.assertGreater(render().mean(), 0.1)
        self.assertIn('library "library.blend": it is missing', warnings())
        self.assertEqual(file.read_bytes(), saved)

    def test_unsupported_things_are_listed(self):
        self.cube.data.materials[0] = material(N("BsdfToon", Normal=N("Bevel")))
        self.ball.data.materials[0] = diffuse(N("Wireframe"))
        self.floor.visible_diffuse = False
        bpy.context.view_layer.use_pass_vector = True
        render()
        for expected in (
            '"Cube".*node "Toon BSDF"',
            '"Sphere".*node "Wireframe"',
            '"Plane": diffuse rays',
            "passes.*Vector",
        ):
            self.assertRegex(warnings(), expected)

    def test_a_huge_material_spoils_only_itself(self):
        made_of = self.cube.data.materials[0] = diffuse()
        tree = made_of.node_tree
        value = N("TexNoise").build(tree)
        for _ in range(400):
            following = N("Math", operation="SINE").build(tree)
            tree.links.new(value, following.node.inputs[0])
            value = following
        tree.links.new(value, tree.nodes["Diffuse BSDF"].inputs["Color"])
        self.ball.data.materials[0] = diffuse((3, 3, 3))
        self.scene.view_layers.new("empty").use_solid = False
        self.assertGreater(render().mean(), 0.1)
        self.assertIn(f'material "{made_of.name}": its chain of nodes is too long', warnings())
        self.assertIn(f'"{self.ball.data.materials[0].name}": this colour reflects more', warnings())

    def test_a_tandem_that_fails_is_reported(self):
        programs = {
            script("crashes", "#!/bin/sh\nread line\nkill -SEGV $$\n"): "ended unexpectedly, by signal 11",
            script("babbles", "#!/bin/sh\necho hello\nexec sleep 100\n"): "ended unexpectedly",
            script("stops short", '#!/bin/sh\necho \'{"reply": "picture", "floats": 9}\'\n'): "ended unexpectedly",
            str(FOLDER / "absent"): "is missing",
        }
        for program, message in programs.items():
            with mock.patch.dict(os.environ, TANDEM_BINARY=program), self.assertRaisesRegex(RuntimeError, message):
                render()
        self.assertGreater(render().mean(), 0.1)

    def test_an_error_of_tandem_is_shown(self):
        self.scene.tandem.device = "vulkan"
        with (
            mock.patch.dict(os.environ, VK_DRIVER_FILES="none"),
            self.assertRaisesRegex(RuntimeError, "tandem: .*Vulkan"),
        ):
            render()


if __name__ == "__main__":
    unittest.main()
