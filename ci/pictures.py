"""Running tandem headless, and comparing what it draws."""

import json
import os
import subprocess
import tempfile
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("TANDEM_BINARY", ROOT / "target/release/tandem"))

# Rounding sends a few paths elsewhere, so devices agree closely on most values rather than exactly on all.
MOST_DIFFERING = 0.02
MOST_MEAN_GAP = 0.01


class RenderError(Exception):
    pass


@dataclass
class Render:
    radiance: "array[float]"
    stats: dict[str, Any]
    messages: str

    def tiles(self) -> dict[str, int]:
        return {device["name"]: device["tiles"] for device in self.stats["devices"]}


def render(command: Sequence[str | Path], flags: str, env: Mapping[str, str] | None = None) -> Render:
    with tempfile.TemporaryDirectory() as folder:
        picture, stats = Path(folder, "out.pfm"), Path(folder, "stats.json")
        arguments = [*command, *flags.split(), "--screenshot", picture, "--stats", stats]
        run = subprocess.run(arguments, capture_output=True, text=True, env=env, timeout=1800, check=False)
        if run.returncode:
            raise RenderError(f"exit {run.returncode}: {run.stdout}{run.stderr}".strip())
        return Render(array("f", picture.read_bytes().split(b"\n", 3)[3]), json.loads(stats.read_text()), run.stderr)


def differing_share(first: Render, second: Render) -> float:
    pairs = zip(first.radiance, second.radiance, strict=True)
    return sum(not abs(a - b) <= 0.005 * (a + b) + 1e-5 for a, b in pairs) / len(first.radiance)


def agree(first: Render, second: Render) -> bool:
    gap = abs(sum(first.radiance) - sum(second.radiance))
    return differing_share(first, second) <= MOST_DIFFERING and gap <= MOST_MEAN_GAP * sum(second.radiance)
