"""A `!command` that needs the terminal, and Ctrl+Z."""

import asyncio
import os
import shlex
import sys
from dataclasses import replace

import psutil
import pytest

from support.project import WAKELINE, is_gone, until
from support.screen import opened
from support.script import call, run
from support.terminal import PseudoTerminal, ShellTerminal
from wakeline.core import events as e
from wakeline.core.commands import Interrupt
from wakeline.core.errors import UsageError
from wakeline.core.live import OutputGrew
from wakeline.tools.execution.scrollback import text_left_by
from wakeline.tools.execution.terminal_text import without_escapes

TAKES_SCREEN = "\x1b[?1049h"
LEAVES_SCREEN = "\x1b[?1049l"
TAKES_MOUSE = "\x1b[?1003h"
LEAVES_MOUSE = "\x1b[?1003l"


def python(code):
    return shlex.join([sys.executable, "-I", "-S", "-c", code])


class UsersTerminal:
    """A front end's terminal, with a user at it."""

    size = os.terminal_size((100, 30))
    size_in_chat = os.terminal_size((70, 30))

    def __init__(self):
        self.loan = None
        self._shown = b""

    def lend(self, loan):
        loan.connection.setblocking(False)
        self.loan = loan

    async def sees(self, text):
        """Read up to that text, or to the end for None, and give all that has been shown."""
        await until(lambda: self.loan)
        while text is None or text.encode() not in self._shown:
            data = await asyncio.get_running_loop().sock_recv(self.loan.connection, 65536)
            if not data:
                assert text is None, self._shown
                break
            self._shown += data
        return self._shown.decode()

    async def answer(self, after, keys):
        await self.sees(after)
        self.loan.connection.send(keys.encode())


@pytest.fixture
async def terminal(project):
    users = UsersTerminal()
    await project.open(approvals="auto")
    project.front_end = replace(project.front_end, terminal=users)
    await project.open_beside()
    yield users
    if users.loan:
        users.loan.connection.close()


async def result(project):
    await project.settled()
    return project.events(e.CallFinished)[-1]


async def test_a_command_that_only_prints_stays_in_the_chat_and_git_opens_no_pager(project, terminal):
    project.git("init")
    project.git("commit", "--allow-empty", "-m", "\n".join(["Subject", "", *map(str, range(100))]))
    await project.slash("!test -t 1 && stty size && sleep 0.2 && git log")
    output = (await result(project)).output
    assert output.startswith("30 70\ncommit ") and output.endswith("    99\n[Exit code 0]")
    assert terminal.loan is None


async def test_a_password_is_taken_and_kept_nowhere(project, model, terminal):
    await project.slash("!" + python("import getpass; print(len(getpass.getpass()), 'letters')"))
    await terminal.answer("Password: ", "swordfish\r")
    assert "9 letters" in await terminal.sees(None)
    await project.settled()
    await project.ask()
    assert "Password: \n9 letters" in model.last.messages[1]["content"]
    assert b"swordfish" not in project.stored_bytes() + model.last.raw


async def test_what_it_drew_on_its_own_screen_is_left_out(project, terminal):
    halves = r"printf '\033[?10'; sleep 0.1; printf '49hdrawing'"
    await project.slash(rf"!echo before; {halves}; read; printf '\033[?1049l'; echo after")
    await terminal.answer("drawing", "\r")
    assert (await result(project)).output.startswith("before\nafter\n[Exit code 0. What it showed on a screen")
    assert not any("drawing" in update.text for update in project.updates if isinstance(update, OutputGrew))


async def test_one_that_changes_the_modes_and_then_only_polls_is_noticed(project, terminal):
    code = "import os, select, tty; tty.setraw(0); print('ready'); select.select([0], [], []); print(os.read(0, 1))"
    await project.slash("!" + python(code))
    await terminal.answer("ready", "k")
    assert "b'k'" in (await result(project)).output


async def test_a_bare_exclamation_mark_hands_it_to_one_that_gives_no_sign(project, terminal):
    with pytest.raises(UsageError, match="Put a command after"):
        await project.slash("!")
    await project.slash("!" + python("import select; print('ready'); select.select([0], [], []); print(input() * 2)"))
    await until(lambda: any(isinstance(update, OutputGrew) for update in project.updates))
    await project.slash("!")
    await terminal.answer("ready", "ab\r")
    assert "abab" in (await result(project)).output


