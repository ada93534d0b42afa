"""tandem as a render engine of Blender. `docs/blender.md` is the manual, and `docs/architecture.md` has the design."""

from . import engine, export, panels, settings

MODULES = (settings, engine, export, panels)


def register() -> None:
    for module in MODULES:
        module.register()


def unregister() -> None:
    for module in reversed(MODULES):
        module.unregister()
