"""Who hears a warning, and how often."""

from contextlib import aclosing

import pytest

from support.gateway import serving
from support.screen import opened
from support.script import call, run, together
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Call

UNTRUSTED = "This folder is not trusted"


async def notices_in_a_turn(api, session_id, text="Go on."):
    """Those that a browser is shown if it opens the session, sends a message and waits for the answer."""
    heard, was_sent = [], False
    async with aclosing(api.events(f"/sessions/{session_id}/stream")) as events:
        async for name, data in events:
            if name == "notice":
                heard.append(data["text"])
            elif name == "state" and not was_sent:
                was_sent, before = True, data["seq"]
                await api.submit(session_id, text)
            elif name == "state" and data["seq"] > before and data["status"] == "completed":
                break
    return heard


async def test_each_session_hears_a_warning_once(project):
    project.write(".wakeline/config.json", {"approvals": "auto"})
    await project.ask()
    await project.ask()
    assert sum(UNTRUSTED in text for text in project.told) == 1
    await project.open_beside()
    await project.ask()
    assert sum(UNTRUSTED in text for text in project.told) == 2


async def test_what_concerns_the_process_is_told_once(project, monkeypatch):
    monkeypatch.setenv("ABSTRACTCODE_STATE_FILE", "/nowhere")
    await project.open()
    await project.open_beside()
    assert sum("is ignored" in text for text in project.told) == 1


async def test_a_browser_hears_what_was_said_while_its_session_opened(project):
    project.write(".wakeline/config.json", {"approvals": "auto"})
    async with serving(project) as api:
        for _ in range(2):
            session_id = (await api.send_json("/sessions"))["id"]
            assert [UNTRUSTED in text for text in await notices_in_a_turn(api, session_id)] == [True]
            assert await notices_in_a_turn(api, session_id) == []


async def test_the_gateway_shows_a_notice_only_in_its_own_session(project):
    project.write(".env", "A=1")
    async with serving(project) as api:
        mine, theirs = [(await api.send_json("/sessions"))["id"] for _ in range(2)]
        async with aclosing(api.events(f"/sessions/{mine}/stream")) as events:
            await anext(events)
            await api.submit(theirs, "@.env")
            await api.submit(mine, "/rename Mine")
            heard = []
            async for name, data in events:
                if name == "notice":
                    heard.append(data["text"])
                elif name == "state" and data["title"] == "Mine":
                    break
        assert heard == []
        assert ".env is not attached" in (await notices_in_a_turn(api, theirs))[0]


@pytest.mark.slow
async def test_a_new_session_in_the_app_is_warned_again(project):
    project.configure(maxIterations="many")
    async with opened(project, "Hello") as screen:
        await screen.shows("Done.", "maxIterations")
        await screen.send("/new")
        await screen.hides("Done.")
        await screen.shows("maxIterations")
        await screen.settle()
        assert screen.text.count("maxIterations") == 1


@pytest.mark.parametrize("error", [None, ""])
@pytest.mark.parametrize(("status", "text"), [("failed", "The turn failed."), ("limit", "Stopped at a limit.")])
def test_a_turn_that_ended_badly_without_saying_why_is_still_shown(status, text, error):
    ending = e.Record(1, "2026-01-01T00:00:00.000+00:00", e.TurnEnded(status, error))
    assert [item.text for item in Chat([ending]).items] == [text]


async def test_a_notice_stands_ahead_of_the_calls_that_have_yet_to_begin(project, model):
    model.will(together(run("touch one"), call("update_plan", todos=[]), call("mcp__git__log", n=3)), "Done.")
    await project.ask("Go")
    waiting = [item.summary for item in project.handle.chat().items if isinstance(item, Call)]
    assert waiting == ["Run touch one", "Write the plan", "git: log 3"]
    await project.answer(Approve, "session")
    texts = [getattr(item, "summary", None) or item.text for item in project.handle.chat().items]
    assert texts[texts.index("Run touch one") + 1].startswith("Always allowed")


async def test_a_jobs_end_stands_ahead_of_a_call_that_had_yet_to_begin(project, model):
    await project.use(together(run("true", background=True), call("check_job", job=1, wait=10), run("echo last")))
    [ended] = [record.seq for record in project.session.journal.records if isinstance(record.event, e.JobEnded)]
    items = project.handle.chat().items
    later_calls = [item for item in items if isinstance(item, Call) and item.summary == "Run echo last"]
    [notice] = [item for item in items if item.seq == ended]
    assert "Job 1 has ended" in notice.text
    assert items.index(notice) < items.index(later_calls[0])
