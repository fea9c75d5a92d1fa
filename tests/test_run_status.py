"""The gateway calls a run running only while something runs it."""

import threading

import pytest

from support.gateway import serving
from support.script import say
from wakeline.core.commands import Interrupt


@pytest.mark.slow_variants
@pytest.mark.parametrize("how", ["stopped", "crashed", "crashed and opened"])
async def test_an_interrupted_run_waits_to_be_resumed(project, model, how):
    model.will(say("Working", hold=(release := threading.Event())), "Finished.")
    async with serving(project) as api:
        run_id = await api.start(prompt="Begin")
        session_id = (await api.until(run_id, status="running"))["session_id"]
        if how == "stopped":
            await project.open_beside(session_id)
            await project.handle.send(Interrupt())
    await project.open()  # Closing a gateway leaves its turns as a crash does.
    release.set()
    model.will("Finished.")
    async with serving(project) as api:
        if how == "crashed and opened":
            await api.submit(session_id, "/status")
        run = await api.read(f"/runs/{run_id}")
        assert (run["status"], run["paused"], run["pause_reason"]) == ("waiting", True, "interrupted")
        assert (await api.read("/runs", status="running"))["items"] == []
        assert [each["status"] for each in (await api.read("/sessions"))["items"]] == ["interrupted"]
        await api.command(run_id, "resume")
        await api.until(run_id, status="completed")
