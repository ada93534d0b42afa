"""The zip for Windows, under Wine. Run ci/package-windows first. TANDEM_BINARY is the same program for Linux."""

import os
import pty
import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path
from unittest import mock

import test_editor
from pictures import BINARY, ROOT, agree, render

# Wine 8 lacks this library, which Rust takes its random numbers from.
BCRYPT_PRIMITIVES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(void *bytes, ULONG count);
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) { return SystemFunction036(bytes, count); }
"""
PLACE = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
LAUNCHER = PLACE / "tandem"


def setUpModule():
    with zipfile.ZipFile(next(ROOT.glob("target/dist/*-windows.zip"))) as archive:
        archive.extractall(PLACE)
    program = next(PLACE.glob("*/tandem.exe"))
    library = program.with_name("bcryptprimitives.dll")
    command = ["x86_64-w64-mingw32-gcc", "-shared", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=BCRYPT_PRIMITIVES, text=True, check=True)
    # A server that has started without a display cannot open a window, so each run waits for the last one's to end.
    LAUNCHER.write_text(f'#!/bin/sh\nwineserver -w\nexec wine "$(dirname "$0")"/{program.relative_to(PLACE)} "$@"\n')
    LAUNCHER.chmod(0o755)
    settings = {"WINEPREFIX": str(PLACE / "prefix"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    unittest.enterModuleContext(mock.patch.dict(os.environ, settings))
    unittest.addModuleCleanup(subprocess.run, ["wineserver", "-w"], check=True)
    subprocess.run([LAUNCHER, "--version"], check=True)


class CommandLine(unittest.TestCase):
    def on_both_systems(self, scene):
        return [render([program, scene], "--device cpu --size 64x48 --spp 16") for program in [LAUNCHER, BINARY]]

    @unittest.skipUnless("SHARED" in os.environ, "it needs the shared folder")
    def test_cornell_has_linuxs_bytes(self):
        on_windows, on_linux = self.on_both_systems(Path(os.environ["SHARED"], "conformance/scenes/cornell.ron"))
        self.assertEqual(on_windows.radiance, on_linux.radiance)

    def test_a_textured_scene_differs_only_by_the_rounding_of_the_systems_maths_library(self):
        self.assertTrue(agree(*self.on_both_systems(ROOT / "scenes/trellis.ron")))

    def test_an_error_reaches_the_console_and_the_shell_gets_its_status(self):
        terminal, console = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, console)
        folder = next(PLACE.glob("*/tandem.exe")).parent
        (folder / "run.bat").write_text("@tandem.exe gone.obj --screenshot a.png\r\n@exit %errorlevel%\r\n")
        streams = {"stdin": console, "stdout": console, "stderr": console}
        run = subprocess.run(["wine", "cmd", "/c", "run.bat"], cwd=folder, **streams, check=False)
        self.assertEqual(run.returncode, 1)
        self.assertRegex(os.read(terminal, 1 << 16), rb"error:.*gone\.obj")


class Window(test_editor.EditorCase):
    def test_it_edits_and_saves_a_scene(self):
        self.enterContext(mock.patch("test_window.BINARY", LAUNCHER))
        self.edit("scene.ron")
        self.becomes("red")
        self.recolour("00cc00")
        self.becomes("green")
        self.key("ctrl+s")
        test_editor.wait_for(lambda: "0.6038" in self.scene.read_text())
        self.quit()
