"""Asking a child process to decode one file.

The decoders are C libraries that read what anyone may have made, and pdfium is not thread-safe. In a process of its
own, a file can crash, hang or fill the memory and cost only its own reading, and an interrupt can stop it at once.
"""

import json
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection

from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.core.errors import ToolError
from wakeline.core.values import Json

STEP_TIMEOUT_S = 20  # This is for one image, or one page.
_POLL_S = 0.05
_COMMAND = [sys.executable, "-P", "-m", "wakeline.tools.readers.decoder"]


class DecodingError(ToolError):
    """A file, or a part of one, cannot be decoded. The reason goes on from its name: "is damaged"."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} {reason}.")
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Decoded:
    facts: Json
    pictures: list[tuple[bytes, str]]  # Each has its media type.


class Decoder:
    def __init__(self, connection: Connection, name: str, abandoned: threading.Event) -> None:
        self.is_alive = True
        self._connection = connection
        self._name = name
        self._abandoned = abandoned

    def ask(self, step: str, data: bytes = b"", **arguments: int) -> Decoded:
        """Have one of the steps in `decoder/__main__.py` done, or raise DecodingError."""
        try:
            self._connection.send_bytes(json.dumps({"step": step, **arguments}).encode())
            self._connection.send_bytes(data)
            self._wait_for_answer()
            facts = json.loads(self._connection.recv_bytes())
            pictures = [(self._connection.recv_bytes(), media_type) for media_type in facts.get("media_types", ())]
        except (OSError, EOFError):
            self.is_alive = False
            raise DecodingError(self._name, "is damaged or needs too much memory, and stopped the decoder") from None
        if "error" in facts:
            raise DecodingError(self._name, facts["error"])
        return Decoded(facts, pictures)

    def _wait_for_answer(self) -> None:
        deadline = time.monotonic() + STEP_TIMEOUT_S
        while not self._abandoned.is_set():
            if self._connection.poll(_POLL_S):
                return
            if time.monotonic() > deadline:
                self.is_alive = False
                raise DecodingError(self._name, f"takes over {STEP_TIMEOUT_S} s to decode")
        raise ToolError(f"Reading {self._name} was interrupted.")


@contextmanager
def decoder_for(name: str, abandoned: threading.Event) -> Iterator[Decoder]:
    """Start a decoder, which blocks, and so belongs on a thread. It is killed when the block ends."""
    ours, theirs = socket.socketpair()
    with Connection(ours.detach()) as connection:
        with theirs:
            process = subprocess.Popen(
                _COMMAND,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # libtiff prints its complaints, which would land in the app's screen.
                env=ChildEnvironment().for_sandbox(),
                start_new_session=True,
            )
        try:
            yield Decoder(connection, name, abandoned)
        finally:
            process.kill()
            process.wait()
