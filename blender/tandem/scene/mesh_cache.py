"""Remembers the files of each object's evaluated data, until its geometry changes."""

from collections.abc import Hashable

import bpy

from ..report import Report
from . import mesh_data, meshes
from .context import Context
from .mesh_data import MeshData
from .meshes import MeshFile, Selection

# The file, unless no face was selected, and the warnings about it.
WrittenMesh = tuple[MeshFile | None, Report]


def _may_deform(thing: bpy.types.Object) -> bool:
    if thing.type != "MESH" or thing.modifiers or thing.data.shape_keys or thing.data.animation_data:
        return True
    return thing.parent is not None and thing.parent_type in ("ARMATURE", "LATTICE")


class MeshCache:
    def __init__(self) -> None:
        self.by_owner: dict[str, dict[Hashable, WrittenMesh]] = {}
        # The same for one instant, so that objects which share data read it once.
        self.current: dict[Hashable, WrittenMesh] = {}
        # An object may need several files, so the arrays of the last one are kept, by its data's address.
        self.arrays: dict[int, MeshData | None] = {}

    def start_instant(self) -> None:
        self.current, self.arrays = {}, {}

    def forget_deforming(self) -> None:
        """For a change of time within one render."""
        rigid = {thing.name_full for thing in bpy.data.objects if not _may_deform(thing)}
        self.by_owner = {name: files for name, files in self.by_owner.items() if name in rigid}

    def files(self) -> set[str]:
        return {file.name for entries in self.by_owner.values() for file, _ in entries.values() if file}

    def _write(self, context: Context, thing: bpy.types.Object, selection: Selection) -> WrittenMesh:
        address, report = thing.data.as_pointer(), Report()
        if address not in self.arrays:
            self.arrays = {address: mesh_data.read(thing)}
        if data := self.arrays[address]:
            return meshes.write(context.assets, data, selection, report.add), report
        # Geometry nodes often leave only instances.
        if not thing.original.modifiers and not thing.is_instancer:
            report.add("it has no faces")
        return None, report

    def get(self, context: Context, thing: bpy.types.Object, selection: Selection) -> MeshFile | None:
        """A Volume object's mesh is its bounding box."""
        key = (thing.data.as_pointer(), selection)
        known = self.by_owner.setdefault(thing.original.name_full, {})
        mesh, report = known.get(key) or self.current.get(key) or self._write(context, thing, selection)
        known[key] = self.current[key] = mesh, report
        for message in report.messages:
            context.report.about("object", thing.name)(message)
        return mesh
