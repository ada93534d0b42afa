#!/usr/bin/env python3
"""Draws the pictures of docs/gallery.md, by the commands on that page; or only those whose names are given."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pictures import BINARY, ROOT

PAGE = ROOT / "docs/gallery.md"


def entries() -> list[tuple[Path, list[str]]]:
    """Each picture, and the arguments that make it. The last of those is the name of a file."""
    page = PAGE.read_text()
    pictures, commands = re.findall(r"!\[.*?\]\((.+?)\)", page), re.findall(r"`tandem (.+?)`", page)
    return [(PAGE.parent / picture, command.split()) for picture, command in zip(pictures, commands, strict=True)]


def main() -> None:
    for picture, arguments in entries():
        if picture.stem in (sys.argv[1:] or [picture.stem]):
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run([BINARY, *arguments[:-1], Path(folder, arguments[-1])], cwd=ROOT, check=True)
                shutil.copyfile(Path(folder, picture.name), picture)


if __name__ == "__main__":
    main()