async def test_ctrl_z_does_not_strand_it_and_ctrl_c_ends_it(project, terminal):
    await project.slash("!echo ready; cat; touch later")
    await terminal.answer("ready", "\x1a")
    await terminal.answer("^Z", "again\r")
    await terminal.answer("again\r\nagain\r\n", "\x03")
    assert ((await result(project)).exit_code, project.has("later")) == (130, False)


async def test_one_that_is_stopped_leaves_no_process_and_gives_the_screen_back(project, terminal):
    await project.slash(r"!echo $$ > pid; printf '\033[?1049hdrawing'; cat; touch later")
    await terminal.sees("drawing")
    await project.handle.send(Interrupt())
    assert (await terminal.sees(None)).endswith(LEAVES_SCREEN)
    assert (await result(project)).outcome == "interrupted"
    assert is_gone(project.read("pid")) and not project.has("later")


async def test_the_time_limit_ends_when_it_gets_the_terminal(project, terminal, monkeypatch):
    limits = []
    timeout = asyncio.timeout
    monkeypatch.setattr(asyncio, "timeout", lambda seconds: limits.append(timeout(seconds)) or limits[-1])
    await project.slash("!echo ready; read")
    await terminal.sees("ready")
    assert [limit.when() for limit in limits] == [None]


async def test_a_flood_reaches_a_slow_terminal_whole(project, terminal):
    await project.slash("!echo ready; read; seq 300000")
    await terminal.answer("ready", "\r")
    [command] = project.session.runtime.services.jobs.foreground.values()
    await until(lambda: not command.shell.output.source.is_reading())
    assert (await terminal.sees(None)).split()[1:] == [str(number) for number in range(1, 300_001)]


async def test_a_colour_within_a_secret_does_not_unmask_it(project, terminal):
    project.write(".env", "API_KEY=k3y-of-the-project-9f8e7d\n")
    await project.slash(
        "!cut -d= -f2 .env | grep --color=always of-the; echo shown; until [ -e go ]; do sleep 0.01; done"
    )

    def shown():
        return "".join(update.text for update in project.updates if isinstance(update, OutputGrew))

    await until(lambda: "shown" in shown())
    project.write("go", "")
    assert "9f8e7d" not in shown() + (await result(project)).output


async def test_the_model_gets_no_terminal_and_cannot_type_to_the_users_job(project, terminal):
    await project.slash("!sleep 300")
    await until(lambda: project.session.runtime.services.jobs.foreground)
    await project.slash("/background")
    await project.settled()
    assert "it has no input" in await project.use(call("check_job", job=1, input="echo typed"))
    assert "Exit code 1" in await project.use(run("read"))
    assert terminal.loan is None


async def test_a_front_end_without_a_terminal_gives_no_keyboard(project):
    await project.slash("!test -t 1 || read")
    assert (await result(project)).exit_code == 1


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("\x1b[31mred\x1b[m\r\n\x1b]0;title\x07\x1b(Bplain\r\n", "red\nplain\n"),
        ("10%\r20%\r\x1b[Kdone\r\n", "done\n"),
        ("a: wait\r\nb: wait\r\n\x1b[2Aa: done\r\n\x1b[2Kb: ok\r\n", "a: done\nb: ok\n"),
        (">>> 6*8\b\x1b[K7\b\b\b\x1b[1@1\r\n112", ">>> 16*7\n112"),
        (">>> p\x1b[5D>>> pr\x1b[6D>>> pri\r\n", ">>> pri\n"),
        ("x" * 20 + " \rwraps\r\n", "x" * 20 + "wraps\n"),
        ("kept\r\n\x1b[Hframe 1\r\nold\x1b[Hframe 2\x1b[J", "kept\nframe 2"),
        ("kept\r\n\x1b[H\x1b[2Jnew", "kept\nnew"),
        ("a\x1b[999999999B\x1b[999999999Cb", "a" + "\n" * 5 + " " * 19 + "b"),
    ],
)
def test_output_is_shared_as_the_terminal_would_leave_it(written, left):
    assert text_left_by(written, os.terminal_size((20, 5))) == left


