"""Esc or Stop while a message is still being prepared: it is not sent, and comes back into the prompt."""

import asyncio
import threading

import pytest

from support.gateway import serving
from support.project import until
from support.screen import opened
from wakeline.host.session.attachments import Attachments
from wakeline.host.session.configurator import Configurator


@pytest.mark.parametrize(("owner", "step"), [(Attachments, "for_message"), (Configurator, "choose_model")])
@pytest.mark.slow
async def test_esc_gives_the_message_back_ahead_of_a_new_draft(project, model, monkeypatch, owner, step):
    has_begun = threading.Event()

    async def never_ending(*_arguments):
        has_begun.set()
        await asyncio.Event().wait()

    model.will("Here it is.")
    async with opened(project) as screen:
        await screen.settle()
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, never_ending)
            await screen.type("Explain it")
            await screen.press_at_once("enter", "n", "o", "w")
            await until(has_begun.is_set)
            await screen.press_at_once("escape")
            await screen.shows("The message was not sent.")
        assert (screen.draft, model.requests) == ("Explain it\n\nnow", [])
        await screen.press("enter")
        await screen.shows("Here it is.")
        assert len(model.requests) == 1


async def test_a_browsers_stop_gives_up_only_the_messages_that_came_before_it(project, model, monkeypatch):
    being_read, may_go_on = [], asyncio.Event()
    for_message = Attachments.for_message

    async def read_slowly(attachments, text, attached):
        being_read.append(text)
        await may_go_on.wait()
        return await for_message(attachments, text, attached)

    monkeypatch.setattr(Attachments, "for_message", read_slowly)
    model.will("Here it is.")
    async with serving(project) as api:
        session_id = (await api.post("/sessions")).json()["id"]

        def stop():
            body = {"command_id": "stop", "type": "interrupt"}
            return asyncio.create_task(api.post(f"/sessions/{session_id}/commands", json=body))

        try:
            first = asyncio.create_task(api.submit(session_id, "First"))
            await until(lambda: being_read == ["First"])
            await until(stop().done)
            refusal = (await first).json()
            assert (refusal["applied"], refusal["detail"]) == (False, "The message was not sent.")

            second = asyncio.create_task(api.submit(session_id, "Second"))
            await until(lambda: being_read == ["First", "Second"])
            assert (await stop()).json()["duplicate"]  # The network delivered the same Stop again.
        finally:
            may_go_on.set()
        assert (await second).json()["applied"]
        await until(lambda: model.requests)
        assert ("First" in model.last.text, "Second" in model.last.text) == (False, True)
