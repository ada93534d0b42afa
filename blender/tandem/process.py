"""Runs `tandem bridge`, and exchanges the messages of `app/commands/bridge/protocol.rs` with it."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PROGRAM_VARIABLE = "TANDEM_BINARY"
BUNDLED_PROGRAM = Path(__file__).parent / "bin" / ("tandem.exe" if sys.platform == "win32" else "tandem")


class RendererError(Exception):
    pass


@dataclass
class Reply:
    kind: str
    fields: dict[str, Any]
    pixels: NDArray[np.float32]


def find_program() -> Path:
    program = Path(os.environ.get(PROGRAM_VARIABLE) or BUNDLED_PROGRAM).absolute()
    if not program.is_file():
        raise RendererError(f"{program} is missing. Install the add-on's zip, or set {PROGRAM_VARIABLE} to the program")
    # Blender unpacks a zip without its permissions.
    if program == BUNDLED_PROGRAM.absolute() and not os.access(program, os.X_OK):
        program.chmod(0o755)
    return program


class Process:
    def __init__(self, folder: Path, flags: list[str], on_reply: Callable[[], None] = lambda: None) -> None:
        """`on_reply` is called on another thread, after each reply and when the program has ended."""
        program = find_program()
        self.messages = tempfile.TemporaryFile()
        self.replies: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        self.requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.on_reply = on_reply
        try:
            self.child = subprocess.Popen(
                [program, "bridge", *flags],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.messages,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            self.messages.close()
            raise RendererError(f"tandem cannot be started: {error}") from error
        # Blender must never wait for a pipe, whatever state the program is in.
        for task in (self._read, self._write):
            threading.Thread(target=task, daemon=True).start()

    def _read(self) -> None:
        assert self.child.stdout
        try:
            with self.child.stdout as pipe:
                for line in pipe:
                    fields = json.loads(line)
                    pixels = np.frombuffer(pipe.read(4 * fields["floats"]), np.float32, fields["floats"])
                    self.replies.put(Reply(fields["reply"], fields, pixels))
                    self.on_reply()
        except (ValueError, KeyError, TypeError):
            # It has died in the middle of a reply, or is not tandem.
            self.child.kill()
        self.replies.put(None)
        self.on_reply()

    def _write(self) -> None:
        assert self.child.stdin
        try:
            with self.child.stdin as pipe:
                while request := self.requests.get():
                    pipe.write(request)
                    pipe.flush()
        except OSError:
            # The reader reports that the program has ended.
            return

    def send(self, request: str, **fields: Any) -> None:
        self.requests.put(json.dumps({"request": request, **fields}).encode() + b"\n")

    def receive(self, timeout: float = 0) -> Reply | None:
        """`None` if none has come in time."""
        try:
            reply = self.replies.get(timeout=timeout)
        except queue.Empty:
            return None
        if reply is None:
            self.replies.put(None)
            raise RendererError(self._cause_of_end())
        return reply

    def _cause_of_end(self) -> str:
        status = self.child.wait()
        self.messages.seek(0)
        text = self.messages.read().decode(errors="replace")
        if (start := text.find("error: ")) >= 0:
            return f"tandem: {text[start:].removeprefix('error: ').strip()}"
        cause = f"by signal {-status}" if status < 0 else f"with status {status}"
        return f"tandem has ended unexpectedly, {cause}. {text[-500:]}".strip()

    def close(self) -> None:
        self.child.kill()
        self.child.wait()
        self.requests.put(b"")
        self.messages.close()
