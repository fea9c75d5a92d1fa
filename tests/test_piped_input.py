"""What is piped in is read to its end, however slowly it comes."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import pytest

from support.flows import Flow
from support.project import until
from wakeline.core.errors import UsageError
from wakeline.headless import piped
from wakeline.headless.run import Job, run_headless
from wakeline.host.launch import Launch


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input. The notice is due at once."""
    reading, writing = os.pipe()
    monkeypatch.setattr(piped, "NOTICE_AFTER_S", 0.01)
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as end:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield end


def start(project, prompt):
    launch, job = Launch(project.root, flags=project.flags()), Job(prompt, takes_stdin=True)
    return asyncio.create_task(asyncio.to_thread(run_headless, launch, job, None))


async def notice(capsys):
    return await until(lambda: (said := capsys.readouterr().err).count("standard input") and said)


async def test_a_slow_pipe_is_waited_for_with_a_notice(project, model, pipe, capsys):
    running = start(project, "Review this")
    assert "</dev/null" in await notice(capsys)
    pipe.write(b"first half, ")
    await asyncio.sleep(0.05)
    assert model.requests == []
    pipe.write(b"second half")
    pipe.close()
    assert await running == 0
    assert "first half, second half" in model.last.text


@pytest.mark.parametrize("begun", [b"", b"only a part"])
async def test_a_pipe_that_stays_silent_ends_the_run_with_nothing_sent(project, model, pipe, monkeypatch, begun):
    monkeypatch.setattr(piped, "LONGEST_SILENCE_S", 0.05)
    pipe.write(begun)
    with pytest.raises(UsageError, match="</dev/null"):
        await start(project, "Review this")
    assert model.requests == []


async def test_a_pipe_that_ends_empty_is_told_of_but_dev_null_is_not(project, model, pipe, capsys, monkeypatch):
    pipe.close()
    assert await start(project, "Review this") == 0
    assert ("was empty" in capsys.readouterr().err, "pipe was empty" in model.last.text) == (True, True)
    with Path(os.devnull).open() as nothing:
        monkeypatch.setattr(sys, "stdin", nothing)
        assert await start(project, "Review this") == 0
    assert ("was empty" in capsys.readouterr().err, "pipe was empty" in model.last.text) == (False, False)


async def test_a_prompt_that_never_comes_exits_2(cli, pipe, monkeypatch):
    monkeypatch.setattr(piped, "LONGEST_SILENCE_S", 0.05)
    code, out, err = await cli("-p", "-")
    assert (code, out, "Waiting for" in err) == (2, "", True)


async def test_a_slash_command_does_not_wait(project, pipe, capsys):
    assert await start(project, "/status") == 0
    assert "standard input" not in capsys.readouterr().err


async def test_a_socket_is_read_only_if_something_is_on_it(project, model, monkeypatch):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        monkeypatch.setattr(sys, "stdin", theirs)
        assert await start(project, "Hello") == 0
        ours.sendall(b"sent by a parent process")
        ours.shutdown(socket.SHUT_WR)
        assert await start(project, "Review this") == 0
    assert "sent by a parent process" in model.last.text


async def test_a_flow_takes_each_answer_as_it_comes(project, cli, pipe, capsys):
    flow = Flow()
    flow.start >> (asked := flow("ask_user", prompt="Who?")) >> flow.say(asked.o("response")) >> flow.end()
    running = asyncio.create_task(cli("flow", "run", flow.save(project), "--no-state"))
    assert "Who?" in await notice(capsys)
    pipe.write(b"Ann\n")  # The pipe stays open.
    code, _, err = await running
    assert (code, "Ann" in err) == (0, True)
