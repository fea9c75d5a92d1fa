"""Watching the agent work and reviewing what it did, in the app, by the mouse and by the keyboard."""

import asyncio
import shlex
from contextlib import nullcontext

import pytest

from support.project import until
from support.reviewing import LINES, by_hand, changed_lines, git_text, make_repository, replaced
from support.screen import WIDE, opened
from support.script import call, run
from wakeline.core.locations import find_locations
from wakeline.host.changes import commits
from wakeline.tui.widgets.cursor_view import CursorView

sizes = pytest.mark.parametrize("size", [(80, 24), WIDE], ids=["narrow", "wide"])


@pytest.fixture
async def worked(project, model):
    make_repository(project, **{"src/b.py": "@property\ndef total():\n    return 1\n"})
    project.configure(approvals="auto")
    edit = call("edit_file", file_path="src/b.py", pattern="return 1", replacement="return 2")
    model.will(replaced("line 3", "three"), replaced("line 25", "twenty-five"), edit, "See b.py:3 and a.txt:25.")
    await project.ask("Spell them out")
    await project.close()
    by_hand(project, "line 14\n", "mine\n")
    return lambda size=(80, 24): opened(project, size=size, resume="last")


@sizes
@pytest.mark.slow
async def test_by_mouse_a_hunk_is_dropped_a_line_commented_on_and_the_rest_committed(project, model, worked, size):
    async with worked(size) as screen:
        await screen.click(" Diff ")
        await screen.shows("a.txt was changed.", "M src/b.py", "+2 -2")
        await screen.click("x Take back", 0)
        await screen.shows("Took back the change at a.txt:3", "Hunk 1 of 1")
        assert "three" not in project.read("a.txt") and "mine" in project.read("a.txt")
        await screen.click("M src/b.py", shift=4)
        await screen.click("@property")
        await screen.click("m Comment")
        await screen.shows("Comment on src/b.py:1")
        await screen.type("Why a property?")
        await screen.click("enter OK")
        await screen.shows("▎ Why a property?", "1 comment to send", "✓ M a.txt")
        model.will("It was there.")
        await screen.click("s Send")
        await screen.shows("It was there.")
        sent = [message["content"] for message in model.last.messages if "Why a" in str(message["content"])]
        assert "src/b.py:1\n```diff\n @property\n```\nWhy a property?" in sent[0]
        assert "attached" not in screen.text and "@property is" not in screen.text

        await screen.send("/diff session")
        model.will("fix: spell it out")
        await screen.click("g Commit")
        await screen.shows("Commit 2 files to main", "fix: spell it out")
        await screen.type(", twice")
        await screen.click("^s Commit")
        await screen.shows("Committed")
    assert git_text(project, "log", "-1", "--format=%s") == "fix: spell it out, twice\n"
    assert changed_lines(git_text(project, "diff")) == ["-line 14", "+mine"]


@pytest.mark.slow
async def test_by_keyboard_changes_are_walked_taken_back_and_undone_and_unsent_comments_are_kept(project, worked):
    async with worked() as screen:
        await screen.send("/diff")
        await screen.shows("Hunk 1 of 2")
        await screen.keys("n", "n", "x")
        await screen.shows("Took back the change at a.txt:25")
        await screen.keys("u")
        await screen.shows("Undid the revert")
        assert "twenty-five" in project.read("a.txt")
        await screen.keys("right_square_bracket", "end", "shift+up", "enter")
        await screen.shows("Comment on src/b.py:3")
        await screen.type("No")
        await screen.keys("enter")
        project.write("src/b.py", project.read("src/b.py") + "# mine\n")
        await screen.keys("X")
        await screen.shows("changed after you were shown", "# mine")
        await screen.keys("X")
        await screen.shows("Took back the changes to src/b.py")
        await screen.keys("escape")
        await until(lambda: "-    return 1\n+    return 2\n```\nNo" in screen.app.composer.prompt.whole_text)
    assert project.read("src/b.py").endswith("return 1\n# mine\n")


