"""A run lasts: through kills, interrupts, rewinds, timers and events."""

import asyncio
import json
import signal
import threading
from datetime import UTC, datetime, timedelta

import pytest

from support.flows import Flow, output_of, run
from support.project import until
from support.screen import WIDE, opened
from support.script import call, refuse, say
from wakeline.core import events as e
from wakeline.core.answers import Approve, Reply
from wakeline.core.codec import decode, line_of
from wakeline.core.errors import UsageError
from wakeline.host.display.reports import flow_result


def said(project):
    return flow_result(project.state.flow)["messages"]


def survey():
    """A loop round a subflow that asks, draws, computes and calls a model and an agent, beside a listener."""
    child = Flow("child", "who")
    asked = child.start >> child("ask_user", prompt=child("concat", a="Name for", b=child.start.o("who")))
    coded = asked >> child.code("return name.upper()", name=asked.o("response"))
    replied = coded >> child("llm_call", prompt=coded.o("output"))
    replied >> child.end(line=child("concat", a=replied.o("response"), b=child("random_int", min=0, max=10**9)))
    flow = Flow()
    flow("on_event", {"eventConfig": {"name": "ping"}}) >> flow.say("pong")
    began = flow.start >> flow.set("began", flow("system_datetime").o("iso"))
    loop = began >> flow("loop", items=["cat", "dog"])
    called = loop["loop"] >> flow.call("child", who=loop.o("item"))
    (
        called
        >> flow.set("lines", flow("array_append", array=flow.var("lines"), item=called.o("line")))
        >> flow("emit_event", name="ping")
    )
    agent = loop["done"] >> flow("wait_until", duration=0.01) >> flow("agent", prompt="look", tools=["list_files"])
    (
        agent
        >> flow("memory_note", content="seen")
        >> flow.end(lines=flow.var("lines"), began=flow.var("began"), saw=agent.o("response"))
    )
    return flow, child


def echo(request):
    last = request.messages[-1]["content"]
    return call("list_files") if last == "look" else say("Files." if request.results else f"<{last}>")


async def to_the_end(project):
    while (await project.settled()).unfinished:
        if isinstance(asked := project.state.pending, e.QuestionAsked):
            await project.session.messages.answer(Reply(asked.call_id, asked.question[-3:]))
        elif asked:
            await project.session.messages.answer(Approve(asked.call_id))
        else:
            assert project.state.status in ("running", "waiting", "interrupted"), project.state.turn.error
            await project.session.turns.resume()
    return project.state.flow.finished.output, said(project), project.state.flow.progress


@pytest.mark.slow
async def test_a_run_that_is_killed_after_any_event_comes_to_the_same_end(project, model):
    model.will(echo)
    await run(project, *survey())
    whole = await to_the_end(project)
    assert [line.split()[0] for line in whole[0]["lines"]] == ["<CAT>", "<DOG>"] and whole[1] == ["pong", "pong"]
    await project.close()
    lines = project.ledger.read_text().splitlines(keepends=True)
    types = [json.loads(line)["type"] for line in lines]
    for name in ("sample.json", "child.json"):
        (project.root / name).unlink()
    for kept in range(types.index("message_sent") + 1, len(lines)):
        project.ledger.write_text("".join(lines[:kept]))
        model.requests.clear()
        await project.reopen()
        output, messages, progress = await to_the_end(project)
        if '"kind":"clock"' not in "".join(lines[:kept]):
            output["began"] = whole[0]["began"]
        assert (output, messages, progress) == whole, kept
        assert len(model.requests) == types[kept:].count("model_replied"), kept
        assert (len(project.events(e.CallFinished)), len(project.state.notes)) == (types.count("call_finished"), 1), (
            kept
        )
        await project.close()


async def test_a_real_kill_in_mid_command_does_not_repeat_it(project):
    flow = Flow()
    calls = [
        {"name": "execute_command", "arguments": {"command": each}}
        for each in ("echo x >> log; sleep 60", "touch later")
    ]
    ran = flow.start >> flow("tool_calls", tool_calls=calls)
    ran >> flow.end(errors=flow("array_map", items=ran.o("results"), key="error"))
    process = project.spawn("flow", "run", flow.save(project), "--accept-tools")
    await until(lambda: project.has("log"))
    process.kill()
    process.wait()
    await project.reopen(agree=True)
    await project.resume()
    assert "may have run" in project.state.pending.question
    assert project.read("log") == "x\n" and not project.has("later")


