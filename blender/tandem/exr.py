"""Stores pixels that exist only in Blender's memory. Blender's own writers would change the image's state."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAGIC_AND_VERSION = struct.pack("<II", 20000630, 2)
PIXEL_TYPES = {2: 1, 4: 2}  # By the size of a number.


def _attribute(name: str, kind: str, value: bytes) -> bytes:
    return f"{name}\0{kind}\0".encode() + struct.pack("<I", len(value)) + value


def encode(pixels: NDArray[Any]) -> bytes:
    """An uncompressed EXR of half or single floats, from RGBA rows that start at the bottom."""
    height, width, _ = pixels.shape
    channel = struct.pack("<IIII", PIXEL_TYPES[pixels.itemsize], 0, 1, 1)
    window = struct.pack("<iiii", 0, 0, width - 1, height - 1)
    attributes = [
        _attribute("channels", "chlist", b"".join(f"{name}\0".encode() + channel for name in "ABGR") + b"\0"),
        _attribute("compression", "compression", b"\0"),
        _attribute("dataWindow", "box2i", window),
        _attribute("displayWindow", "box2i", window),
        _attribute("lineOrder", "lineOrder", b"\0"),
        _attribute("pixelAspectRatio", "float", struct.pack("<f", 1)),
        _attribute("screenWindowCenter", "v2f", struct.pack("<ff", 0, 0)),
        _attribute("screenWindowWidth", "float", struct.pack("<f", 1)),
    ]
    header = MAGIC_AND_VERSION + b"".join(attributes) + b"\0"
    rows = np.empty(height, [("y", "<i4"), ("size", "<u4"), ("channels", pixels.dtype, (4, width))])
    rows["y"] = np.arange(height)
    rows["size"] = 4 * width * pixels.itemsize
    rows["channels"] = pixels[::-1, :, ::-1].transpose(0, 2, 1)
    offsets = len(header) + 8 * height + rows.itemsize * np.arange(height, dtype="<u8")
    return b"".join([header, offsets.tobytes(), rows.tobytes()])