@pytest.mark.slow
async def test_a_link_leads_to_the_line_its_author_the_step_and_the_editor(project, worked, monkeypatch):
    editor = project.write("../editor", '#!/bin/sh\necho "# edited $1" >> "$2"\n')
    editor.chmod(0o755)
    monkeypatch.setenv("VISUAL", shlex.quote(str(editor)))
    async with worked() as screen:
        monkeypatch.setattr(screen.app, "suspend", nullcontext)  # There is no terminal to hand over.
        await screen.click("b.py:3", shift=2)
        await screen.shows("src/b.py", "▌3      return 2")
        await screen.click("b Blame")
        await screen.shows("┌ Spell them out", "openai/scripted")
        await screen.click("i Inspect")
        await screen.shows("Model call 3 of 4")
        await screen.keys("escape", "e")
        await screen.shows("# edited +3")
        await screen.keys("escape", "f2", "up", "o")
        await screen.shows("Go to", "a.txt:25")
        await screen.keys("down", "enter")
        await screen.shows("▌25  twenty-five")


@pytest.mark.slow
async def test_a_message_of_the_users_own_is_committed_while_the_model_still_drafts(project, worked, monkeypatch):
    async def draft_for_ever(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(commits, "draft", draft_for_ever)
    async with worked() as screen:
        await screen.send("/commit")
        await screen.shows("is drafting")
        await screen.keys("escape")
        await screen.send("/commit")
        await screen.shows("is drafting")
        await screen.type("Mine")
        await screen.keys("ctrl+s")
        await screen.shows("Committed")
    assert git_text(project, "log", "-1", "--format=%s") == "Mine\n"


@pytest.mark.slow
async def test_a_comment_waits_until_the_lines_that_it_is_on_are_drawn(worked, monkeypatch):
    async with worked() as screen:
        await screen.send("/diff")
        await screen.shows("Hunk 1 of 2")
        with monkeypatch.context() as slowly:
            slowly.setattr(CursorView, "recolour", lambda _: None)  # The longer file's lines are still in view.
            await screen.keys("right_square_bracket", "end", "m")
        await screen.keys("left_square_bracket", "m")
        await screen.shows("Comment on a.txt")


@pytest.mark.slow
@pytest.mark.parametrize("text", ["one\r\ntwo\r\n", "one\rtwo\fthree\n\n", ""], ids=["crlf", "odd", "empty"])
async def test_blame_is_shown_whatever_ends_the_lines(project, text):
    project.write("a.txt", text)
    async with opened(project, size=WIDE) as screen:
        await screen.send("!echo a.txt:9")
        await screen.click("│ a.txt:9", shift=3)
        await screen.shows("one" if text else "This file is empty.")
        await screen.keys("b", "i")
        await screen.shows("No session is known")


@pytest.mark.slow
async def test_blame_opens_a_step_of_another_session(project, worked):
    async with opened(project, size=WIDE) as screen:
        await screen.send("!echo a.txt:3")
        await screen.click("│ a.txt:3", shift=3)
        await screen.shows("▌ 3  three")
        await screen.keys("i")
        await screen.shows("Model call 1 of 4", "session ", "Spell them out")


@pytest.mark.slow
async def test_an_edit_shows_a_short_diff_and_a_command_its_last_lines_until_a_key_opens_all(project, model):
    project.configure(approvals="auto")
    model.will(call("write_file", file_path="a.txt", content=LINES), run("seq -f 'row %g.' 9"), "Done.")
    async with opened(project, "Go", size=(80, 80)) as screen:
        await screen.shows("Done.", "+ line 12", "18 more changed lines", "row 9.")
        assert "line 13" not in screen.text and "row 1." not in screen.text and "Exit code" not in screen.text
        await screen.press("f9")
        await screen.shows("+ line 30", "row 1.")
        await screen.press("f9")
        await screen.hides("line 30")


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("(see src/a.py:12:5), and b.tsx:3-9.", ["src/a.py:12", "b.tsx:3"]),
        ('  File "/x y/é.py", line 7, in f', ["/x y/é.py:7"]),
        ("Makefile:4: *** bin/run:2", ["Makefile:4", "bin/run:2"]),
        ("localhost:80 127.0.0.1:80 https://example.com:443 at 12:30, 2024/05/01:10 a[b:2]", []),
    ],
)
def test_places_are_found_in_text_and_addresses_are_not(text, places):
    assert [str(mention.location) for mention in find_locations(text)] == places
