"""What F12 does: exports the frame, has tandem render it, and shows the picture as it refines."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from . import passes, settings
from .assets import Assets
from .process import Process, RendererError, Reply
from .ron import dumps_scene, name_the_place
from .scene import cameras
from .scene.exporter import Exporter, Shot
from .scene.shapes import HOLDOUT

# How long Esc may go unnoticed.
POLL_SECONDS = 0.05


def _border(scene: bpy.types.Scene, size: tuple[int, int]) -> cameras.Border:
    """The pixels of the render region, as Blender rounds them."""
    render = scene.render
    if not render.use_border:
        return cameras.WHOLE
    width, height = cameras.picture_size(scene)
    left, bottom = int(np.float32(render.border_min_x) * width), int(np.float32(render.border_min_y) * height)
    return left / width, bottom / height, (left + size[0]) / width, (bottom + size[1]) / height


def _seed(scene: bpy.types.Scene) -> int:
    frame = scene.frame_current % (1 << 32) if scene.tandem.use_animated_seed else 0
    return int(scene.tandem.seed + (frame << 32))


class FinalRender:
    def __init__(self, engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph, warnings: list[str]) -> None:
        self.engine = engine
        self.depsgraph = depsgraph
        self.view_layer = depsgraph.view_layer.name
        self.passes = list(passes.enabled(depsgraph.view_layer))
        result = engine.get_result()
        self.size = (result.resolution_x, result.resolution_y)
        self.warnings = warnings
        self.scene_text = ""

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.engine.report({"WARNING"}, message)

    def run(self) -> None:
        scene = self.depsgraph.scene_eval
        with tempfile.TemporaryDirectory(prefix="tandem-", dir=bpy.app.tempdir or None) as name:
            folder = Path(name)
            with closing(Process(folder, settings.machine_flags(scene))) as process:
                self.engine.update_stats("", "Exporting")
                shot = Exporter(Assets(folder)).shot(self.engine, self.depsgraph, self.size, _border(scene, self.size))
                if missing := passes.unsupported(self.depsgraph.view_layer):
                    shot.report.about("view layer", self.view_layer)(
                        f"these passes are not supported: {', '.join(missing)}"
                    )
                for message in shot.report.lines():
                    self.warn(message)
                layers = {each.layer for each in self.passes if each.layer}
                if HOLDOUT in shot.fields["materials"] and not scene.render.film_transparent:
                    layers.add("crypto-material")
                self.scene_text = dumps_scene(shot.fields)
                process.send(
                    "render", scene=self.scene_text, seed=_seed(self.depsgraph.scene_eval), layers=sorted(layers)
                )
                self.engine.update_stats("", "Loading")
                try:
                    self.follow(process, shot)
                except RendererError as error:
                    raise RendererError(name_the_place(str(error), self.scene_text)) from None

    def follow(self, process: Process, shot: Shot) -> None:
        while not self.engine.test_break():
            reply = process.receive(POLL_SECONDS)
            if reply is None:
                continue
            match reply.kind:
                case "warning":
                    self.warn(name_the_place(reply.fields["text"], self.scene_text))
                case "progress":
                    self.engine.update_progress(reply.fields["fraction"])
                    self.engine.update_stats(
                        "", f"Sample {reply.fields['samples']}/{shot.fields['render'].fields['spp']}"
                    )
                case "preview":
                    self.show_preview(reply)
                case "picture":
                    self.show_picture(reply, shot)
                    return

    def show_preview(self, reply: Reply) -> None:
        width, height = self.size
        color = reply.pixels.reshape(-1, width, 3)[::-1] * passes.exposure(self.depsgraph.scene_eval)
        bottom = height - reply.fields["first_row"] - len(color)
        self.put(bottom, {"Combined": np.dstack([color, np.ones(color.shape[:2])])})

    def show_picture(self, reply: Reply, shot: Shot) -> None:
        width, height = self.size
        channels = dict(zip(reply.fields["channels"], reply.pixels.reshape(-1, height, width)[:, ::-1], strict=True))
        picture = passes.Picture(channels, reply.fields["metadata"], shot.camera, self.depsgraph.scene_eval)
        self.put(0, {each.name: each.make(picture) for each in self.passes})
        result = self.engine.get_result()
        for key, value in picture.metadata.items():
            if key.startswith("cryptomatte/"):
                result.stamp_data_add_field(key, f"{self.view_layer}.{value}" if key.endswith("/name") else value)

    def put(self, bottom: int, images: dict[str, Any]) -> None:
        height, width, _ = images["Combined"].shape
        result = self.engine.begin_result(
            0, bottom, width, height, layer=self.view_layer, view=self.engine.active_view_get()
        )
        targets = result.layers[0].passes
        pixels = [
            images[each.name].ravel() if each.name in images else np.zeros(width * height * each.channels, np.float32)
            for each in targets
        ]
        targets.foreach_set("rect", np.concatenate(pixels, dtype=np.float32))
        self.engine.end_result(result)
