"""The viewport's rendered mode. A mesh is written once, and after that only the scene's text is sent."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from . import passes, settings
from .assets import Assets
from .process import Process, RendererError, Reply
from .ron import dumps, name_the_place
from .scene import cameras
from .scene.exporter import Exporter


class Session:
    """One viewport's tandem, and what it has been sent."""

    def __init__(self, flags: list[str], on_reply: Callable[[], None]) -> None:
        self.flags = flags
        self.folder = tempfile.TemporaryDirectory(
            prefix="tandem-", dir=bpy.app.tempdir or None, ignore_cleanup_errors=True
        )
        self.exporter = Exporter(Assets(Path(self.folder.name)))
        self.process = Process(Path(self.folder.name), flags, on_reply)
        self.scene = ""
        self.sent_scene = ""
        # Only one scene is under way at a time, so that it is known when a mesh's file is no longer needed.
        self.is_loading = False
        self.view: dict[str, Any] = {}
        # What tandem says that the last change has cost it.
        self.last_load: dict[str, Any] = {}
        self.frame: Reply | None = None
        self.warnings: list[str] = []
        self.error = ""

    def update_scene(self, depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D | None) -> None:
        self.exporter.apply_updates(depsgraph)
        self.scene, report = self.exporter.viewport_scene(depsgraph, space)
        self.warnings = report.lines()
        self._send_scene()

    def _send_scene(self) -> None:
        if not self.is_loading and self.scene != self.sent_scene:
            self.sent_scene, self.is_loading, self.error = self.scene, True, ""
            self.process.send("scene", scene=self.scene)

    def _remove_old_meshes(self) -> None:
        needed = self.exporter.meshes.files()
        for path in Path(self.folder.name).glob("*.tmesh"):
            if path.name not in needed:
                path.unlink()

    def update_view(self, camera: cameras.Camera, size: tuple[int, int], scene: bpy.types.Scene) -> None:
        chosen = scene.tandem
        view = {"camera": dumps(camera.variant()), "size": size, "samples": chosen.preview_samples}
        view["denoise"] = chosen.use_preview_denoising
        if view != self.view:
            self.view = view
            self.process.send("view", **view)

    def poll(self) -> None:
        """Handles the replies that have come."""
        try:
            while reply := self.process.receive():
                self._handle(reply)
        except RendererError as error:
            self.error = str(error)

    def _handle(self, reply: Reply) -> None:
        match reply.kind:
            case "frame":
                self.frame = reply
            case "warning":
                self.warnings.append(name_the_place(reply.fields["text"], self.sent_scene))
            case "loaded":
                self.last_load, self.is_loading = reply.fields, False
                if not reply.fields["is_live_edit"]:
                    self._remove_old_meshes()
                self._send_scene()
            case "error":
                self.error, self.is_loading = name_the_place(reply.fields["text"], self.sent_scene), False
                self._send_scene()

    def status(self) -> str:
        if self.error:
            return self.error.splitlines()[0]
        if self.frame is None:
            return "Loading"
        fields = self.frame.fields
        text = "Done" if fields["is_finished"] else f"Sample {fields['samples']}/{self.view['samples']}"
        more = f" (and {len(self.warnings) - 1} more)" if len(self.warnings) > 1 else ""
        return f"{text} | {self.warnings[0]}{more}" if self.warnings else text

    def close(self) -> None:
        self.process.close()
        self.folder.cleanup()


def _camera(context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> cameras.Camera:
    view = context.region_data
    camera = cameras.from_projection(view.view_matrix.inverted_safe(), view.window_matrix)
    if view.view_perspective != "CAMERA" or context.space_data.camera is None:
        return camera
    return cameras.with_lens(camera, context.space_data.camera.evaluated_get(depsgraph), lambda message: None)


class Viewport:
    def __init__(self, request_redraw: Callable[[], None]) -> None:
        self.request_redraw = request_redraw
        self.session: Session | None = None
        self.error = ""
        self.shown_frame: Reply | None = None
        self.texture: Any = None

    def update(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        flags = settings.machine_flags(depsgraph.scene_eval)
        try:
            # A tandem that has died gets another try after each edit.
            if self.session is None or self.session.flags != flags or self.session.process.child.poll() is not None:
                self.close()
                self.session = Session(flags, self.request_redraw)
            self.session.update_scene(depsgraph, context.space_data)
            self.error = ""
        except (RendererError, OSError) as error:
            self.error = str(error)
        except Exception as error:
            self.error = f"the add-on has failed: {error!r}"
            raise

    def draw(self, engine: bpy.types.RenderEngine, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        session, scene = self.session, depsgraph.scene_eval
        if session is None:
            engine.update_stats("", self.error)
            return
        region_size = (context.region.width, context.region.height)
        pixel_size = engine.get_preview_pixel_size(scene)
        width, height = (max(side // pixel_size, 1) for side in region_size)
        session.update_view(_camera(context, depsgraph), (width, height), scene)
        session.poll()
        engine.update_stats("", self.error or session.status())
        if session.frame:
            self._draw_frame(engine, session.frame, scene, region_size)

    def _draw_frame(
        self, engine: bpy.types.RenderEngine, frame: Reply, scene: bpy.types.Scene, size: tuple[int, int]
    ) -> None:
        # A Blender in the background cannot import these.
        import gpu
        from gpu_extras.presets import draw_texture_2d

        if frame is not self.shown_frame:
            width, height = frame.fields["size"]
            gain = passes.exposure(scene)
            pixels = frame.pixels.reshape(height, width, 4)[::-1] * np.array((gain, gain, gain, 1), np.float32)
            data = gpu.types.Buffer("FLOAT", pixels.size, pixels.ravel())
            self.texture = gpu.types.GPUTexture((width, height), format="RGBA16F", data=data)
            self.shown_frame = frame
        gpu.state.blend_set("ALPHA_PREMULT")
        engine.bind_display_space_shader(scene)
        draw_texture_2d(self.texture, (0, 0), *size)
        engine.unbind_display_space_shader()
        gpu.state.blend_set("NONE")

    def close(self) -> None:
        if self.session:
            self.session.close()
            self.session = None
