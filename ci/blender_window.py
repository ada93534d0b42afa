"""Runs inside the Blender that test_blender_window.py starts: turns the add-on on, and keeps its state in a file."""

import gc
import importlib
import json
import os
import sys
from pathlib import Path
from unittest import mock

import bpy
import numpy as np

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parent.parent / "blender"))
importlib.import_module("tandem").register()


def split_normals(mesh):
    mesh.calc_normals_split()
    return np.array([loop.normal for loop in mesh.loops], np.float32)


# Debian's Blender is older than the add-on supports. This is all that the default scene needs besides.
if bpy.app.version < (4, 1):
    sys.modules["tandem.scene.mesh_data"].corner_normals = split_normals
    bpy.types.ID.is_missing = False

mesh_data = sys.modules["tandem.scene.mesh_data"]
mesh_data.read = mock.Mock(wraps=mesh_data.read)

scene = bpy.context.scene
scene.render.engine = "TANDEM"
scene.render.resolution_percentage, scene.render.preview_pixel_size = 25, "4"
scene.tandem.device, scene.tandem.preview_samples, scene.tandem.noise_threshold = "cpu", 16, 0
scene.tandem.samples = 1 << 24
bpy.data.materials["Material"].node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = (0.8, 0, 0, 1)
bpy.context.preferences.view.show_splash = False
bpy.context.preferences.view.render_display_type = "AREA"
for area in bpy.context.window_manager.windows[0].screen.areas:
    if area.type == "VIEW_3D":
        area.spaces.active.shading.type = "RENDERED"
    elif area.type == "PROPERTIES":
        area.spaces.active.context = "RENDER"


def write_state():
    session_type = sys.modules["tandem.viewport"].Session
    state = {"is_rendering": bpy.app.is_job_running("RENDER")}
    for session in (each for each in gc.get_objects() if type(each) is session_type):
        state |= {
            "status": session.status(),
            "mesh_reads": mesh_data.read.call_count,
            "last_load": session.last_load,
            "pid": session.process.child.pid,
        }
    Path("state.part").write_text(json.dumps(state))
    os.replace("state.part", "state.json")
    return 0.2


bpy.app.timers.register(write_state, persistent=True)
