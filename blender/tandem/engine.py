"""The render engine that Blender lists as tandem."""

import weakref
from collections.abc import Callable
from typing import ClassVar

import bpy

from . import passes
from .final_render import FinalRender
from .process import RendererError
from .viewport import Viewport

ENGINE = "TANDEM"
Task = Callable[[bpy.types.RenderEngine, bpy.types.Depsgraph], None]


class TandemEngine(bpy.types.RenderEngine):
    bl_idname = ENGINE
    bl_label = "tandem"
    # Material previews are EEVEE's, and the shader nodes are those of Cycles and EEVEE.
    bl_use_eevee_viewport = True
    bl_use_shading_nodes_custom = False
    bl_use_postprocess = True

    # What runs in place of a scene's render, by its name. Only a render evaluates a scene at its render levels.
    tasks: ClassVar[dict[str, Task]] = {}
    # What the last render could not carry over, for the panel.
    warnings: ClassVar[list[str]] = []
    viewport: Viewport | None = None
    # One engine renders all the view layers of a frame.
    has_rendered = False

    def render(self, depsgraph: bpy.types.Depsgraph) -> None:
        try:
            if task := TandemEngine.tasks.get(depsgraph.scene.name):
                task(self, depsgraph)
                return
            if not self.has_rendered:
                self.has_rendered, TandemEngine.warnings = True, []
            FinalRender(self, depsgraph, TandemEngine.warnings).run()
        except (RendererError, OSError) as error:
            self._fail(str(error))
        except Exception as error:
            # Blender would only print it, and go on to save a blank picture.
            self._fail(f"the add-on has failed: {error!r}")
            raise

    def _fail(self, message: str) -> None:
        self.error_set(message)
        self.report({"ERROR"}, message)

    def update_render_passes(self, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> None:
        for each in passes.enabled(view_layer):
            self.register_pass(scene, view_layer, each.name, len(each.channels), each.channels, each.kind)

    def view_update(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        if self.viewport is None:
            self.viewport = Viewport(_redrawer(weakref.ref(self)))
            weakref.finalize(self, self.viewport.close)
        self.viewport.update(context, depsgraph)

    def view_draw(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        if self.viewport:
            self.viewport.draw(self, context, depsgraph)


def _redrawer(reference: "weakref.ref[TandemEngine]") -> Callable[[], None]:
    """Blender ends a viewport's rendering by dropping its engine, so nothing else may hold that."""

    def request_redraw() -> None:
        try:
            if engine := reference():
                engine.tag_redraw()
        except ReferenceError:
            return

    return request_redraw


def register() -> None:
    bpy.utils.register_class(TandemEngine)


def unregister() -> None:
    bpy.utils.unregister_class(TandemEngine)
