"""The script for a Blender in the background. Its arguments are one of these:

    -- OUTCOME.json export BLEND SCENE.ron [--link-images | --keep-edited]
    -- OUTCOME.json sky SETTINGS IMAGE.exr

It writes its outcome to a file, since Blender prints things of its own.
"""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

import bpy

PACKAGE = "tandem_in_background"
MIN_VERSION = (4, 2)


def import_module(name: str) -> Any:
    """An extension's folder is not on Python's path, and may have any name."""
    if PACKAGE not in sys.modules:
        spec = importlib.util.spec_from_file_location(PACKAGE, Path(__file__).with_name("__init__.py"))
        assert spec and spec.loader
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[PACKAGE])
    return importlib.import_module(name, PACKAGE)


def export(blend: str, scene_file: str, option: str = "") -> dict[str, Any]:
    import_module(".").register()
    bpy.ops.wm.open_mainfile(filepath=blend, load_ui=False, use_scripts=False)
    export_scene = import_module(".export").export_scene
    path, warnings = export_scene(
        bpy.context.scene,
        Path(scene_file),
        copies_files=option != "--link-images",
        keeps_edited=option == "--keep-edited",
    )
    if bpy.app.autoexec_fail:
        warnings.append(f"its scripts are not run: {bpy.app.autoexec_fail_message}")
    return {"scene": str(path), "warnings": warnings}


def run(task: str, *arguments: str) -> dict[str, Any]:
    if bpy.app.version < MIN_VERSION:
        return {"error": f"it needs Blender 4.2 or later, and found {bpy.app.version_string}"}
    if task == "export":
        return export(*arguments)
    settings, image = arguments
    return {"sun_irradiance": import_module(".sky_texture").render_here(json.loads(settings), Path(image))}


def main() -> None:
    sys.dont_write_bytecode = True
    outcome_file, *arguments = sys.argv[sys.argv.index("--") + 1 :]
    try:
        outcome = run(*arguments)
    except (RuntimeError, OSError) as error:
        outcome = {"error": str(error).removeprefix("Error: ").strip()}
    Path(outcome_file).write_text(json.dumps({"warnings": []} | outcome))


if __name__ == "__main__":
    main()
