"""CodeAct and MemAct, and switching between agents."""

import json
import subprocess
import sys

import pytest

from support.project import is_gone, until
from support.script import call, say
from wakeline.core import events as e
from wakeline.core.answers import Approve, Deny
from wakeline.core.errors import UsageError


def cell(code, **arguments):
    return call("execute_python", code=code, **arguments)


def remember(block, *added, removed=()):
    return call("update_memory", block=block, added=added, removed=removed)


@pytest.fixture
async def codeact(project):
    return await project.open(agent="codeact", approvals="auto")


async def test_switching_agents_keeps_the_conversation_and_the_system_prompt_applies_to_all(project, model):
    project.write("a.txt", "first words")
    await project.use(call("read_file", file_path="a.txt"))
    await project.slash("/system Speak like a pirate.")
    for agent, own in (("codeact", {"execute_python"}), ("memact", {"update_memory"}), ("react", set())):
        await project.slash(f"/agent {agent}")
        await project.ask()
        offered = {tool["function"]["name"] for tool in model.last.body["tools"]}
        assert (offered & {"execute_python", "update_memory"}, model.last.results) == (own, ["1\tfirst words"])
        assert model.last.messages[0]["content"].startswith("Speak like a pirate.\n\nFolder:")
    await project.slash("/system clear")
    await project.ask()
    assert "pirate" not in model.last.text
    with pytest.raises(UsageError, match="codeact"):
        await project.slash("/agent coder")


async def test_variables_last_and_errors_show_the_cells_own_lines(codeact):
    assert await codeact.use(cell("x = 6\nprint('é', x)"), cell("x * 7")) == "42"
    error = await codeact.use(cell("y = 1\nx / 0"))
    assert ("x / 0" in error, "ZeroDivisionError" in error, "cells.py" in error) == (True, True, False)
    assert "SyntaxError" in await codeact.use(cell("def ("))
    assert "EOFError" in await codeact.use(cell("input()"))
    assert await codeact.use(cell("raise SystemExit(3)"), cell("x + y")) == "7"
    flood = await codeact.use(cell("print('start' + 'x' * 30_000_000 + 'end')"))
    assert (flood[:5], flood[-3:], len(flood) < 60_000) == ("start", "end", True)


async def test_a_cell_that_interrupts_itself_ends_like_any_failed_cell(codeact):
    told = await codeact.use(cell("import signal\nx = 6\nsignal.raise_signal(signal.SIGINT)\nx = 7"))
    assert told.endswith("KeyboardInterrupt")
    assert await codeact.use(cell("x")) == "6"


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.slow_variants
async def test_a_fenced_block_runs_and_one_in_a_final_answer_does_not(project, model, native):
    project.configure(providers={"openai": {"nativeTools": native}})
    model.will(
        "Let me see.\n```sh\nnot this\n```\n```python\nprint(2 + 3)\n```",
        "FINAL: Use this:\n```python\nopen('ran', 'w')\n```",
    )
    await project.open(agent="codeact", approvals="auto")
    assert (await project.ask()).response.startswith("Use this:")
    assert ("```\n5\n```" in model.last.messages[-1]["content"], project.has("ran")) == (True, False)


