"""Editing the system prompt in the app."""

import sys
from contextlib import nullcontext

import pytest

from support.project import put
from support.screen import opened

pytestmark = pytest.mark.slow


async def test_the_present_prompt_is_edited_in_place_or_outside_and_then_restored(project, model, monkeypatch):
    put(project.home / "edit.py", "import sys; open(sys.argv[1], 'a').write(' Rhyme.')")
    monkeypatch.setenv("EDITOR", f"{sys.executable} {project.home / 'edit.py'}")
    model.will("Aye.", "Yes.")
    async with opened(project) as screen:
        monkeypatch.setattr(screen.app, "suspend", nullcontext)  # There is no terminal to hand over.
        await screen.send("/system edit")
        await screen.shows("You are wakeline", "Use it")
        await screen.type("Arr. ")
        await screen.click("$EDITOR")
        await screen.click("Use it")
        await screen.hides("Use it")
        await screen.send("Hello")
        await screen.shows("Aye.")

        await screen.send("/system edit")
        await screen.shows("Arr. You are wakeline", "Use it")
        await screen.click("^r wakeline's own")
        await screen.click("Use it")
        await screen.hides("Use it")
        await screen.send("Hello again")
        await screen.shows("Yes.")
    edited, restored = (request.messages[0]["content"] for request in model.requests)
    assert edited.startswith("Arr. You are wakeline")
    assert edited.removeprefix("Arr. ").replace(" Rhyme.", "", 1) == restored != edited.removeprefix("Arr. ")
