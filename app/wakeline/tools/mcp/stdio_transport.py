"""The transport to a server that is a program on this machine.

The SDK's `stdio_client` would not do. It buffers a line of any length, never tells the exit code, and adds variables of
its own choice. It signals only the process group, and only if the server outlives its input, and it leaves a server
running when wakeline is killed.
"""

import asyncio
import codecs
import json
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp import types
from mcp.shared.message import SessionMessage

from wakeline.core.text import one_line, well_formed
from wakeline.tools.execution import processes
from wakeline.tools.execution.piped_process import PipedProcess, start_piped
from wakeline.tools.execution.terminal_text import without_terminal_codes
from wakeline.tools.mcp.server import Server
from wakeline.tools.mcp.transport import LARGEST_MESSAGE_BYTES, Streams

_GRACE_S = 0.5
_LOGGED_AT_ONCE_BYTES = 100_000
_ABOUT_VARIABLES = 'If it needs a variable of yours, add "env": {"NAME": "${NAME}"} to its entry.'


async def _log_errors(process: PipedProcess, server: Server) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while data := await process.stderr.read(_LOGGED_AT_ONCE_BYTES):
        server.append_log(without_terminal_codes(decoder.decode(data)))


async def _wait_for_exit(process: PipedProcess) -> int | None:
    """Wait a moment for the process to end. Return its exit code, or None if it still runs."""
    with suppress(TimeoutError):
        await asyncio.wait_for(process.exited.wait(), _GRACE_S)
    return process.popen.returncode


@asynccontextmanager
async def open_stdio(
    server: Server, *, root: Path, environment: Mapping[str, str], on_end: Callable[[str], None]
) -> AsyncIterator[Streams]:
    """Run the server's program, and afterwards stop all that it started. Raise OSError if it cannot be started.

    `on_end` is told why, if the program ends by itself.
    """
    marker = f"mcp-{os.urandom(6).hex()}/"
    with anyio.CancelScope(shield=True):  # A cancel scope would repeat its cancellation for as long as this takes.
        process = await start_piped(
            server.spec.command,
            folder=root / server.spec.cwd,
            variables={**environment, **server.spec.env},
            marker=marker,
            longest_line_bytes=LARGEST_MESSAGE_BYTES,
        )
    logging = asyncio.create_task(_log_errors(process, server))
    outgoing, unsent = anyio.create_memory_object_stream[SessionMessage](0)
    writing = asyncio.create_task(_write_messages(unsent, process))
    try:
        yield Streams(_read_messages(process, server, on_end), outgoing)
    finally:
        with anyio.CancelScope(shield=True), outgoing:
            process.stdin.close()  # A good server ends when its input does.
            has_exited = await _wait_for_exit(process) is not None
            leader = None if has_exited else process.popen.pid  # After its exit the number may be another's.
            await asyncio.to_thread(processes.stop, partial(processes.find_marked, marker, leader))
            await asyncio.wait([logging], timeout=_GRACE_S)  # The last of it often says why the server ended.
            logging.cancel()
            writing.cancel()
            process.close()


async def _read_messages(
    process: PipedProcess, server: Server, on_end: Callable[[str], None]
) -> AsyncIterator[SessionMessage]:
    while True:
        try:
            line = (await process.stdout.readline()).decode(errors="replace")
        except ValueError:
            on_end("It sent a message of over 64 MB.")
            return
        if not line:
            on_end(_describe_exit(await _wait_for_exit(process), server))
            return
        if message := _parse_message(line):
            yield message
            continue
        if line.strip():
            server.append_log(f"It printed something that is not MCP: {one_line(line, limit=200)}\n")
        await asyncio.sleep(0)  # A flood of such lines must not keep everything else waiting.


def _parse_message(line: str) -> SessionMessage | None:
    try:
        if "\\ud" in line.lower():  # It may hold half of a surrogate pair, for which pydantic would refuse it all.
            line = well_formed(json.dumps(json.loads(line), ensure_ascii=False))
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
    except (ValueError, RecursionError):
        return None


def _describe_exit(exit_code: int | None, server: Server) -> str:
    if exit_code is None:
        return "It closed its output."
    if exit_code and not server.has_worked:
        return f"It has exited with code {exit_code}. {_ABOUT_VARIABLES}"
    return f"It has exited with code {exit_code}."


async def _write_messages(unsent: MemoryObjectReceiveStream[SessionMessage], process: PipedProcess) -> None:
    with unsent:
        async for outgoing in unsent:
            process.write(outgoing.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
