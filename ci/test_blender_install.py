"""The add-on's zip, which ci/package has made, in a clean profile of the Blender module that runs this."""

import os
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

from pictures import ROOT

INSTALL = """
import bpy, sys
bpy.ops.preferences.addon_enable(module="bl_pkg")
bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default", enable_on_install=True)
"""
RENDER = """
import bpy, os, sys
bpy.ops.preferences.addon_enable(module="bl_ext.user_default.tandem")
scene = bpy.context.scene
scene.render.engine, scene.render.resolution_percentage = "TANDEM", 5
scene.render.filepath = os.path.abspath("cube.png")
scene.tandem.samples = 4

process = sys.modules["bl_ext.user_default.tandem.process"].Process
close = process.close
def print_messages_and_close(self):
    self.messages.seek(0)
    print(self.messages.read().decode())
    close(self)
process.close = print_messages_and_close

bpy.ops.render.render(write_still=True)
pixels = bpy.data.images.load(scene.render.filepath).pixels[:]
centre, corner = pixels[4 * (27 * 96 + 50)], pixels[0]
assert centre > corner + 0.1 > 0.2, (centre, corner)
"""
# Blender 4.2's module crashes as Python ends, if any script has added to a menu.
EXIT = "import os; os._exit(0)"


class Install(unittest.TestCase):
    def test_the_zip_installs_and_renders_with_no_variable_set(self):
        (package,) = (ROOT / "target/dist").glob("*-blender-linux-*.zip")
        with tempfile.TemporaryDirectory() as home:
            for script in (INSTALL, RENDER):
                command = [sys.executable, "-u", "-c", script + EXIT, package]
                run = subprocess.run(
                    command, cwd=home, env={"HOME": home, "PATH": os.defpath}, capture_output=True, text=True
                )
                self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
            self.assertIn("denoising with Open Image Denoise", run.stdout)
            self.assertTrue(list(Path(home).glob(".config/blender/*/extensions/user_default/tandem/bin/tandem")))

    def test_the_zip_for_windows_has_its_program(self):
        (package,) = (ROOT / "target/dist").glob("*-blender-windows-x64.zip")
        with zipfile.ZipFile(package) as archive:
            self.assertEqual(archive.read("bin/tandem.exe")[:2], b"MZ")
            self.assertIn(b'platforms = ["windows-x64"]', archive.read("blender_manifest.toml"))
