"""What is typed in the prompt and not yet sent outlasts the app."""

import signal
import threading

import pytest

from support.project import until
from support.screen import opened
from support.terminal import PseudoTerminal


def is_stored(project, text):
    try:
        return any(text in path.read_text() for path in project.home.glob("state.d/drafts/*.txt"))
    except FileNotFoundError:  # It was removed as it was read.
        return False


async def leave_draft(project, text, **launch):
    async with opened(project, **launch) as screen:
        await screen.shows("working in")
        await screen.type(text)
        await until(lambda: screen.draft == text)
        await screen.settle()


async def draft_at_start(project):
    async with opened(project) as screen:
        await screen.shows("working in")
        await screen.settle()
        return screen.app.composer.prompt.whole_text


@pytest.mark.slow
@pytest.mark.parametrize("how", ["closed", signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
async def test_a_draft_comes_back_however_the_app_ended(project, how):
    with PseudoTerminal(project, *project.model_arguments()) as terminal:
        await terminal.answer("working in", "half a thought", end="")
        await until(lambda: "thought" in terminal.screen)
        if how == signal.SIGKILL:
            await until(lambda: is_stored(project, "half a thought"))
        if how == "closed":
            terminal.hang_up()
        else:
            terminal.process.send_signal(how)
        await terminal.exit_code()
    assert await draft_at_start(project) == "half a thought"


@pytest.mark.slow
async def test_a_draft_is_for_its_workspace_and_is_gone_once_sent(project, tmp_path):
    await leave_draft(project, "for here")
    here, project.root = project.root, tmp_path / "home"
    assert await draft_at_start(project) == ""
    project.root = here
    async with opened(project) as screen:
        await screen.shows("for here")
        await screen.press("enter")
        await screen.shows("Done.")
    assert await draft_at_start(project) == ""


@pytest.mark.slow
async def test_two_apps_in_one_workspace_each_keep_their_own(project):
    with PseudoTerminal(project, *project.model_arguments()) as terminal:
        await terminal.answer("working in", "of the first", end="")
        await until(lambda: is_stored(project, "of the first"))
        await leave_draft(project, "of the second")
        terminal.process.kill()
        await terminal.exit_code()
    async with opened(project) as screen:
        await screen.shows("of the second")
        await screen.press("ctrl+c")
        await screen.settle()
    assert await draft_at_start(project) == "of the first"


@pytest.mark.slow
async def test_a_draft_does_not_join_what_is_already_being_typed(project):
    await leave_draft(project, "from before")
    project.write(".wakeline/config.json", {"approvals": "edits"})
    async with opened(project) as screen:
        screen.app.composer.prompt.insert("typed at once")
        await screen.shows("Trust the settings")
        await screen.settle()
        assert screen.draft == "typed at once"
        await screen.press("up")
        await until(lambda: screen.draft == "from before")


@pytest.mark.slow
async def test_a_long_paste_comes_back_whole(project):
    text = "".join(f"line {number}\n" for number in range(3000))
    async with opened(project) as screen:
        await screen.shows("working in")
        screen.app.composer.prompt.paste(text)
        await screen.settle()
    assert await draft_at_start(project) == text


@pytest.mark.slow
async def test_no_draft_is_kept_with_no_state(project):
    await leave_draft(project, "private", no_state=True)
    assert b"private" not in project.stored_bytes()


@pytest.mark.slow
async def test_a_draft_that_holds_a_secret_is_taken_off_the_disk(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key-0123456789")
    async with opened(project) as screen:
        await screen.shows("working in")
        await screen.type("use made-up-key-0123")
        await until(lambda: is_stored(project, "made-up-key"))
        await screen.type("456789")
        await until(lambda: not is_stored(project, "made-up-key"))


@pytest.mark.slow
async def test_keys_are_taken_while_the_disk_hangs(project, monkeypatch):
    is_writing, may_finish = threading.Event(), threading.Event()
    monkeypatch.setattr(
        "wakeline.host.storage.drafts.write_private", lambda *_, **__: is_writing.set() or may_finish.wait(60)
    )
    async with opened(project) as screen:
        try:
            await screen.type("one")
            await until(is_writing.is_set)
            await screen.type(" two")
            await screen.shows("one two")
        finally:
            may_finish.set()
