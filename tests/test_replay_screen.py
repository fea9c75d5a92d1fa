"""Trying a request again from the inspector, and the screen of what all sessions have spent."""

import threading

import pytest

from support.demo import make_demo
from support.project import put
from support.screen import WIDE, opened
from support.script import call, say

pytestmark = pytest.mark.slow


@pytest.mark.wire
@pytest.mark.parametrize("size", [(80, 24), WIDE], ids=["narrow", "wide"])
async def test_a_request_is_tried_on_another_model_by_mouse(project, model, size):
    project.configure(providers={"openai": {"price": {"input": 10, "output": 100}}})
    model.pages["/v1/models"] = {"data": [{"id": "scripted"}, {"id": "second"}]}
    model.will(
        "The first answer.", say("Another answer.", tokens=(100, 50)), call("write_file", file_path="x", content="")
    )
    async with opened(project, "Hello", size=size) as screen:
        await screen.shows("The first answer.")
        await screen.click("Inspect")
        await screen.click("Try again")
        await screen.click("m Model")
        await screen.click("openai/second")
        await screen.click("enter Send")
        await screen.shows("The first answer.", "Another answer.", "$0.0030", "$0.0060")
        assert screen.place("The first answer.")[1] == screen.place("Another answer.")[1]
        await screen.click("enter Send")
        await screen.shows("write_file (not run)", "Call 3")
        if size != WIDE:
            await screen.click("Earlier")
        await screen.click("Call 2")
        await screen.shows("Model call 2 of 3", "replay")
        await screen.keys("escape")
        await screen.shows("The first answer.", "$0.012")
        assert "Another answer." not in screen.app._transcript.chat.items[-1].text
    assert not project.has("x")


async def test_a_broken_edit_is_not_lost_and_a_slow_reply_can_be_stopped(project, model, monkeypatch, tmp_path):
    editor = put(tmp_path / "editor", "#!/bin/sh\nsed -i -e 's/Half,/Whole\"/' -e 's/Hello\"/Half,/' \"$1\"\n")
    editor.chmod(0o755)
    monkeypatch.setenv("EDITOR", str(editor))
    monkeypatch.setattr("textual.app.App.suspend", lambda _: threading.Lock())  # There is no terminal to hand over.
    model.will("The first answer.", say("So far so good", hold=threading.Event()))
    async with opened(project, "Hello") as screen:
        await screen.shows("The first answer.")
        await screen.keys("ctrl+o")
        await screen.shows("Model call 1")
        await screen.keys("e")
        await screen.shows("line ", "Edit and send")
        assert len(model.requests) == 1
        await screen.click("Edit and send")
        await screen.shows("So far")
        assert model.last.messages[-1]["content"] == "Whole"
        await screen.click("x Stop")
        await screen.shows("The reply was cut off.", "edited", "enter Send")
        await screen.click("Edit and send")
        await screen.shows("left unchanged")
    assert len(model.requests) == 2


async def test_the_usage_screen_adds_up_by_day_project_and_model(project):
    make_demo(project.root)
    project.configure(budgets={"dailyCostUsd": 5})
    async with opened(project, "/usage") as screen:
        await screen.shows("The last 30 days", "of the $5")
        await screen.click("a All")
        await screen.shows("2026-03-0", "In all", "$0.046")
        await screen.click("By model")
        await screen.shows("claude-sonnet-5-5")
        assert "provider's cache" in await screen.hover("Cached")
