"""A server's process, which is talked to through pipes.

asyncio's own subprocesses would not do. They are started on the event loop, which then waits for the disk that holds
the program and its folder.
"""

import asyncio
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wakeline.core.cancellation import postpone_cancellation
from wakeline.tools.execution.processes import MARKER_VARIABLE, Watchdog


@dataclass(frozen=True, slots=True)
class PipedProcess:
    popen: subprocess.Popen[bytes]
    exited: asyncio.Event
    stdin: asyncio.WriteTransport
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    read_pipes: tuple[asyncio.ReadTransport, ...]
    watchdog: Watchdog

    def write(self, data: bytes) -> None:
        if not self.stdin.is_closing():
            self.stdin.write(data)

    def close(self) -> None:
        """Let go of a process that has been stopped. A pipe that is not read to its end would otherwise stay open."""
        if self.stdin.get_write_buffer_size():
            self.stdin.abort()
        for pipe in (self.stdin, *self.read_pipes):
            pipe.close()
        self.watchdog.dismiss()


async def start_piped(
    command: Sequence[str],
    *,
    folder: Path,
    variables: Mapping[str, str],
    marker: str,
    longest_line_bytes: int = 65_536,
) -> PipedProcess:
    """Start a program in a session of its own, or raise OSError.

    An interrupt is held back until the caller's next `await`, so that the caller can first see to stopping it.
    """
    loop = asyncio.get_running_loop()
    exited = asyncio.Event()

    def start() -> tuple[subprocess.Popen[bytes], Watchdog]:
        popen = subprocess.Popen(
            command,
            cwd=folder,
            env={**variables, MARKER_VARIABLE: marker},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        threading.Thread(target=wait_for_exit, args=[popen], daemon=True).start()
        return popen, Watchdog.stopping(marker, popen.pid)

    def wait_for_exit(popen: subprocess.Popen[bytes]) -> None:
        popen.wait()
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(exited.set)

    async def start_and_connect() -> PipedProcess:
        popen, watchdog = await asyncio.to_thread(start)
        stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, popen.stdin)
        stdout = asyncio.StreamReader(limit=longest_line_bytes)
        stderr = asyncio.StreamReader()
        output, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdout), popen.stdout)
        errors, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stderr), popen.stderr)
        return PipedProcess(
            popen=popen,
            exited=exited,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            read_pipes=(output, errors),
            watchdog=watchdog,
        )

    return await postpone_cancellation(start_and_connect())
