"""The files that an exported scene refers to. Each is named by its content, so none is written twice or replaced."""

import hashlib
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from . import exr
from .report import Warn

LINEAR_SPACES = ("Non-Color", "Linear Rec.709", "Linear", "Raw")
FLOAT_SUFFIXES = (".exr", ".hdr")
# Blender decodes these for tandem.
FOREIGN_SUFFIXES = (".avif", ".bw", ".cin", ".dpx", ".j2c", ".jp2", ".pdd", ".psb", ".psd", ".rgb", ".rgba", ".sgi")
# What Cycles multiplies an IES file's candelas by.
WATTS_PER_CANDELA = 0.0706650768394


class MissingImage(Exception):
    pass


@dataclass(frozen=True)
class ImageFile:
    name: str
    # Whether Blender's colour space for it is linear, or not a colour's.
    is_linear: bool
    # Whether the file holds floats, which tandem never decodes as sRGB.
    is_float: bool


def write_whole(path: Path, chunks: Sequence[Any]) -> None:
    """The file appears complete, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tandem-", dir=path.parent) as folder:
        partial = Path(folder, path.name)
        with partial.open("wb") as file:
            file.writelines(chunks)
        os.replace(partial, path)


def digest(chunks: Sequence[Any]) -> str:
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()[:16]


def absolute_path(path: str, owner: bpy.types.ID) -> Path:
    return Path(os.path.abspath(bpy.path.abspath(path, library=owner.library)))


def _stem(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name)[:40].strip("-") or "unnamed"


class Assets:
    def __init__(self, scene_folder: Path, subfolder: str = ".", copies_files: bool = False) -> None:
        """Without `copies_files`, files that are on disk already are used where they are."""
        self.scene_folder = scene_folder
        self.subfolder = Path(subfolder)
        self.copies_files = copies_files
        self.images: dict[tuple[str, int], ImageFile] = {}

    def _write_as(self, file_name: str, chunks: Sequence[Any]) -> str:
        name = self.subfolder / file_name
        if not (self.scene_folder / name).exists():
            write_whole(self.scene_folder / name, chunks)
        return name.as_posix()

    def write(self, label: str, suffix: str, chunks: Sequence[Any]) -> str:
        """Returns the path that the scene is to have."""
        return self._write_as(f"{_stem(label)}-{digest(chunks)}{suffix}", chunks)

    def link(self, path: Path) -> str:
        return self.write(path.stem, path.suffix, [path.read_bytes()]) if self.copies_files else path.as_posix()

    def image(self, image: bpy.types.Image, user: bpy.types.ImageUser, warn: Warn) -> ImageFile:
        if image.is_missing:
            raise MissingImage(f'the library of the image "{image.name}" is missing')
        if image.source in ("MOVIE", "VIEWER"):
            raise MissingImage(f'the image "{image.name}" is a movie or a render result, which is not supported')
        space = image.colorspace_settings
        is_linear = space.is_data or space.name in LINEAR_SPACES
        needs_conversion = not is_linear and space.name != "sRGB"
        if needs_conversion and not image.is_float:
            warn(f'the colour space of the image "{image.name}" is taken as sRGB')
        key = (image.name_full, user.frame_current if image.source == "SEQUENCE" else 0)
        if key not in self.images:
            try:
                self.images[key] = self._store(image, user, is_linear, needs_conversion, warn)
            except OSError as error:
                raise MissingImage(f'the image "{image.name}" cannot be read: {error}') from error
        return self.images[key]

    def _store(
        self, image: bpy.types.Image, user: bpy.types.ImageUser, is_linear: bool, needs_conversion: bool, warn: Warn
    ) -> ImageFile:
        is_sequence = image.source == "SEQUENCE"
        path = absolute_path(image.filepath_from_user(image_user=user) if is_sequence else image.filepath, image)
        suffix = path.suffix.lower() if image.filepath else ""
        # tandem takes floats as linear, and decodes nothing but sRGB.
        converts = (needs_conversion and image.is_float) or (suffix in FLOAT_SUFFIXES and not is_linear)
        if image.source == "TILED":
            name = self._store_tiles(image, path, warn)
        elif image.source == "GENERATED" or image.is_dirty or converts or suffix in FOREIGN_SUFFIXES:
            return self._store_pixels(image, is_linear)
        elif image.packed_file:
            name = self.write(image.name, suffix if suffix[1:].isalnum() else "", [image.packed_file.data])
        elif path.is_file():
            name = self.link(path)
        else:
            raise MissingImage(f'the image "{image.name}" is missing: {path}')
        return ImageFile(name, is_linear, suffix in FLOAT_SUFFIXES)

    def _store_tiles(self, image: bpy.types.Image, pattern: Path, warn: Warn) -> str:
        def tile_path(number: int) -> Path:
            row, column = divmod(number - 1001, 10)
            return Path(str(pattern).replace("<UDIM>", str(number)).replace("<UVTILE>", f"u{column + 1}_v{row + 1}"))

        packed = {file.tile_number: file.packed_file.data for file in image.packed_files}
        numbers = [tile.number for tile in image.tiles]
        present = [number for number in numbers if number in packed or tile_path(number).is_file()]
        if not present:
            raise MissingImage(f'the image "{image.name}" is missing: {pattern}')
        if missing := sorted(set(numbers) - set(present)):
            warn(f'the image "{image.name}" lacks its tiles {", ".join(map(str, missing))}')
        tiles = {number: packed.get(number) or tile_path(number).read_bytes() for number in present}
        stem = f"{_stem(image.name)}-{digest([*tiles.values(), str(list(tiles)).encode()])}"
        for number, data in tiles.items():
            self._write_as(f"{stem}.{number}{pattern.suffix}", [data])
        return (self.subfolder / f"{stem}.<UDIM>{pattern.suffix}").as_posix()

    def _store_pixels(self, image: bpy.types.Image, is_linear: bool) -> ImageFile:
        width, height = image.size
        if width * height == 0:
            raise MissingImage(f'the image "{image.name}" is missing, or cannot be read')
        values = np.empty((height, width, image.channels), np.float32)
        image.pixels.foreach_get(values.ravel())
        pixels = np.ones((height, width, 4), np.float32 if image.is_float else np.float16)
        pixels[..., : max(image.channels, 3)] = values
        if not image.is_float and not is_linear:
            color = values[..., :3]
            pixels[..., :3] = np.where(color < 0.04045, color / 12.92, ((color + 0.055) / 1.055) ** 2.4)
        return ImageFile(self.write(image.name, ".exr", [exr.encode(pixels)]), is_linear, is_float=True)

    def ies_profile(self, node: bpy.types.Node) -> tuple[str, float]:
        """The file of an IES Texture node, and the node's greatest value."""
        if node.mode == "EXTERNAL":
            data = absolute_path(node.filepath, node.id_data).read_bytes()
        elif node.ies:
            data = node.ies.as_string().encode()
        else:
            raise ValueError("the node has none")
        tilt, _, rest = data.partition(b"TILT=")[2].partition(b"\n")
        numbers = [float(word) for word in rest.replace(b",", b" ").strip(b"\x1a \r\n").split()]
        try:
            if tilt.startswith(b"INCLUDE"):
                numbers = numbers[2 + 2 * int(numbers[1]) :]
            factor = numbers[2] * numbers[10] * numbers[11]
            vertical, horizontal = int(numbers[3]), int(numbers[4])
        except IndexError:
            raise ValueError("it is not an IES LM-63 file") from None
        candelas = numbers[13 + vertical + horizontal :][: vertical * horizontal]
        return self.write("profile", ".ies", [data]), max(candelas) * factor * WATTS_PER_CANDELA
