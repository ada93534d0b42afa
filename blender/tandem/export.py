"""File > Export > tandem: writes the current frame as a scene file, with a folder of assets beside it."""

import itertools
import math
from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty
from bpy_extras.io_utils import ExportHelper

from . import passes, unkeyed_edits
from .assets import Assets, digest, write_whole
from .engine import ENGINE, TandemEngine
from .ron import Word, dumps_scene
from .scene import cameras
from .scene.exporter import Exporter

# The first line ends with a checksum of the rest, which tells whether somebody has edited the file.
HEADER = b"// Exported from Blender: "
TONE_CURVES = {
    "Standard": "Srgb",
    "Raw": "Srgb",
    "Khronos PBR Neutral": "Neutral",
    "ACES 1.3": "Aces",
    "ACES 2.0": "Aces",
}


def _is_replaceable(path: Path) -> bool:
    if not path.exists():
        return True
    first_line, _, rest = path.read_bytes().partition(b"\n")
    return first_line == HEADER + digest([rest]).encode()


def _first_replaceable(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(filter(_is_replaceable, itertools.chain([path], numbered)))


def _view_transform(scene: bpy.types.Scene) -> dict[str, Any]:
    view = scene.view_settings
    stops = view.exposure + math.log2(max(passes.exposure(scene), 1e-6))
    return {"exposure": stops, "tone": Word(TONE_CURVES.get(view.view_transform, "Agx"))}


def export_scene(
    scene: bpy.types.Scene, path: Path, copies_files: bool = True, keeps_edited: bool = False
) -> tuple[Path, list[str]]:
    """Changes the scene's render settings. Returns the file that it has written, and what could not be carried over."""
    if keeps_edited:
        path = _first_replaceable(path)
    if scene.camera is None:
        raise RuntimeError("the scene has no camera")
    outcomes: list[list[str]] = []

    def write(engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph) -> None:
        if outcomes:
            outcomes[0].append(f'view layer "{depsgraph.view_layer.name}": only the first one is exported')
            return
        exporter = Exporter(Assets(path.parent, f"{path.stem}_assets", copies_files))
        shot = exporter.shot(engine, depsgraph, cameras.picture_size(scene), cameras.WHOLE)
        shot.fields["film"].fields |= _view_transform(scene)
        text = dumps_scene(shot.fields).encode()
        write_whole(path, [HEADER, digest([text]).encode(), b"\n", text])
        outcomes.append(shot.report.lines())

    render = scene.render
    render.engine = ENGINE
    # The compositor might write files of its own.
    render.use_compositing = render.use_sequencer = render.use_freestyle = render.use_multiview = False
    TandemEngine.tasks[scene.name] = write
    try:
        bpy.ops.render.render(scene=scene.name)
    finally:
        del TandemEngine.tasks[scene.name]
    if not outcomes:
        raise RuntimeError("none of the scene's view layers is used for rendering")
    return path, outcomes[0]


class ExportOperator(bpy.types.Operator, ExportHelper):
    """Write the current frame as a tandem scene, for tandem's window, render farm and bakes"""

    bl_idname = "export_scene.tandem"
    bl_label = "Export tandem Scene"
    filename_ext = ".ron"
    __annotations__ = {"filter_glob": StringProperty(default="*.ron", options={"HIDDEN"})}

    def execute(self, context: bpy.types.Context) -> set[str]:
        # The user's scene keeps its settings and its last render.
        scene = context.scene.copy()
        try:
            with unkeyed_edits.preserved():
                _, warnings = export_scene(scene, Path(bpy.path.abspath(self.filepath)).absolute())
        except RuntimeError as error:
            self.report({"ERROR"}, str(error).removeprefix("Error: "))
            return {"CANCELLED"}
        finally:
            bpy.data.scenes.remove(scene)
        for warning in warnings:
            self.report({"WARNING"}, warning)
        return {"FINISHED"}


def _menu_item(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(ExportOperator.bl_idname, text="tandem (.ron)")


def register() -> None:
    bpy.utils.register_class(ExportOperator)
    bpy.types.TOPBAR_MT_file_export.append(_menu_item)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_export.remove(_menu_item)
    bpy.utils.unregister_class(ExportOperator)