@pytest.mark.slow
async def test_git_stages_a_hunk_and_opens_the_editor_while_an_approval_waits(project, model, monkeypatch):
    editor = project.write("../editor", '#!/bin/sh\nprintf "Message? "; read -r line; echo "$line" > "$1"\n')
    editor.chmod(0o755)
    monkeypatch.setenv("GIT_EDITOR", shlex.quote(str(editor)))
    project.git("init")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.com")
    project.write("notes", "old\n")
    project.git("add", "notes")
    project.write("notes", "new\n")
    model.will(run("touch made"), "Made.")
    with PseudoTerminal(project, *project.model_arguments(), "Make it") as terminal:
        await terminal.answer("Run this command?", "!echo plain-$((6 * 7))")
        await terminal.answer("plain-42", "!git add -p && git commit; read; stty size")
        await until(lambda: "Stage this hunk" in terminal.screen)
        assert terminal.screen.count(LEAVES_SCREEN) == 1
        await terminal.answer("Stage this hunk", "y")
        await terminal.answer("Message? ", "Renew the notes")
        terminal.resize(columns=120, rows=40)
        await until(lambda: "1 file changed" in terminal.screen and has_size(terminal, (120, 40)))
        await terminal.answer("1 file changed", "")
        await until(lambda: "│ 40 120" in without_escapes(terminal.screen.rpartition(TAKES_SCREEN)[2]))
        assert not project.has("made")
        await terminal.answer(TAKES_MOUSE, "Never mind")
        await terminal.answer("Made.", "/quit")
        assert await terminal.exit_code() == 0
    assert project.git("log", "--format=%s") + project.git("show", "HEAD:notes") == b"Renew the notes\nnew\n"
    assert "Stage this hunk" in model.last.text and "\\u001b" not in model.last.raw.decode()


def has_size(terminal, size):
    """Tell whether the terminal of the command that the app runs has that size."""
    [leader] = (
        each for each in psutil.Process(terminal.process.pid).children() if "session_leader" in str(each.cmdline())
    )
    with open(
        leader.terminal(), "rb", buffering=0, opener=lambda path, flags: os.open(path, flags | os.O_NOCTTY)
    ) as tty:
        return os.get_terminal_size(tty.fileno()) == size


@pytest.mark.slow
async def test_ctrl_z_suspends_bg_lets_the_turn_go_on_and_fg_brings_back_the_draft(project, model):
    model.will(run("until [ -e go ]; do sleep 0.01; done"), run("touch made"), "Made.", "Again.")
    with ShellTerminal(project) as terminal:
        await terminal.answer("shell>", shlex.join([*WAKELINE, *project.model_arguments(), "--auto-approve", "Go"]))
        await terminal.answer("Running execute_command", "/mouse")
        await terminal.answer("The terminal has the mouse", "half a thought", end="")
        await terminal.answer("thought", "\x1a", end="")
        await until(lambda: "Stopped" in terminal.screen)
        [app] = psutil.Process(terminal.process.pid).children()
        assert app.status() == psutil.STATUS_STOPPED
        project.write("go", "")
        await terminal.answer("Stopped", "bg")
        await until(lambda: project.has("made"))
        assert terminal.screen.count(TAKES_SCREEN) == 1
        await terminal.answer("shell>", "fg")
        await until(lambda: "half a thought" in without_escapes(terminal.screen.partition("Stopped")[2]))
        await terminal.answer("Made.", " more")
        await until(lambda: "half a thought more" in model.last.text)
        assert terminal.screen.rfind(LEAVES_MOUSE) > terminal.screen.rfind(TAKES_MOUSE)
        await terminal.answer("Again.", "/quit")
        await until(lambda: terminal.screen and is_gone(app.pid))


@pytest.mark.slow
async def test_undo_has_another_key(project):
    async with opened(project) as screen:
        await screen.type("kept")
        await screen.press("ctrl+z")
        assert screen.draft == "kept"
        await screen.press("ctrl+u", "ctrl+underscore")
        await screen.settle()
        assert screen.draft == "kept"
