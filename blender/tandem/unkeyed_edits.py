"""Blender ends a render by evaluating all animation again, which would undo the user's unkeyed edits."""

import contextlib
from collections.abc import Iterator
from typing import Any

import bpy


def _curves(owner: bpy.types.ID) -> list[bpy.types.FCurve]:
    animation = getattr(owner, "animation_data", None)
    if animation is None:
        return []
    actions = [animation.action, *(strip.action for track in animation.nla_tracks for strip in track.strips)]
    if bpy.app.version < (4, 4):
        return [curve for action in actions if action for curve in action.fcurves]
    strips = [strip for action in actions if action for layer in action.layers for strip in layer.strips]
    return [curve for strip in strips for channels in strip.channelbags for curve in channels.fcurves]


def _read(owner: bpy.types.ID, path: str) -> Any:
    value = owner.path_resolve(path)
    return value if isinstance(value, str | int | float) else tuple(value)


def _write(owner: bpy.types.ID, path: str, value: Any) -> None:
    is_custom = path.endswith('"]')
    parent, _, name = path.rpartition('["' if is_custom else ".")
    struct = owner.path_resolve(parent) if parent else owner
    if is_custom:
        struct[bpy.utils.unescape_identifier(name.removesuffix('"]'))] = value
    else:
        setattr(struct, name, value)


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    owners = list(bpy.data.user_map())
    owners += [tree for owner in owners if (tree := getattr(owner, "node_tree", None))]
    values = {}
    for owner in owners:
        for curve in _curves(owner):
            # An action may animate properties that its user lacks.
            with contextlib.suppress(ValueError):
                values[owner, curve.data_path] = _read(owner, curve.data_path)
    try:
        yield
    finally:
        for (owner, path), value in values.items():
            if _read(owner, path) != value:
                _write(owner, path, value)
