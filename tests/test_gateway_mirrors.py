"""The gateway's copy of a session stays true while the session moves between processes."""

from datetime import datetime, timedelta

from support.gateway import serving
from support.project import until
from support.script import run as command
from wakeline.core import events as e
from wakeline.core.live import ServersChanged
from wakeline.ledger import journal


async def stored_turn(project):
    """Have a turn in a session, go on to a new session, and return the first one's id and ledger."""
    await project.ask("Hello")
    session_id, ledger = project.handle.id, project.ledger
    await project.open()
    return session_id, ledger


async def test_a_turn_that_another_process_finishes_just_then_is_not_called_interrupted(project, monkeypatch):
    session_id, ledger = await stored_turn(project)
    whole = ledger.read_bytes()
    ledger.write_bytes(whole[: whole.rindex(b"\n", 0, -1) + 1])

    async def finish_and_exit(_):
        ledger.write_bytes(whole)
        return False

    async with serving(project) as api:
        monkeypatch.setattr(project.host.stored, "is_held_elsewhere", finish_and_exit)
        assert (await api.read(f"/runs/{session_id}"))["status"] == "completed"


async def test_a_browser_can_steer_once_the_terminal_beside_it_has_taken_the_session_over(project):
    session_id, _ = await stored_turn(project)
    async with serving(project) as api:
        mirror = await api.hub.mirror(session_id)
        with api.hub.watching(mirror):
            await project.open_beside(session_id)
            mirror.held_elsewhere = True  # This is what the gateway last saw, a moment before the handover.
            await until(lambda: not mirror.held_elsewhere)


async def test_what_was_recorded_while_a_session_opened_is_shown_after_it_has_closed(project):
    session_id, _ = await stored_turn(project)
    async with serving(project) as api:
        await api.read(f"/runs/{session_id}")
        await project.host.stored.rename(session_id, "Greeting")
        await project.open_beside(session_id)
        for listener in project.session.journal.listeners:
            listener(ServersChanged(), project.state)
        await project.handle.close()
        assert (await api.hub.mirror(session_id)).state.name == "Greeting"


async def test_a_run_is_shown_although_the_clock_was_set_back(project, model, monkeypatch):
    class Yesterday(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) - timedelta(days=1)

    model.will(command("touch a"), "Done.")
    session_id, _ = await stored_turn(project)
    await project.ask("Something else")
    monkeypatch.setattr(journal, "datetime", Yesterday)
    await project.open(launch={"resume": session_id})
    await project.ask("Never mind")
    assert project.events(e.ClockLagged)
    async with serving(project) as api:
        runs = (await api.read("/runs", session_id=session_id))["items"]
        assert sorted(run["status"] for run in runs) == ["cancelled", "completed"]