async def test_an_interrupt_or_a_failure_is_taken_up_where_it_stopped(project, model):
    model.will("One.", call("list_files"), say("Tw", hold=threading.Event()), refuse(401), "Two.")
    flow = Flow()
    agent = flow.start >> flow("llm_call", prompt="1") >> flow("agent", prompt="2", tools=["list_files"])
    agent >> flow("ask_user", prompt=agent.o("response"))
    await project.slash(f"/flow run '{flow.save(project)}'")
    await until(lambda: len(model.requests) == 3)
    await project.session.turns.stop()
    assert (await project.resume()).status == "failed"
    assert (await project.resume()).status == "waiting" and len(model.last.results) == 1
    await project.session.turns.stop()
    assert not project.state.pending
    await project.resume()
    assert (await project.ask("Three.")).response == "Three." and len(model.requests) == 5


async def test_a_run_can_be_rewound_to_a_step_and_go_another_way(project):
    flow = Flow()
    first = flow.start >> flow("ask_user", prompt="First?")
    second = first >> flow(
        "ask_user", {"effectConfig": {"allowFreeText": False}}, prompt="Second?", choices=["2", "1", "Tea"]
    )
    second >> flow.end(response=flow("concat", a=first.o("response"), b=second.o("response")))
    await run(project, flow)
    await project.ask("a")
    with pytest.raises(UsageError, match="one of the choices"):
        await project.ask("coffee")
    assert (await project.ask("1")).response == "a 1"
    step = [each.seq for each in project.session.journal.records if isinstance(each.event, e.NodeStarted)][-1]
    await project.slash(f"/rewind --to {step}")
    await project.resume()
    assert (await project.ask("tea")).response == "a Tea"
    await project.slash("/retry")
    await project.settled()
    assert project.state.pending.question == "First?"


async def test_a_run_whose_records_were_lost_is_not_guessed_at(project):
    flow = Flow()
    flow.start >> flow.say("once") >> flow("ask_user", prompt="Well?")
    await run(project, flow)
    await project.close()
    project.ledger.write_bytes(
        b"".join(line for line in project.ledger.read_bytes().splitlines(True) if b"node_finished" not in line)
    )
    await project.reopen()
    assert "records were lost" in (await project.ask("Yes")).error


async def test_a_timer_keeps_its_deadline_over_a_restart(project, cli):
    flow = Flow()
    flow.start >> flow("wait_until", {"effectConfig": {"durationType": "hours"}}, duration=2) >> flow.say("Late")
    code, out, _ = await cli("flow", "run", flow.save(project), "--output", "json")
    [wait] = json.loads(out)["waits"]
    assert code == 3 and datetime.fromisoformat(wait["until"]) > datetime.now(UTC) + timedelta(hours=1.9)
    assert json.loads((await cli("flow", "resume", "--output", "json"))[1])["waits"] == [wait]
    soon = (datetime.now(UTC) + timedelta(seconds=0.3)).isoformat()
    lines = project.ledger.read_text().replace(wait["until"], soon).splitlines()
    project.ledger.write_text("".join(line_of(decode(json.loads(line))) + "\n" for line in lines))
    assert (await cli("flow", "resume", "--wait-until"))[:2] == (0, "Late\n")


async def test_a_schedule_repeats_until_another_process_pauses_and_cancels_it(project, cli):
    flow = Flow()
    timer = flow("on_schedule", {"eventConfig": {"schedule": "50ms"}})
    timer >> flow.say(timer.o("timestamp"))
    flow.raw["entryNode"] = timer.id
    await project.slash(f"/flow run '{flow.save(project)}'")
    await until(lambda: len(set(said(project))) > 2)
    assert (await cli("flow", "pause"))[0] == 0
    assert (await project.settled()).status == "paused"
    fired = len(said(project))
    assert (await cli("flow", "resume-run"))[0] == 0
    await until(lambda: len(said(project)) > fired)
    assert (await cli("flow", "cancel"))[0] == 0
    assert (await project.settled()).status == "cancelled" and not project.state.flow.waits


async def test_ctrl_c_leaves_a_run_that_can_be_resumed(project):
    flow = Flow()
    flow.start >> flow("wait_until", duration=3600)
    process = project.spawn("flow", "run", flow.save(project), "--wait-until")
    assert "waits until" in await asyncio.to_thread(process.stderr.readline)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130 and "wakeline flow resume" in process.stderr.read()
    assert project.command("flow", "resume").returncode == 3


