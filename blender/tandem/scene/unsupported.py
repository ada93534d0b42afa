"""Warns of the settings that an export has no use for."""

import bpy

from ..assets import absolute_path
from ..report import Report, Warn


def warn_of_object(thing: bpy.types.Object, warn: Warn) -> None:
    linking = getattr(thing, "light_linking", None)
    if linking and (linking.receiver_collection or linking.blocker_collection):
        warn("light linking and shadow linking are not supported")
    for modifier in thing.modifiers:
        match modifier.show_render and modifier.type:
            case "PARTICLE_SYSTEM":
                system = modifier.particle_system
                if system.settings.type == "HAIR" and system.settings.render_type == "PATH":
                    warn(f'the particle hair "{system.name}" is left out; convert it to curves')
            case "FLUID" if modifier.fluid_type == "DOMAIN" and modifier.domain_settings.domain_type == "GAS":
                warn("its smoke is not read; import the simulation's OpenVDB cache as a Volume object")
            case "SUBSURF" if getattr(modifier, "use_adaptive_subdivision", False):
                warn("its adaptive subdivision is not supported")


def warn_of_bounce_limits(scene: bpy.types.Scene, report: Report) -> None:
    """tandem has neither limit. Only one below Cycles' default of four glossy bounces is reported."""
    for kind in ("glossy", "transmission") if hasattr(scene, "cycles") else ():
        if getattr(scene.cycles, f"{kind}_bounces") < min(4, scene.tandem.max_bounces):
            report.about("scene", scene.name)(f"Cycles' limit on {kind} bounces is ignored")


def warn_of_missing_libraries(report: Report) -> None:
    for library in bpy.data.libraries:
        path = absolute_path(library.filepath, library)
        if library.is_missing or not (library.packed_file or path.exists()):
            report.about("library", library.name)(f"it is missing, with all that was linked from it: {path}")
