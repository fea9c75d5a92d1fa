"""A slow disk holds up the call that waits for it, and nothing else."""

import asyncio
import os
import threading

import pytest

from support.project import PATIENCE_S, until
from support.script import call, run
from wakeline.core import events as e
from wakeline.engine.disk import wait_for_disk


@pytest.fixture
async def stalled(project, model, monkeypatch):
    """Start a turn with this call, and stall the disk while it syncs the record that the call has started."""
    waiting, released, fsync = threading.Event(), threading.Event(), os.fsync

    def slow_fsync(descriptor):
        if project.events(e.CallStarted):
            waiting.set()
            released.wait(PATIENCE_S)
        fsync(descriptor)

    async def start(reply):
        await project.open(approvals="auto")
        monkeypatch.setattr(os, "fsync", slow_fsync)
        model.will(reply, "Done.")
        await project.session.messages.send("Go on.")
        await until(waiting.is_set)
        return released

    yield start
    released.set()


async def test_an_edit_waits_for_its_record_to_reach_the_disk_while_the_session_goes_on_answering(project, stalled):
    released = await stalled(call("write_file", file_path="notes.txt", content="hello\n"))
    assert "/rewind" in await project.slash("/help")
    assert not project.has("notes.txt")
    released.set()
    assert ((await project.settled()).status, project.read("notes.txt")) == ("completed", "hello\n")


async def test_an_interrupt_during_that_wait_stops_the_command_and_is_not_taken_for_a_crash(project, stalled):
    released = await stalled(run("sleep 30"))
    stopping = asyncio.create_task(project.session.turns.stop())
    await asyncio.sleep(0.05)
    released.set()
    await stopping
    assert (project.state.status, project.events(e.CallFinished)[-1].outcome) == ("interrupted", "interrupted")


async def test_an_interrupt_outlasts_two_writes_in_a_row_and_lands_after_them():
    released, written = threading.Event(), []

    async def write_twice():
        await wait_for_disk(lambda: released.wait(PATIENCE_S))
        written.append(await wait_for_disk(lambda: "second"))
        await asyncio.sleep(PATIENCE_S)

    writing = asyncio.create_task(write_twice())
    await asyncio.sleep(0)
    writing.cancel()
    released.set()
    await asyncio.wait([writing])
    assert (written, writing.cancelled(), writing.cancelling()) == (["second"], True, 1)
