"""Going back in the app, by the mouse alone and by the keyboard alone."""

import threading

import pytest

from support.project import is_gone, until
from support.screen import WIDE, opened
from support.script import call, run
from wakeline.host.session import rewinds

sizes = pytest.mark.parametrize("size", [(80, 24), WIDE], ids=["narrow", "wide"])
TEXT = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture
async def worked(project, model):
    """Two turns, after which the user has edited a file of the second."""
    project.write("a b.txt", TEXT)
    project.configure(approvals="auto")
    model.will(run("touch first"), "Made it.", run("sed -i s/one/1/ a*"), run("touch second"), "Changed it.")
    await project.ask("Make a file")
    await project.ask("Use digits")
    await project.close()
    project.write("a b.txt", project.read("a b.txt").replace("five", "FIVE"))
    return lambda size=(80, 24): opened(project, size=size, resume="last")


@sizes
@pytest.mark.slow
async def test_by_mouse_a_message_is_rewound_to_after_a_look_at_the_diff_and_the_conflict(project, worked, size):
    async with worked(size) as screen:
        await screen.click(" Diff ")
        await screen.shows("a b.txt was changed.", "+ 1")
        await screen.click("2 Session")
        await screen.click("A first")
        await screen.shows("first was created.")
        await screen.click("Close")
        await screen.click("▎ Use digits", shift=4)
        await screen.shows("2 files to restore, 1 with a conflict", "a b.txt: you changed it too")
        await screen.click("Run touch second", 0)
        await screen.shows("1 file to restore.")
        await screen.click("2. Use digits")
        await screen.click("m Merge")
        await screen.shows("keeps your changes")
        assert project.has("second")
        await screen.click("enter Rewind")
        await screen.shows("Rewound 1 turn", "Removed: second")
        await until(lambda: screen.draft == "Use digits")
        assert "✓ Run touch second" not in screen.text
        assert (project.read("a b.txt"), project.has("first")) == (TEXT.replace("five", "FIVE"), True)


@sizes
@pytest.mark.slow_variants
async def test_by_keyboard_two_escapes_rewind_and_redo_brings_it_all_back(project, worked, size):
    async with worked(size) as screen:
        await screen.shows("Changed it.")
        await screen.press_at_once("escape", "escape")
        await screen.shows("with a conflict")
        await screen.keys("home")
        await screen.shows("3 files to restore")
        await screen.keys("r", "enter")
        await screen.shows("Rewound 2 turns")
        assert (project.read("a b.txt"), project.has("first")) == (TEXT, False)
        await until(lambda: screen.draft == "Make a file")
        await screen.keys("ctrl+c")
        await screen.send("/redo")
        await screen.shows("Undid the rewind", "Changed it.")
        assert project.read("a b.txt") == TEXT.replace("five", "FIVE").replace("one", "1")


@pytest.mark.slow
async def test_closing_the_screen_changes_nothing_and_a_fork_starts_at_the_picked_message(project, worked):
    async with worked() as screen:
        await screen.send("/rewind 2 --chat")
        await screen.shows("Only the conversation goes back")
        await screen.keys("escape")
        assert screen.app.state.turns == 2
        await screen.send("/undo")
        await screen.shows("with a conflict")
        await screen.keys("ctrl+f")
        await screen.shows("This is a fork of session")
        await until(lambda: screen.draft == "Use digits")
        assert (screen.app.state.turns, project.has("second")) == (1, True)


@pytest.mark.slow
async def test_loading_a_snapshot_shows_its_diff_and_asks_first(project, worked):
    async with worked() as screen:
        await screen.send("/snapshot save good one")
        await screen.shows("Saved “good one”")
        project.write("a b.txt", "spoilt\n")
        project.write("notes", "mine\n")
        await screen.send("/snapshot")
        await screen.click("good one  ")
        await screen.shows("Load the snapshot “good one”?", "spoilt")
        assert project.read("a b.txt") == "spoilt\n"
        await screen.keys("r", "k", "enter")
        await screen.shows("Loaded the snapshot")
        assert ("FIVE" in project.read("a b.txt"), project.has("notes")) == (True, True)
        await screen.send("/undo")
        await until(lambda: project.read("a b.txt") == "spoilt\n")


@pytest.mark.slow
async def test_the_status_bar_counts_jobs_and_their_screen_shows_and_stops_them(project, model):
    model.will(run("echo $$ > pid; echo listening; exec sleep 300", background=True), call("list_files"), "Started.")
    async with opened(project, "Serve", flags=project.flags(approvals="auto")) as screen:
        await screen.shows("Started.", "running as job 1")
        await screen.click("1 job")
        await screen.shows("Commands in the background", "│ listening")
        await screen.click("Stop it")
        await screen.shows("stopped")
        assert is_gone(project.read("pid"))
        await screen.click("Close")
        await screen.hides("1 job")


@pytest.mark.slow
async def test_an_enter_pressed_while_one_point_is_compared_does_not_rewind_to_another(project, worked, monkeypatch):
    compared, show = threading.Event(), rewinds.preview_files
    monkeypatch.setattr(rewinds, "preview_files", lambda *given: compared.wait(60) and show(*given))
    project.write("a b.txt", TEXT.replace("one", "1"))  # With no conflict, nothing else would hold it back.
    async with worked() as screen:
        await screen.send("/rewind")
        await screen.shows("Comparing…")
        await screen.keys("enter", "home")
        compared.set()
        await screen.shows("3 files to restore")
        await screen.settle()
        assert (screen.app.state.turns, project.has("first")) == (2, True)
