"""A server that is a program here. Not by the SDK's transport, which takes lines of any length and hides exit codes."""

import asyncio
import codecs
import json
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from wakeline.core.text import one_line, well_formed
from wakeline.tools.execution import processes
from wakeline.tools.execution.output import without_terminal_codes
from wakeline.tools.mcp.server import Server

LARGEST_MESSAGE_BYTES = 64_000_000
_GRACE_S = 0.5
_ABOUT_VARIABLES = 'If it needs a variable of yours, add "env": {"NAME": "${NAME}"} to its entry.'


@asynccontextmanager
async def running(
    server: Server, root: Path, environment: Mapping[str, str], on_end: Callable[[str], None]
) -> AsyncIterator[Any]:
    """Gives what comes in and a stream for what goes out. Raises OSError if it cannot be started."""
    marker, pipe = f"mcp-{os.urandom(6).hex()}/", asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *server.spec.command,
        cwd=root / server.spec.cwd,
        env={**environment, **server.spec.env, processes.MARKER_VARIABLE: marker},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        limit=LARGEST_MESSAGE_BYTES,
        start_new_session=True,
    )
    assert process.stdin and process.stdout and process.stderr
    survivor = processes.Survivor.stopping(marker, process.pid)
    outgoing, unsent = anyio.create_memory_object_stream[SessionMessage](0)
    jobs = [asyncio.create_task(_keep_log(process.stderr, server)), asyncio.create_task(_write(unsent, process.stdin))]
    try:
        yield _read(process, server, on_end), outgoing
    finally:
        with anyio.CancelScope(shield=True), outgoing:
            process.stdin.close()  # which ends a good server
            await _exit_of(process)
            leader = process.pid if process.returncode is None else None
            await asyncio.to_thread(processes.stop, partial(processes.marked, marker, leader))
            await asyncio.wait(jobs[:1], timeout=_GRACE_S)
            for job in jobs:
                job.cancel()
            process._transport.close()  # type: ignore[attr-defined]  # or a pipe that is not read to its end stays open
            survivor.dismiss()


async def _exit_of(process: asyncio.subprocess.Process) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _GRACE_S)


async def _read(
    process: asyncio.subprocess.Process, server: Server, on_end: Callable[[str], None]
) -> AsyncIterator[SessionMessage]:
    assert process.stdout
    while True:
        try:
            line = (await process.stdout.readline()).decode(errors="replace")
        except ValueError:
            on_end("It sent a message of over 64 MB.")
            return
        if not line:
            await _exit_of(process)
            on_end(_how_it_ended(process.returncode, server))
            return
        try:
            text = well_formed(json.dumps(json.loads(line), ensure_ascii=False)) if "\\ud" in line.lower() else line
            message = types.jsonrpc_message_adapter.validate_json(text, by_name=False)
        except (ValueError, RecursionError):
            server.note(f"It printed something that is not MCP: {one_line(line, 200)}\n" * bool(line.strip()))
            await asyncio.sleep(0)  # a flood must not keep everything else waiting
        else:
            yield SessionMessage(message)


def _how_it_ended(exit_code: int | None, server: Server) -> str:
    if exit_code is None:
        return "It closed its output."
    if exit_code and not server.has_worked:
        return f"It has exited with code {exit_code}. {_ABOUT_VARIABLES}"
    return f"It has exited with code {exit_code}."


async def _write(unsent: Any, stdin: asyncio.StreamWriter) -> None:
    with unsent:
        async for each in unsent:
            if not stdin.is_closing():
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


async def _keep_log(stderr: asyncio.StreamReader, server: Server) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while data := await stderr.read(1 << 20):
        server.note(without_terminal_codes(decoder.decode(data)[-100_000:]))
