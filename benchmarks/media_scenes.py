"""What the benchmarks of media share: a cloud, an OpenVDB writer, and a way to run tandem."""

import json
import struct
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def cloud(size: int) -> Floats:
    """Densities from 0 to 1, indexed by X, Y and Z. The outer voxels are empty."""
    rng = np.random.default_rng(1)
    axis = np.linspace(-1, 1, size)
    points = np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), -1)
    warped = points.copy()
    for frequency in [5, 5, 9, 9, 17, 17, 31, 31, 53]:
        wave = np.sin(frequency * points @ rng.normal(size=3) / 1.7 + rng.uniform(0, 7))
        warped += 0.25 / frequency * wave[..., None] * rng.normal(size=3)
    depth = np.full(points.shape[:3], -1.0)
    for _ in range(24):
        centre = rng.uniform(-1, 1, 3) * [0.5, 0.25, 0.45]
        depth = np.maximum(depth, rng.uniform(0.12, 0.3) - np.linalg.norm(warped - centre, axis=-1))
    density: Floats = np.clip(depth * 14, 0, 1).astype(np.float32)
    return density


def write_vdb(path: Path, density: Floats) -> None:
    """An uncompressed grid from -1 to 1. It is a cube of up to 128 voxels, which one lower node holds."""

    def text(value: str | bytes) -> bytes:
        data = value.encode() if isinstance(value, str) else value
        return struct.pack("<I", len(data)) + data

    def mask(bits: NDArray[np.bool_]) -> bytes:
        return np.packbits(bits.ravel(), bitorder="little").tobytes()

    def node(children: NDArray[np.bool_]) -> bytes:
        return mask(children) + bytes(children.size // 8) + all_stored + bytes(4 * children.size)

    all_stored = b"\x06"
    size = len(density)
    padded = np.pad(density, (0, 128 - size))
    blocks = padded.reshape(16, 8, 16, 8, 16, 8).transpose(0, 2, 4, 1, 3, 5).reshape(-1, 512)
    is_used = np.count_nonzero(blocks, axis=1) > 0
    topology = struct.pack("<IfII3i", 1, 0, 0, 1, 0, 0, 0) + node(np.arange(32**3) == 0) + node(is_used)
    topology += b"".join(mask(block > 0) for block in blocks[is_used])
    leaves = b"".join(mask(block > 0) + all_stored + block.tobytes() for block in blocks[is_used])

    voxel = 2 / size
    bounds = {"file_bbox_min": 0, "file_bbox_max": size - 1}
    header = struct.pack("<II", 0, 3) + text("name") + text("string") + text("density")
    header += b"".join(text(name) + text("vec3i") + text(struct.pack("<3i", *[at] * 3)) for name, at in bounds.items())
    numbers = [voxel / 2 - 1, voxel, voxel, 1 / voxel, 1 / voxel**2, 0.5 / voxel]
    header += text("UniformScaleTranslateMap") + np.repeat(numbers, 3).tobytes()
    start = struct.pack("<QIIIB", 0x56444220, 224, 10, 0, 1) + b"00000000-0000-4000-8000-000000000000"
    start += struct.pack("<II", 0, 1) + text("density") + text("Tree_float_5_4_3") + text("")
    offsets = np.cumsum([len(start) + 24, len(header) + len(topology), len(leaves)])
    path.write_bytes(start + offsets.tobytes() + header + topology + leaves)


def render(tandem: str, scene: Path, *flags: str) -> tuple[Floats, float]:
    """The picture, with its top row first, and the seconds that it took."""
    picture, stats = scene.with_suffix(".pfm"), scene.with_suffix(".json")
    subprocess.run([tandem, scene, *flags, "--screenshot", picture, "--stats", stats], check=True, capture_output=True)
    _, size, _, data = picture.read_bytes().split(b"\n", 3)
    width, height = map(int, size.split())
    pixels = np.frombuffer(data, np.float32).reshape(height, width, 3)[::-1]
    return pixels, json.loads(stats.read_text())["render_seconds"]


def block_errors(picture: Floats, reference: Floats, block: int) -> Floats:
    """For each block, the largest difference of a channel, relative to the brightest one there."""
    height, width, _ = picture.shape
    ours, theirs = (
        image.reshape(height // block, block, width // block, block, 3).mean((1, 3)) for image in [picture, reference]
    )
    errors: Floats = np.abs(ours - theirs).max(-1) / (theirs.max(-1) + 0.05 * theirs.mean())
    return errors