async def test_listeners_hear_each_event_in_their_scope_and_end_with_the_run(project):
    flow = Flow()
    for name, scope in (("tick", "session"), ("", "session"), ("tick", "workflow")):
        listener = flow("on_event", {"eventConfig": {"name": name, "scope": scope}})
        words = flow("concat", a=name or "any", b=listener.o("payload"))
        listener >> flow.say(words)
    slow = flow("on_event", {"eventConfig": {"name": "last"}})
    slow >> flow("wait_until", duration=0.05) >> flow.say("slow")
    first = flow.start >> flow("emit_event", name="tick", payload=1)
    (
        first
        >> flow("emit_event", name="tick", payload={"n": 2})
        >> flow("emit_event", name="last")
        >> flow.end(heard=first.o("delivered"))
    )
    assert (await output_of(project, flow))["heard"] == 2
    assert said(project) == ["tick {'value': 1}", "any {'value': 1}", "tick {'n': 2}", "any {'n': 2}", "any {}", "slow"]
    assert not project.state.flow.waits


def waiter(key):
    flow = Flow("waiter", "prompt")
    wait = flow.start >> flow("wait_event", event_key=key, prompt=...)
    wait >> flow.end(data=wait.o("event_data"))
    return flow


async def test_an_event_from_outside_wakes_a_stored_run(project, cli):
    assert (await cli("flow", "run", waiter("go").save(project), "prompt=no question"))[0] == 3
    code, _, err = await cli("flow", "emit", "--name", "stop")
    assert code == 2 and "waits for go" in err
    await cli("flow", "pause")
    assert (await cli("flow", "emit", "--wait-key", "go", "--payload-json", '{"n": 1}'))[0] == 130
    code, out, _ = await cli("flow", "resume", "--output", "json")
    assert (code, json.loads(out)["output"]) == (0, {"data": {"n": 1}, "success": True})


async def test_a_global_event_reaches_other_runs_open_or_stored(project, cli):
    path = waiter("evt:global:global:news").save(project)
    await cli("flow", "run", path)
    stored = json.loads((await cli("flow", "runs", "--json"))[1])[0]["id"]
    await run(project, waiter("evt:global:global:news"))
    sender = Flow("sender")
    sent = sender.start >> sender("emit_event", name="news", scope="global", payload="extra")
    sent >> sender.end(n=sent.o("delivered"))
    assert (await cli("flow", "run", sender.save(project)))[:2] == (0, "2\n")
    await until(lambda: project.state.status == "completed")
    assert project.state.flow.finished.output["data"]["payload"] == {"value": "extra"}
    assert '"value": "extra"' in (await cli("flow", "resume", stored))[1]


async def test_a_conversation_can_emit_to_its_own_run(project):
    flow = Flow()
    listener = flow("on_event", {"eventConfig": {"name": "hi"}})
    listener >> flow.say(flow("get", object=listener.o("payload"), key="who"))
    flow.raw["entryNode"] = listener.id
    assert (await run(project, flow)).status == "waiting" and "waits for the event hi" in await project.slash("/status")
    for who in ("Ann", "Bo"):
        await project.slash(f"""/flow emit hi --payload-json '{{"who": "{who}"}}'""")
        assert (await project.settled()).status == "waiting"
    assert said(project) == ["Ann", "Bo"]


@pytest.mark.slow
async def test_in_the_app_a_flow_shows_its_status_question_and_progress(project):
    flow = Flow("picker", agent=True)
    status = flow.start >> flow("emit_event", name="abstract.status", payload="Picking [/x] fruit")
    asked = status >> flow(
        "wait_event", {"label": "Which fruit"}, prompt="Which one?", choices=["2", "1"], allow_free_text=False
    )
    asked >> flow(
        "on_flow_end",
        {"label": "Serve"},
        response=flow("concat", a="You get", b=flow("get", object=asked.o("event_data"), key="response")),
    )
    flow.save(project, "flows/")
    async with opened(project, size=WIDE) as screen:
        await screen.send("/agent picker")
        await screen.shows("Agent: picker")
        await screen.send("Fruit, please")
        await screen.shows("Which one?", "Type a letter below.", "● Which fruit", "○ Serve", "Picking [/x] fruit")
        await screen.click("a 2")
        await screen.shows("You get 2", "✓ Serve")
