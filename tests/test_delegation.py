"""Sub-agents."""

import json
import threading
from dataclasses import replace

import pytest

from support.project import is_gone, until
from support.screen import WIDE, opened
from support.script import by_purpose, call, refuse, run, say
from wakeline.core import events as e
from wakeline.core.answers import Approve, Deny
from wakeline.core.fold import replay
from wakeline.ledger.reader import read_ledger


def team(**scripts):
    """The lead hands each its name as the task. Every script goes by what it is sent."""

    def step(steps):
        return lambda request: steps(request)[sum(each["role"] == "assistant" for each in request.messages)]

    tasks = [{"label": name, "task": name} for name in scripts]
    return by_purpose(
        turn=step(lambda _: [call("delegate", tasks=tasks), "All done."]),
        subagent=step(lambda request: scripts[request.messages[1]["content"]]),
    )


async def test_four_work_side_by_side_in_fresh_contexts_under_the_same_rules(project, model, cli):
    project.write("AGENTS.md", "The house rule.")
    project.add_rule("forbidden")
    meet = "touch {}; until [ -e a -a -e b -a -e c ]; do sleep 0.02; done"
    scripts = {name: [run(meet.format(name)), f"Report of {name}."] for name in "abc"}
    others = [run("touch forbidden"), call("delegate", tasks=[{"task": "x"}]), call("ask_user", question="?")]
    model.will(team(**scripts, d=[*others, call("write_file", file_path="d", content="d"), refuse(401)]))
    await project.open(approvals="auto")
    turn = await project.ask("The lead's own words")
    [reports] = model.last.results
    assert all(f"## {name} (completed after 2 steps)\nReport of {name}." in reports for name in "abc")
    assert all(words in reports for words in ("## d (failed", "key", "Files that it edited: d"))
    assert all("house rule" in each.text and "own words" not in each.text for each in model.asked("subagent"))
    blocked, *missing, _ = max((each.results for each in model.asked("subagent")), key=len)
    assert ("blocked by your rule" in blocked, ["no tool called" in each for each in missing]) == (True, [True] * 2)
    assert (turn.usage.input_tokens, turn.files_changed, project.has("forbidden")) == (1200, set("abcd"), False)
    calls = [json.loads(line) for line in (await cli("logs", "provider", "last", "--json"))[1].splitlines()]
    assert sorted(json.dumps(each["request"]) for each in calls) == sorted(json.dumps(x.body) for x in model.requests)


@pytest.mark.parametrize("tasks", [[], [{"task": "x"}] * 5, [{"label": "x"}]])
async def test_there_are_one_to_four_tasks(project, tasks):
    assert "Wrong arguments" in await project.use(call("delegate", tasks=tasks))


async def test_approvals_reach_the_user_while_the_others_work_and_outlast_a_restart(project, model):
    hold = threading.Event()
    model.will(team(a=[run("touch a"), run("touch a2"), "A."], b=[say("B.", hold=hold)]))
    await project.open()
    await project.session.messages.send("Go")
    await until(lambda: project.state.pending and len(model.asked("subagent")) == 2)
    await project.session.messages.answer(Approve(project.state.pending.call_id))
    await until(lambda: project.has("a") and project.state.pending)
    await project.reopen()
    hold.set()
    assert project.state.pending.preview == "touch a2"
    assert ((await project.answer(Deny)).response, project.has("a2")) == ("All done.", False)
    assert all(words in model.last.results[0] for words in ("\nA.", "\nB."))


