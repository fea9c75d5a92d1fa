"""A slow disk holds up the call that waits for it, and nothing else."""

import asyncio
import os
import threading
import traceback

import pytest

from support.project import PATIENCE_S, until
from support.script import call, run
from wakeline.core import events as e
from wakeline.core.answers import Approve, Reply
from wakeline.core.errors import StorageError
from wakeline.engine.calls import examination
from wakeline.engine.context import request_prefix
from wakeline.engine.disk import wait_for_disk
from wakeline.ledger.writer import LedgerWriter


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


async def test_no_sync_holds_up_the_event_loop(project, model, monkeypatch):
    on_the_loop, fsync = set(), os.fsync

    def watched_fsync(descriptor):
        if threading.current_thread() is threading.main_thread():
            on_the_loop.add(" > ".join(frame.name for frame in traceback.extract_stack(limit=6)))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watched_fsync)
    model.will(
        call("write_file", file_path="notes.txt", content="hello\n" * 10_000),
        call("ask_user", question="Go on?"),
        run("touch made"),
        call("read_file", file_path="notes.txt"),
        "Done.",
    )
    await project.ask()
    await project.answer(Approve)
    await project.answer(Reply, "Yes")
    assert (await project.answer(Approve)).status == "completed"
    for text in ("/rename Mine", "/approvals strict", "/snapshot save here", "/memorize Pears", "/rewind --yes"):
        await project.slash(text)
    assert not project.has("notes.txt")
    await project.close()
    assert on_the_loop == set()


async def test_a_waiting_approval_is_synced_although_nothing_follows_it(project, model, monkeypatch):
    synced_sizes, fsync = set(), os.fsync

    def noting_fsync(descriptor):
        status = os.fstat(descriptor)
        fsync(descriptor)
        synced_sizes.add((status.st_ino, status.st_size))

    monkeypatch.setattr(os, "fsync", noting_fsync)
    model.will(run("touch made"))
    assert (await project.ask()).status == "waiting"
    ledger = project.ledger.stat()
    await until(lambda: (ledger.st_ino, ledger.st_size) in synced_sizes)
    await until(lambda: project.ledger.parent.stat().st_ino in dict(synced_sizes.copy()))


async def test_a_command_does_not_run_if_its_record_cannot_be_synced(project, model, monkeypatch):
    def failing_sync(_writer):
        raise StorageError("The disk is full.")

    await project.open(approvals="auto")
    monkeypatch.setattr(LedgerWriter, "sync", failing_sync)
    model.will(run("touch made"), "Done.")
    await project.session.messages.send("Go on.")
    await project.session.work.idle()
    assert (project.has("made"), project.session.work.failure) == (False, "The disk is full.")
    await until(lambda: "The disk is full." in project.told)


@pytest.fixture
def held(monkeypatch):
    """Make a function wait for the disk, the first time that it is called."""
    waiting, released = threading.Event(), threading.Event()

    def hold(module, name):
        function = getattr(module, name)

        def slowly(*arguments):
            waiting.set()
            released.wait(PATIENCE_S)
            return function(*arguments)

        monkeypatch.setattr(module, name, slowly)
        return waiting, released

    yield hold
    released.set()


async def test_a_path_that_is_blocked_while_its_read_is_examined_is_not_read(project, model, held):
    project.write("private.txt", "pears\n")
    waiting, released = held(examination, "verdict_on")
    model.will(call("read_file", file_path="private.txt"), "Done.")
    await project.open()
    await project.session.messages.send("Go on.")
    await until(waiting.is_set)
    await project.slash("/blacklist private.txt")
    released.set()
    await project.settled()
    assert model.last.results == ["The user has blocked private.txt. Work without it."]


async def test_a_window_that_is_changed_while_the_instructions_are_read_holds(project, held):
    waiting, released = held(request_prefix, "load_instructions")
    await project.open()
    await project.session.messages.send("Go on.")
    await until(waiting.is_set)
    await project.slash("/max-tokens 20000")
    released.set()
    await project.settled()
    assert [event.profile.window for event in project.events(e.ModelPrepared)] == [20_000]