@pytest.mark.parametrize(
    ("reply", "answer", "runs"),
    [
        ("It is done.\n\n**FINAL:** Like so:\n{}", "It is done.\n\nLike so:\n{}", False),
        ("{}\nFinal: It is 676.", "Seen.", True),
        ("```text\nFINAL: quoted\n```\n{}", "Seen.", True),
        ("Half time: 1\nFinal: 3", "Half time: 1\nFinal: 3", False),
        ('write_file("ran", "x")', "Seen.", True),
        ('write_file("ran", "x") would do it.', 'write_file("ran", "x") would do it.', False),
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_code_runs_only_if_it_comes_before_the_final_answer(codeact, model, reply, answer, runs):
    block = "```python\nopen('ran', 'w')\n```"
    model.will(reply.format(block), "Seen.")
    assert ((await codeact.ask()).response, codeact.has("ran")) == (answer.format(block), runs)
    assert "It is 676" not in model.last.text


async def test_a_small_model_is_cued_and_is_told_once_to_correct_a_failure(project, model):
    model.will("```python\n!pip install x\n```", "```python\nimport no_such_module\n```", "FINAL: I cannot.")
    await project.open(agent="codeact", approvals="auto", max_tokens=8192)
    await project.ask()
    cue, first, second = (request.messages[-1]["content"] for request in model.requests)
    assert cue.startswith("Reply with one ```python block")
    assert ("This is no notebook" in first, "corrected code" in first) == (True, True)
    assert ("Use the standard library" in second, "corrected code" in second) == (True, False)


async def test_a_cell_runs_in_the_projects_environment_and_without_our_key(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-0123456789abcdef")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    project.write("shop.py", "PRICE = 3")
    await project.open(agent="codeact", approvals="auto")
    code = "import os, sys, shop\nprint(sys.prefix, shop.PRICE, os.getenv('OPENAI_API_KEY'))"
    assert await project.use(cell(code)) == f"{project.root}/.venv 3 None"


async def test_a_cell_is_approved_and_each_tool_that_it_calls_passes_the_gate(project, model):
    project.add_rule("forbidden")
    code = """
for attempt in (lambda: write_file('a.txt', 'a'), lambda: execute_command('touch forbidden'),
                lambda: write_file(file_path='b.txt', content='b'), lambda: read_file('a.txt')):
    try:
        print(attempt())
    except ToolError as error:
        print('!', error)"""
    model.will(cell(code), "Done.")
    await project.open(agent="codeact")
    await project.ask()
    assert (project.state.pending.tool, project.state.pending.preview) == ("execute_python", code)
    await project.answer(Approve)
    assert (project.state.pending.tool, project.has("a.txt")) == ("write_file", False)
    await project.answer(Approve)
    turn = await project.answer(Deny, "Not b")
    [printed] = model.last.results
    assert all(
        words in printed
        for words in ("! blocked by your rule", "! Rejected by user: Not b", "Rejected by user: Not b\na")
    )
    assert (turn.files_changed, sorted(each.name for each in project.root.iterdir())) == ({"a.txt"}, ["a.txt"])


@pytest.mark.slow
async def test_a_cell_can_write_back_what_it_reads(codeact):
    lines = "".join(f"line {number}\r\n" for number in range(5000))
    files = {"a.txt": f"\ufeff{lines}end".encode(), "empty": b"", "odd": b"caf\xe9", "huge": b"x" * 500_001}
    paths = {name: codeact.write(name, data) for name, data in files.items()}
    for name, data in files.items():
        told = await codeact.use(cell(f"write_file({name!r}, read_file({name!r}).replace('end', 'END'))"))
        assert (paths[name].read_bytes(), "with open()" in told) == (data.replace(b"end", b"END"), name in "odd huge")
    assert await codeact.use(cell("repr(read_file('a.txt', 2, 3))")) == repr("line 1\r\nline 2\r\n")
    assert await codeact.use(cell("import sys\nsys.stdout.close()"), cell("print(1)")) == "1"


@pytest.mark.parametrize(
    ("agent", "reply", "answer"),
    [
        ("react", "So far, so good.", "So far, so good."),
        ("codeact", "I wrote:\n```python\nx = 1\n```", "I wrote:\n```python\nx = 1\n```"),
        ("memact", '{"content": "Stopped.", "current_tasks": {"added": ["Finish"]}}', "Stopped."),
    ],
)
async def test_conclude_gets_an_answer_from_each_agent(project, model, agent, reply, answer):
    model.will(call("write_file", file_path="a.txt", content="a"), reply)
    await project.open(agent=agent)
    await project.ask()
    await project.slash("/conclude")
    assert ((await project.settled()).response, project.has("a.txt")) == (answer, False)
    assert [each.outcome for each in project.events(e.CallFinished)] == ["blocked"] + ["ok"] * (agent == "memact")


@pytest.mark.slow
async def test_a_cell_that_times_out_keeps_its_variables_unless_it_will_not_stop(codeact):
    told = await codeact.use(cell("x = 1"), cell("import time\nprint('so far')\ntime.sleep(300)", timeout_s=1))
    assert ("so far" in told, "Timed out after 1 s" in told, await codeact.use(cell("x"))) == (True, True, "1")
    stubborn = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"
    assert "variables and imports are gone" in await codeact.use(cell(stubborn, timeout_s=1))
    assert "NameError" in await codeact.use(cell("x"))
    assert "Exit code 7" in await codeact.use(cell("import os\nos._exit(7)"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "how", ["import subprocess\nsubprocess.run({!r}, shell=True)", "execute_command({!r})"], ids=["own", "tool"]
)
async def test_an_interrupt_stops_a_cell_and_what_it_started(codeact, model, how):
    model.will(cell("x = 1\n" + how.format("echo $$ > pid; exec sleep 300") + "\nopen('late', 'w')"), "Done.")
    await codeact.session.messages.send("Go")
    await until(lambda: codeact.has("pid") and codeact.read("pid"))
    await codeact.session.turns.stop()
    assert (codeact.state.status, codeact.state.calls, is_gone(codeact.read("pid"))) == ("interrupted", (), True)
    assert (await codeact.use(cell("x")), codeact.has("late")) == ("1", False)


async def test_after_a_kill_the_interpreter_is_gone_and_the_model_is_told(project, model):
    waits = "import os, time\nopen('pid', 'a').write(str(os.getpid()))\ntime.sleep(300)"
    model.will(cell("x = 1"), cell(waits), "Done.")
    process = project.spawn(*project.model_arguments(), "--agent=codeact", "--auto-approve", "-p", "Go")
    pid = await until(lambda: project.has("pid") and project.read("pid"))
    process.kill()
    process.wait()
    await until(lambda: is_gone(pid))
    await project.reopen()
    await project.resume()
    assert ("may have run" in model.last.results[-1], project.read("pid")) == (True, pid)
    await project.ask()
    assert model.last.text.count("variables and imports are gone") == 1


async def test_a_cells_pending_call_outlasts_the_cell(project, model):
    model.will(cell("write_file('a.txt', 'a')\nopen('late', 'w')"), "Done.")
    await project.open(agent="codeact")
    await project.ask()
    await project.answer(Approve)
    await project.reopen()
    assert (await project.answer(Approve)).status == "completed"
    assert (project.read("a.txt"), project.has("late")) == ("a", False)
    assert "as far as a call of write_file (ok)" in model.last.results[0]


async def test_memory_is_carried_across_a_workspaces_sessions_and_no_further(project, model, tmp_path):
    await project.open(agent="memact")
    await project.use(remember("current_context", "Tests run with tox", "It is Python 2"))
    told = await project.use(remember("current_context", "It is Python 3", removed=["It is Python 2", "Never said"]))
    assert told.endswith("not in current_context: Never said")
    await project.open(agent="memact")
    await project.ask("Hello")
    assert all(words in model.last.text for words in ("- Tests run with tox", "- It is Python 3", "Asked: Go on."))
    assert ("Python 2" in model.last.text, project.events(e.MemoryUpdated)[0].by) == (False, "workspace")
    await project.open(agent="react")
    await project.ask()
    assert "tox" not in model.last.text
    project.root = tmp_path
    await project.open(agent="memact")
    await project.ask()
    assert "tox" not in model.last.text


async def test_an_answer_can_carry_its_memory_changes(project, model):
    envelope = {"content": "Noted.", "relationships": {"added": ["Likes tabs"], "removed": []}, "references": {}}
    model.will(f"```json\n{json.dumps(envelope)}\n```", say('{"content": "x", "type": "text"}'))
    await project.open(agent="memact")
    assert ((await project.ask()).response, len(model.requests)) == ("Noted.", 1)
    assert "1. Likes tabs" in await project.slash("/memory relationships")
    assert (await project.ask()).response == '{"content": "x", "type": "text"}'


async def test_memory_is_bounded_and_history_only_grows(project):
    await project.open(agent="memact")
    await project.use(remember("current_tasks", *(f"Task {number}" for number in range(12))))
    listing = await project.slash("/memory current_tasks")
    assert ("(8 of 8)" in listing, "Task 3" in listing, "Task 11" in listing) == (True, False, True)
    assert "only ever added to" in await project.use(remember("history", removed=["x"]))
    assert "500 characters" in await project.use(remember("references", "x" * 501))
    assert "The blocks are" in await project.use(remember("dreams", "x"))


async def test_the_user_corrects_memory_and_the_model_hears_of_it(project, model):
    await project.open(agent="memact")
    await project.use(remember("relationships", "Likes tabs", "Is called Sam"))
    before = model.last.messages
    await project.slash("/memory edit relationships 1 Likes spaces")
    await project.slash("/memory remove relationships 2")
    await project.slash("/memory add references docs/x.md")
    for wrong in ("remove relationships 9", "edit relationships 1", "add nowhere x", "clear"):
        with pytest.raises(UsageError):
            await project.slash(f"/memory {wrong}")
    await project.ask()
    note = model.last.messages[-1]["content"]
    assert model.last.messages[: len(before)] == before
    assert ("Likes spaces" in note, "docs/x.md" in note, "tabs" in note, "Sam" in note) == (True, True, False, False)


async def test_a_damaged_memory_file_is_named_and_left_alone(project):
    await project.open(agent="memact")
    await project.use(remember("references", "x"))
    [path] = project.home.glob("state.d/memory/*.memory.json")
    path.write_text('{"items": [{"block": 1')
    await project.use(remember("references", "y"))
    assert (path.read_text(), f"{path} is damaged" in project.events(e.NoticeShown)[-1].text) == (
        '{"items": [{"block": 1',
        True,
    )
    assert "2. y" in await project.slash("/memory references")
