"""What happens when a session is closed, or a turn is cancelled, while a command or an opening is under way."""

import asyncio

import pytest

from support.script import run
from wakeline.core.commands import Cancel, Resume, Submit
from wakeline.core.errors import UsageError
from wakeline.engine.session.services import Services
from wakeline.host.errors import SessionClosedError
from wakeline.host.front_end import FrontEnd
from wakeline.host.options import SessionOptions
from wakeline.host.session.configurator import Configurator


async def begin(coroutine):
    """Run the coroutine as far as its first wait."""
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    return task


async def test_a_message_that_is_still_being_prepared_when_its_session_closes_is_not_sent(project, model):
    await project.ask()
    handle = project.handle
    sending = await begin(handle.send(Submit("And another thing")))
    await handle.close()
    with pytest.raises(SessionClosedError):
        await sending
    assert len(model.requests) == 1
    assert not await project.host.stored.is_held_elsewhere(handle.id)


async def test_a_turn_that_is_cancelled_while_it_is_being_resumed_stays_cancelled(project, model):
    model.will(run("touch made"))
    await project.ask()
    resuming = await begin(project.handle.send(Resume()))
    await project.handle.send(Cancel())
    with pytest.raises(UsageError, match="no unfinished turn"):
        await resuming
    assert project.handle.state.status == "cancelled"


async def test_a_handle_that_is_closed_during_a_switch_leaves_no_session_open(project):
    await project.ask()
    switching = await begin(project.handle.send(Submit("/new")))
    await project.handle.close()
    with pytest.raises(SessionClosedError):
        await switching
    assert project.host.views() == []


async def test_a_switch_that_fails_half_way_closes_the_session_that_it_opened(project, monkeypatch):
    def fail(*_):
        raise UsageError("The disk is full.")

    await project.ask()
    monkeypatch.setattr(Configurator, "inherit_guards", fail)
    with pytest.raises(UsageError, match="disk is full"):
        await project.handle.send(Submit("/new"))
    assert [view.id for view in project.host.views()] == [project.handle.id]


async def test_a_session_that_is_still_opening_when_the_host_closes_is_let_go(project):
    await project.ask()
    session_id = project.handle.id
    await project.handle.close()
    opening = await begin(project.host.open(project.launch.session_options.for_stored(session_id), FrontEnd()))
    await project.host.close()
    with pytest.raises(SessionClosedError):
        await opening
    assert not await project.host.stored.is_held_elsewhere(session_id)


async def test_a_session_that_fails_to_open_closes_its_services(project, monkeypatch):
    closed = []
    close = Services.close

    async def note_and_close(services):
        closed.append(services)
        await close(services)

    await project.open()
    monkeypatch.setattr(Services, "close", note_and_close)
    with pytest.raises(UsageError, match="No MCP server"):
        await project.host.open(SessionOptions(project.root, flags={"executor": "missing"}), FrontEnd())
    assert len(closed) == 1
