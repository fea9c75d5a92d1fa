"""A flow's step that was cut off is no result: the user says whether to run it again, skip it or stop."""

import asyncio
import json
import signal

import pytest

from support.flows import Flow
from support.project import until
from support.script import run
from wakeline.core import events as e
from wakeline.core.answers import Deny

BACK_UP = "echo began >> log; until [ -e go ]; do sleep 0.02; done; cp data backup"


def commands(*lines):
    return [{"name": "execute_command", "arguments": {"command": line}} for line in lines]


def backup_flow(project, shape):
    """Save a flow that backs `data` up and then removes it, and give its path."""
    project.write("data", "precious")
    flow = Flow()
    remove = flow("tool_calls", tool_calls=commands("rm data"))
    if shape == "several calls":
        flow.start >> flow("tool_calls", tool_calls=commands("echo x >> first", BACK_UP, "rm data")) >> flow.end()
    elif shape == "call_tool":
        flow.start >> flow("call_tool", tool_call=commands(BACK_UP)[0]) >> remove
    elif shape == "subflow":
        child = Flow("child")
        child.start >> child("tool_calls", tool_calls=commands(BACK_UP)) >> child.end()
        child.save(project)
        flow.start >> flow.call("child") >> remove
    elif shape == "listener":
        flow("on_event", {"eventConfig": {"name": "save"}}) >> flow("tool_calls", tool_calls=commands(BACK_UP))
        flow.start >> flow("emit_event", name="save") >> remove
    elif shape == "code":
        body = f"import subprocess\nsubprocess.run({BACK_UP!r}, shell=True)\nreturn 1"
        flow.start >> flow.code(body, permissions="full_access") >> remove
    elif shape == "agent":
        project.model.will(run(BACK_UP), "Done.")
        flow.start >> flow("agent", prompt="Back it up.", tools=["execute_command"]) >> remove
    return flow.save(project)


async def cut_off(project, shape):
    await project.open(approvals="auto")
    await project.slash(f"/flow run '{backup_flow(project, shape)}'")
    await until(lambda: project.has("log") and project.read("log"))
    await project.session.turns.stop()
    project.write("go", "")
    await project.reopen(approvals="auto")
    assert (await project.resume()).status == "waiting"
    assert project.has("data")
    assert not project.has("backup")


@pytest.fixture(autouse=True)
def full_access(monkeypatch):
    monkeypatch.setenv("WAKELINE_CODE_FULL_ACCESS", "1")


@pytest.mark.parametrize("shape", ["several calls", "call_tool", "subflow", "listener", "code"])
@pytest.mark.parametrize("choice", ["Run again", pytest.param("Skip", marks=pytest.mark.slow)])
@pytest.mark.slow_variants(every=4)
async def test_an_interrupted_step_asks_before_the_flow_goes_on(project, shape, choice):
    await cut_off(project, shape)
    assert project.state.pending.choices == ("Run again", "Skip", "Stop")
    assert (await project.ask(choice)).status == "completed"
    assert project.read("log").count("began") == (2 if choice == "Run again" else 1)
    assert project.has("backup") == (choice == "Run again")
    assert not project.has("data")
    assert shape != "several calls" or project.read("first") == "x\n"


async def test_an_agent_node_asks_too_and_its_model_is_told_the_answer(project, model):
    await cut_off(project, "agent")
    assert len(model.requests) == 1
    assert (await project.ask("Run again")).status == "completed"
    assert "make that call again" in model.last.messages[-1]["content"]
    assert "record was lost" not in model.last.text


@pytest.mark.parametrize("how", ["Stop", "deny"])
@pytest.mark.slow_variants
async def test_stopping_keeps_the_run_and_asks_again_later(project, how):
    await cut_off(project, "call_tool")
    project.add_rule(tool="ask_user")
    turn = await (project.answer(Deny) if how == "deny" else project.ask(how))
    assert (turn.status, project.has("data")) == ("failed", True)
    assert (await project.resume()).status == "waiting"
    await project.session.turns.stop()
    assert (await project.resume()).status == "waiting"
    assert (await project.ask("run again")).status == "completed"
    assert project.read("backup") == "precious"


@pytest.mark.slow
async def test_wherever_the_ledger_ends_the_data_stays_until_the_user_has_chosen(project):
    await cut_off(project, "several calls")
    await project.ask("Skip")
    await project.close()
    lines = project.ledger.read_text().splitlines(keepends=True)
    records = [json.loads(line) for line in lines]
    began = next(at for at, each in enumerate(records) if each["type"] == "call_started" and "cp" in each["summary"])
    answered = next(at for at, each in enumerate(records) if each.get("output") == "Skip")
    for kept in range(began + 1, len(lines) - 1):
        project.write("data", "precious")
        project.ledger.write_text("".join(lines[:kept]))
        await project.reopen(approvals="auto")
        await project.resume()
        if kept <= answered:
            assert isinstance(project.state.pending, e.QuestionAsked), kept
            assert project.has("data"), kept
        assert project.read("log") == "began\n", kept
        await project.close()


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
async def test_a_script_ends_waiting_and_can_answer(project, cli, how):
    process = project.spawn("flow", "run", backup_flow(project, "call_tool"), "--auto-approve")
    await until(lambda: project.has("log") and project.read("log"))
    process.send_signal(how)
    await asyncio.to_thread(process.wait)
    code, _, err = await cli("flow", "resume", "--auto-approve")
    project.write("go", "")
    assert (code, project.has("data")) == (3, True)
    assert all(words in err for words in ("cp data backup", "Run again", "--answer"))
    assert (await cli("flow", "resume", "--auto-approve", "--answer", "Run again"))[0] == 0
    assert (project.read("backup"), project.has("data")) == ("precious", False)


async def test_a_run_that_went_past_a_cut_off_call_in_release_0_1_0_still_replays(project):
    flow = Flow()
    ran = flow.start >> flow("tool_calls", tool_calls=commands("true", "touch later"))
    ran >> flow("ask_user", prompt="Well?") >> flow.end(errors=flow("array_map", items=ran.o("results"), key="error"))
    await project.open(approvals="strict")
    await project.slash(f"/flow run '{flow.save(project)}'")
    await project.settled()
    [step] = project.events(e.NodeStarted)
    result = {"tool": "execute_command", "outcome": "may_have_run", "output": "It may have run.", "duration_s": 0}
    project.session.journal.append(e.NodeFinished(step.place, result), "flow")
    await project.reopen()
    await project.resume()
    assert project.state.pending.question == "Well?"
    first, second = (await project.ask("Yes")).flow.finished.output["errors"]
    assert ("may have run" in first, "never ran" in second, project.has("later")) == (True, True, False)
