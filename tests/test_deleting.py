"""Deleting a session leaves nothing of it, and takes nothing from another."""

import logging

import pytest

from support.project import put
from support.screen import opened
from support.script import run
from wakeline.core.secrets import Secrets
from wakeline.host.storage.drafts import DraftKeeper
from wakeline.host.storage.prompt_history import PromptHistory
from wakeline.ledger.store import Store


async def work(project, prompt, command):
    project.model.will(run(command), "Done.")
    await project.ask(prompt)
    return project.session.journal.id


async def test_nothing_of_it_stays_although_its_process_lives_on_with_another_session(project, cli):
    project.write(".gitignore", ".env\n")
    project.write(".env", "NOTE=doomed contents\n")
    project.write("shared.txt", "shared contents\n")
    put(project.home / "state.d/history.json", ["A doomed prompt", "Go on.", "Unrelated"])
    await project.open(approvals="auto")
    doomed = await work(project, "A doomed prompt", "rm .env")
    await work(project, "Go on.", "true")
    logging.getLogger("test").warning("It failed on %r", "A doomed prompt")
    first = project.handle
    await project.open_beside()
    await first.close()
    await work(project, "Go on.", "rm shared.txt")
    logging.getLogger("test").warning("Another failure")

    assert (await cli("sessions", "delete", doomed))[:2] == (0, f"Deleted {doomed}.\n")
    assert b"doomed" not in project.stored_bytes()
    assert doomed.encode() not in project.stored_bytes()
    assert PromptHistory(project.host.stored.folder).read() == ["Go on.", "Unrelated"]
    assert "Another failure" in (project.home / "state.d/wakeline.log").read_text()
    assert b"shared contents" in project.stored_bytes()


async def test_a_fork_keeps_what_it_shares_and_an_open_session_is_not_touched(project, cli):
    project.write("a.txt", "precious\n")
    await project.open(approvals="auto")
    parent = await work(project, "Remove that file", "rm a.txt")
    history = PromptHistory(project.host.stored.folder)
    history.add("Remove that file", Secrets())
    await project.fork(project.handle.records())
    fork = project.session.journal.id
    assert (await cli("sessions", "delete", parent))[0] == 1
    await project.close()

    assert (await cli("sessions", "delete", parent))[0] == 0
    assert b"precious" in project.stored_bytes()
    assert history.read() == ["Remove that file"]
    assert "lost" not in (await cli("sessions", "show", fork))[2]
    assert (await cli("sessions", "delete", fork))[0] == 0
    assert b"precious" not in project.stored_bytes()
    assert history.read() == []


async def test_what_was_typed_there_but_never_sent_goes_too(project, cli):
    await project.ask()
    doomed, folder = project.session.journal.id, Store.at().folder
    logging.getLogger("test").warning("A doomed traceback")
    await project.close()
    PromptHistory(folder).add("/memorize a doomed thought", Secrets(), doomed)
    keepers = {text: DraftKeeper() for text in ("A doomed draft", "Another draft")}
    for (text, keeper), session_id in zip(keepers.items(), (doomed, "another"), strict=True):
        keeper.session_id = session_id
        keeper.enter(folder, project.root / session_id)
        keeper.keep(text)
        keeper.close()

    await cli("sessions", "delete", doomed)
    assert b"doomed" not in project.stored_bytes()
    assert b"Another draft" in project.stored_bytes()


@pytest.mark.slow
async def test_the_app_deletes_as_much_of_a_session_that_it_has_just_left(project):
    project.write(".env", "NOTE=doomed contents\n")
    project.model.will(run("rm .env"), "It is gone.")
    async with opened(project, flags=project.flags(approvals="auto")) as screen:
        await screen.shows("working in")
        await screen.send("A doomed prompt")
        await screen.shows("It is gone.")
        await screen.send("/new")
        await screen.hides("It is gone.")
        await screen.send("/sessions")
        await screen.shows("A doomed prompt")
        await screen.type("doomed")
        await screen.keys("ctrl+d")
        await screen.shows("for good")
        await screen.keys("y")
        await screen.hides("A doomed prompt")
        assert b"doomed" not in project.stored_bytes()
