"""Odd homes, pipes and terminals."""

import os
import pwd
import subprocess

import pytest

from support.project import WAKELINE, put
from support.screen import opened
from support.script import run


async def test_with_no_home_at_all_it_says_what_to_set_and_then_works(project, cli, monkeypatch, tmp_path):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)  # as for a container's made-up user
    code, _, said = await cli("sessions", "list")
    assert (code, said) == (
        2,
        "There is no home folder. Set HOME, or WAKELINE_HOME to where settings and sessions go.\n",
    )
    monkeypatch.setenv("WAKELINE_HOME", str(tmp_path / "un chez-soi à moi"))
    assert "made" in await project.use(run("touch made; ls"))
    for command in (
        ["-c", "-p", "/rewind"],
        ["import"],
        ["workflow", "list"],
        ["-p", "/workspaces"],
        ["rules", "list"],
    ):
        assert (await cli(*command))[0] in (0, 1), command
    assert not project.has("~")


async def test_a_home_that_cannot_be_written_is_named_with_the_way_round(project, cli, model, monkeypatch, tmp_path):
    monkeypatch.setenv("WAKELINE_HOME", str(put(tmp_path / "file", "") / "home"))  # Modes would not stop root.
    done = project.prompt("Hello")
    assert (done.returncode, "--state-file" in done.stderr, model.requests) == (1, True, [])
    assert (await cli("sessions", "list"))[0] == 0
    async with opened(project, no_state=True) as screen:
        await screen.send("Hello")
        await screen.shows("Done.")


@pytest.mark.parametrize("flag", ["--workspace", "--state-file"])
async def test_a_tilde_that_names_nobody_is_only_a_name(cli, flag):
    code, _, said = await cli("sessions", "list", flag, "~nobody-here/x")
    assert code in (0, 2) and said.count("\n") == 1


@pytest.mark.parametrize(
    "command", [["--help"], ["logs", "provider"], ["sessions", "export", "last"], ["-c", "-p", "/help"]]
)
@pytest.mark.slow_variants
async def test_a_closed_pipe_is_quiet_and_a_full_disk_gets_a_sentence(project, command):
    await project.ask()
    await project.close()
    reader, writer = os.pipe()
    os.close(reader)
    closed = project.command(*command, stdout=writer)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (141, "")
    for redirection, code, said in ((">/dev/full", 1, "No space left"), (">&- <&-", 0, "")):
        shell = ["sh", "-c", f'"$@" {redirection}', "sh", *WAKELINE, *command]
        done = subprocess.run(shell, cwd=project.root, capture_output=True, text=True)
        assert (done.returncode, said in done.stderr, "Error" in done.stderr) == (code, True, False), done.stderr


@pytest.mark.parametrize("size", [(1, 1), (12, 4), (40, 10)])
@pytest.mark.slow
async def test_a_tiny_terminal_loses_nothing(project, model, size):
    model.will(run("touch made"), "| a | b |\n|-|-|\n| 日本 | `c` |\n\n```py\nx = 1\n```")
    async with opened(project, size=size) as screen:
        await screen.send("Go")
        await screen._until(lambda: screen.app.state.pending, "nothing was asked")
        for key in ("f1", "ctrl+o", "ctrl+p", "ctrl+r"):
            await screen.keys(key)
            await screen._until(lambda: len(screen.app.screen_stack) > 1, f"{key} opened nothing")
            await screen.keys("escape")
        await screen.keys("f3", "f4", "f5", "f2")
        await screen.pilot.resize_terminal(80, 24)
        await screen.click("Yes")
        await screen.shows("x = 1")
        await screen.pilot.resize_terminal(*size)
        await screen.settle()
    assert project.has("made")
