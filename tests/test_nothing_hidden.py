"""Nothing that will run is out of view without a sign, and no name or reply passes for something else."""

import asyncio
import fcntl
import os
import struct
import termios
from contextlib import suppress

import pytest
from markdown_it import MarkdownIt

from support.project import until
from support.screen import opened
from support.script import call, run
from wakeline.core import events as e
from wakeline.core.answers import Approve, Deny
from wakeline.core.confirmation import Offer
from wakeline.core.text import revealed
from wakeline.headless.run import Job, run_headless
from wakeline.host.console.terminal import Terminal
from wakeline.host.launch import Launch

PADDED = "echo hi" + " " * 3000 + "; touch x"
TALL = "".join(f"echo {number}\n" for number in range(60)) + "touch x"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (PADDED, "echo hi<3,000 spaces>; touch x"),
        ("a" + " \t" * 50 + "b", "a<50 spaces and 50 tabs>b"),
        ("a\n" + " \n" * 200 + "b", "a\n<200 blank lines>\nb"),
        ("a" + "\u3000" * 900 + "\u2800b", "a<900 × U+3000><U+2800>b"),
        ("r\u200bm\u202e\u200f\U000e0041\ufe00", "r<U+200B>m<U+202E><U+200F><U+E0041><U+FE00>"),
        ("a \\\r\nb\x1b[2K\b", "a \\␍\nb␛[2K␈"),
        ("a" + "\u0301" * 500, "a<500 × U+0301>"),
    ],
    ids=range(7),
)
def test_what_could_hide_is_spelt_out(text, shown):
    assert revealed(text) == shown


def test_ordinary_code_and_languages_are_shown_as_they_are():
    text = "def f():\n" + " " * 32 + "pass\n\n\n\techo 'é 日本語 हिन्दी שלום ⚠️ 🎉'\n"
    assert revealed(text) == text


@pytest.mark.slow
async def test_the_app_shows_all_of_a_command_or_says_that_there_is_more(project, model):
    model.will(run(PADDED), run(TALL), "Done.")
    async with opened(project, "Go") as screen:
        await screen.shows("Run this command?", "echo hi<3,000 spaces>; touch x")
        await screen.answer("Run this command?", "n")
        await screen.shows("echo 0", "51 more lines below", "Ask, or describe a task")
        await screen.press(*["pagedown"] * 10)
        await screen.shows("touch x", "51 more lines above")

        await screen.pilot.resize_terminal(20, 5)
        await screen.shows("Too small")
        await screen.answer("Too small", "y")
        assert screen.app.state.pending and not project.has("x")
        screen.app.screen.scroll_end(animate=False)  # as when the app starts in so small a terminal
        await screen.pilot.resize_terminal(40, 10)
        await screen.hides("Too small")
        await screen.answer("more lines", "y")
        await until(lambda: project.has("x"))


class Tty:
    """A terminal for a script's questions."""

    def __init__(self):
        self.ours, theirs = os.openpty()
        os.set_blocking(self.ours, False)
        self.terminal, self.text = Terminal(theirs), ""

    def resize(self, columns, rows):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def _read(self):
        with suppress(BlockingIOError):
            self.text += os.read(self.ours, 65536).decode()
        return self.text

    async def answer(self, line):
        """Wait for a prompt, type the line, and give what was shown."""
        await until(lambda: self._read().endswith((": ", "] ")))
        shown, self.text = self.text, ""
        os.write(self.ours, f"{line}\n".encode())
        return shown


@pytest.fixture
def tty():
    tty = Tty()
    yield tty
    tty.terminal.close()
    os.close(tty.ours)


def asking_to_run(command):
    return e.ApprovalRequested("c", "execute_command", {"command": command}, "command", f"Run {command}", "", command)


async def test_a_script_says_what_has_left_its_terminal_and_refuses_a_blind_yes(tty):
    tty.resize(80, 24)
    for command, sign in ((PADDED, "echo hi<3,000 spaces>; touch x"), (TALL, "scroll up for 39 lines")):
        answering = asyncio.create_task(tty.terminal.answer(asking_to_run(command)))
        assert sign in await tty.answer("y")
        assert await answering == Approve("c")
    confirming = asyncio.create_task(tty.terminal.confirm(Offer("Trust?", TALL, "Trust", "No")))
    assert "lines above" in await tty.answer("n")
    assert not await confirming

    tty.resize(20, 5)
    answering = asyncio.create_task(tty.terminal.answer(asking_to_run(TALL)))
    await tty.answer("y")
    assert "too small" in await tty.answer("n")
    assert await answering == Deny("c")


async def test_a_script_with_no_terminal_prints_all_that_approving_would_run(project, model, capsys):
    model.will(run(f"echo {'x' * 300}{' ' * 3000}; touch x"))
    launch = Launch(project.root, flags=project.flags())
    assert await asyncio.to_thread(run_headless, launch, Job("Go"), None) == 3
    assert "<3,000 spaces>; touch x" in capsys.readouterr().err


async def test_a_name_forges_no_line(project, model, capsys):
    name = "a\nforged line\x1b[2K"
    model.will(call("write_file", file_path=name, content="hi\n"), run("cp a* b$'\\nforged too'"), "Done.")
    launch = Launch(project.root, flags=project.flags(approvals="auto"))
    assert await asyncio.to_thread(run_headless, launch, Job("Go"), None) == 0
    await project.reopen()
    said = [capsys.readouterr().err]
    for command in ("/diff", "/history", "/history copy", "/rewind"):
        said.append(await project.slash(command))
    for text in said:
        assert "a↵forged line" in text
        assert not [line for line in text.split("\n") if line.startswith("forged")]


@pytest.mark.parametrize(
    "reply",
    [
        "<script>alert(1)</script>",
        "Look: <img src=x\nonerror=alert(1)> ![x](http://elsewhere.invalid/x)",
        "`a\nb` <script> `c`",
        "| a |\n|---|\n| `x|<script>` |\n\n| a | b |\n|---|---|\n| `x|<script>` |",
        "[a](javascript&#58;alert(1))",
        "```\nnever closed",
    ],
    ids=range(6),
)
async def test_an_export_has_no_live_html(project, model, cli, reply):
    model.will(reply, run("echo; echo '<script>'"), "Use `List<int>`.\n\n```html\n<b>kept</b>\n```")
    await project.open(approvals="auto")
    await project.ask("<script>title</script>")
    await project.ask()
    code, exported, _ = await cli("sessions", "export", "last")
    renderer = MarkdownIt("commonmark").enable("table")
    renderer.validateLink = lambda _: True
    html = renderer.render(exported)
    assert code == 0 and not any(live in html for live in ("<script", "<img", 'href="javascript'))
    assert "never closed" in reply or ("<code>List&lt;int&gt;</code>" in html and "<b>kept</b>" in exported)