async def test_the_turns_budget_counts_them_all_and_plan_mode_holds_for_them(project, model):
    project.configure(budgets={"turnHardInputTokens": 55_000})
    scripts = {name: [*(run(f"echo {name}{n} >> log") for n in range(3)), "Over."] for name in "ab"}
    model.will(lambda request: replace(team(**scripts)(request), tokens=(10_000, 20)))
    await project.open(approvals="auto")
    turn = await project.ask()
    assert (turn.status, len(project.read("log").split()) < 5) == ("limit", True)
    assert (await project.resume()).response == "All done."
    assert sorted(project.read("log").split()) == ["a0", "a1", "a2", "b0", "b1", "b2"]
    model.will(team(a=[run("touch planned"), "Over."]))
    await project.open(approvals="auto", plan=True)
    await project.ask()
    assert ("only reading" in model.asked("subagent")[-1].results[0], project.has("planned")) == (True, False)


@pytest.mark.slow
async def test_in_the_app_they_are_seen_ask_by_name_and_stop_at_escape(project, model):
    sleeper = [run("echo $$ > pid; exec sleep 300"), "Never."]
    model.will(team(sleeper=sleeper, thinker=[say("Hm", hold=threading.Event())]))
    async with opened(project, "Go", size=WIDE) as screen:
        await screen.shows("Sub-agent thinker: thinker", "Run this command?  (sub-agent sleeper)", "agent 1")
        await screen.click("y Yes")
        pid = await until(lambda: project.has("pid") and project.read("pid"))
        await screen.shows("sleeper: Run echo")
        await screen.press("escape")
        await screen.shows("Interrupted.")
        assert (is_gone(pid), screen.app.state.all_calls) == (True, ())
        await until(model.hung_up.is_set)
        await screen.send("/resume")
        await screen.shows("All done.")
    assert all(words in model.last.results[0] for words in ("Its last calls: Run echo $$", "It made no call."))


async def test_conclude_has_them_report(project, model):
    model.will(team(a=[run("touch a"), "What I have so far."]))
    await project.ask()
    await project.slash("/conclude")
    assert ((await project.settled()).response, project.has("a")) == ("All done.", False)
    assert ("What I have so far." in model.last.results[0], "no more tools" in model.requests[-2].text) == (True, True)


async def test_a_kill_resumes_them_where_they_were(project, model):
    slow = [run("echo 1 >> log"), run("echo 2 >> log; echo $$ > pid; exec sleep 300"), "Slow is done."]
    model.will(team(quick=["Quick is done."], slow=slow))
    process = project.spawn(*project.model_arguments(), "--auto-approve", "-p", "Go")
    await until(lambda: project.has("pid") and b'"turn_ended"' in project.ledger.read_bytes())
    process.kill()
    process.wait()
    await project.reopen(agree=True)
    assert "may have run: " in await project.slash("/status")
    assert (await project.resume()).response == "All done."
    assert all(words in model.last.results[0] for words in ("Quick is done.", "Slow is done."))
    assert (project.read("log"), len(model.asked("subagent")), is_gone(project.read("pid"))) == ("1\n2\n", 4, True)


@pytest.mark.slow
async def test_a_ledger_with_sub_agents_resumes_from_every_event_and_repeats_nothing(project, model):
    async def to_the_end():
        while project.state.status == "waiting":
            await project.answer(Approve)
        assert project.state.turn.response == "All done."

    model.will(team(**{name: [run(f"echo {name} >> log"), call("list_files"), f"{name} is done."] for name in "ab"}))
    await project.ask()
    await to_the_end()
    records = list(project.session.journal.records)
    await project.close()
    lines = project.ledger.read_bytes().splitlines(keepends=True)
    for seq in range(3, len(lines)):
        begun = [each.event.summary for each in records[:seq] if isinstance(each.event, e.CallStarted)]
        project.write("log", "".join(f"{name}\n" for name in "ab" if f"Run echo {name} >> log" in begun))
        project.ledger.write_bytes(b"".join(lines[:seq]))
        await project.reopen()
        await project.resume()
        await to_the_end()
        assert sorted(project.read("log").split()) == ["a", "b"], seq
        assert all(f"{name} is done." in model.last.results[0] for name in "ab")
        assert replay(read_ledger(project.ledger).records) == project.state
        await project.close()
