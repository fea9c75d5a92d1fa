"""A language server's process, and the JSON messages that it writes."""

import asyncio
import json
import os
import re
import signal
import tempfile
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from wakeline.core.cancellation import postpone_cancellation
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.tools.diagnostics.servers.discovery import InstalledServer
from wakeline.tools.execution import processes
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.kernel_process import project_python
from wakeline.tools.execution.piped_process import PipedProcess, start_piped
from wakeline.tools.execution.sandbox import Confinement
from wakeline.tools.execution.shells import confine

_CONTENT_LENGTH = re.compile(rb"(?i)content-length: *(\d{1,9})\r\n")
_LONGEST_MESSAGE_BYTES = 50_000_000
_MOST_KEPT_ERROR_BYTES = 4000
_WAIT_FOR_LAST_WORDS_S = 0.5


class ServerError(Exception):
    """A language server is of no further use. The message ends a sentence that begins with its name."""


class ServerProcess:
    def __init__(self, process: PipedProcess, context: ExecutionContext, cleanup: AsyncExitStack) -> None:
        self._process = process
        self._context = context
        self._cleanup = cleanup
        self._errors = b""
        self._reading_errors = asyncio.create_task(self._read_errors())

    @classmethod
    async def start(cls, server: InstalledServer, context: ExecutionContext) -> Self:
        """Start it in a folder for its builds, or in the sandbox, where it can only read the workspace."""
        async with AsyncExitStack() as cleanup:
            confinement = await _confine(server, context)
            if confinement:
                cleanup.callback(confinement.release)
                scratch = "/tmp/.cache"
            else:
                scratch = await postpone_cancellation(_make_scratch_folder(cleanup))
            variables = await asyncio.to_thread(_environment, server, context, confinement, scratch=Path(scratch))
            command = [*(confinement.prefix if confinement else []), *server.argv]
            try:
                process = await start_piped(command, folder=server.root, variables=variables, marker=context.marker)
            except OSError as error:
                raise ServerError(f"could not be started ({error.strerror})") from None
            cleanup.callback(process.close)
            return cls(process, context, cleanup.pop_all())

    def write(self, data: bytes) -> None:
        self._process.write(data)

    async def read(self) -> Json:
        """Return the next message. Raise ServerError if there will be none."""
        try:
            header = await self._process.stdout.readuntil(b"\r\n\r\n")
            length = _CONTENT_LENGTH.search(header)
            if not length or int(length[1]) > _LONGEST_MESSAGE_BYTES:
                raise ValueError(header)
            message = json.loads(await self._process.stdout.readexactly(int(length[1])))
            if not isinstance(message, dict):
                raise ValueError(message)
        except (asyncio.IncompleteReadError, OSError):
            raise ServerError(await self._how_it_ended()) from None
        except (asyncio.LimitOverrunError, ValueError, RecursionError):
            raise ServerError("wrote something that is no message of its protocol") from None
        return message

    async def _read_errors(self) -> None:
        while data := await self._process.stderr.read(_MOST_KEPT_ERROR_BYTES):
            self._errors = (self._errors + data)[-_MOST_KEPT_ERROR_BYTES:]

    async def _how_it_ended(self) -> str:
        await asyncio.wait([self._reading_errors], timeout=_WAIT_FOR_LAST_WORDS_S)
        errors = await asyncio.to_thread(self._context.secrets.mask, self._errors.decode(errors="replace"))
        last_words = errors.strip().rpartition("\n")[2]
        return f"has stopped ({one_line(last_words, 200)})" if last_words else "has stopped"

    async def close(self) -> None:
        """End it and all that it started. It has nothing to save, so it is not asked to shut down."""
        async with self._cleanup:
            if self._process.popen.returncode is None:
                with suppress(OSError):
                    os.killpg(self._process.popen.pid, signal.SIGKILL)
            await asyncio.to_thread(processes.stop, partial(processes.find_marked, self._context.marker))
            self._process.stdin.close()
            await asyncio.wait([self._reading_errors], timeout=_WAIT_FOR_LAST_WORDS_S)
            self._reading_errors.cancel()


async def _make_scratch_folder(cleanup: AsyncExitStack) -> str:
    folder = await asyncio.to_thread(tempfile.TemporaryDirectory, prefix="wakeline-", ignore_cleanup_errors=True)
    watchdog = await asyncio.to_thread(processes.Watchdog, 'rm -rf -- "$1"', folder.name)
    cleanup.callback(watchdog.dismiss)
    cleanup.push_async_callback(asyncio.to_thread, folder.cleanup)
    return folder.name


async def _confine(server: InstalledServer, context: ExecutionContext) -> Confinement | None:
    if not context.sandbox:
        return None
    context.sandbox.read_only[context.marker] = context.workspace.tops
    try:
        return await confine(server.root, replace(context, call_id=context.marker))
    finally:
        del context.sandbox.read_only[context.marker]


def _environment(
    server: InstalledServer, context: ExecutionContext, confinement: Confinement | None, *, scratch: Path
) -> dict[str, str]:
    if confinement:
        variables = context.environment.for_sandbox() | confinement.variables
    else:
        variables = context.environment.for_server()
    python = project_python(server.root)
    if python.is_relative_to(server.root):  # This does what activating its environment would.
        variables["VIRTUAL_ENV"] = str(python.parents[1])
        variables["PATH"] = f"{python.parent}:{variables.get('PATH', '')}"
    return variables | {
        **server.kind.variables,
        # What a server wrote in the workspace while a command ran would be taken for that command's change.
        "CARGO_TARGET_DIR": str(scratch / "server-target"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
