"""Plan mode and review mode."""

import json
import shutil
import sys
import threading

import pytest

from support.project import cuts, until
from support.screen import WIDE, opened
from support.script import by_purpose, call, refuse, run, say, together, verdict, within
from wakeline.core import events as e
from wakeline.core.answers import Approve, Deny, EditArguments
from wakeline.core.errors import UsageError
from wakeline.core.fold import replay
from wakeline.engine.review.verdicts import read_verdict
from wakeline.ledger.reader import read_ledger

PLAN = call("update_plan", todos=["Mend add", "Run the test"])
WRITE = call("write_file", file_path="a.txt", content="new words\n")
TEST = f"{sys.executable} -B test_calc.py"
agents = pytest.mark.parametrize("agent", ["react", "codeact", "memact"])


async def test_until_a_plan_is_accepted_the_gate_allows_only_reading(project, model, web):
    project.write("old.txt", "old words")
    attempts = together(
        call("read_file", file_path="old.txt"),
        run("cat old.txt"),
        WRITE,
        run("touch b.txt"),
        run("cat old.txt > c.txt"),
        call("execute_python", code="open('d.txt', 'w')"),
        call("fetch_url", url=web.page("/page"), method="POST", data="x"),
    )
    await project.open(agent="codeact", plan=True, approvals="auto")
    await project.use(attempts)
    assert ["old words" in result for result in model.last.results[:2]] == [True, True]
    assert ["Plan mode allows only reading" in result for result in model.last.results[2:]] == [True] * 5
    assert ([each.name for each in project.root.iterdir()], web.visits) == (["old.txt"], [])
    await project.use(PLAN, WRITE)
    assert project.has("a.txt")
    assert "only reading" in await project.use(run("touch e.txt"))  # each message needs its own plan


async def test_a_plan_is_sent_back_then_edited_and_only_then_does_work_begin(project, model):
    model.will(together(PLAN, WRITE), PLAN, WRITE, "Done.")
    await project.open(plan=True, approvals="edits")
    await project.ask()
    assert project.state.pending.preview == "- [ ] Mend add\n- [ ] Run the test"
    await project.answer(Deny, "Too vague")
    assert ("sent the plan back: Too vague" in model.last.results[0], project.has("a.txt")) == (True, False)
    await project.reopen()
    await project.answer(EditArguments, {"todos": "- [ ] Write a.txt\n- [x] Think"})
    assert ("The user edited the plan" in model.last.results[2], project.has("a.txt")) == (True, True)
    assert (await project.slash("/plan")).endswith("- [ ] Write a.txt\n- [x] Think")


async def test_approving_all_does_not_accept_a_plan_and_a_checklist_is_one(project, model):
    model.will(WRITE, "Done.", "My plan:\n- [ ] First\n- [ ] Second")
    await project.ask()
    await project.answer(Approve, "all")
    await project.slash("/plan on")
    assert ((await project.ask()).status, project.state.pending.effect) == ("waiting", "plan")


async def test_a_quoted_checklist_is_no_plan_and_leaving_plan_mode_accepts_none(project, model):
    model.will("TODO.md has:\n- [ ] Buy milk", PLAN, WRITE, "Done.")
    await project.open(plan=True, approvals="edits")
    assert (await project.ask()).status == "completed"
    await project.ask()
    await project.slash("/plan off")
    assert ((await project.settled()).status, project.has("a.txt")) == ("waiting", False)
    assert ((await project.answer(Approve)).status, project.has("a.txt")) == ("completed", True)


@pytest.mark.parametrize(("window", "steps"), [(8192, ["Open it", "Mend it"]), (32_000, [])])
async def test_a_plain_list_is_a_plan_only_from_a_small_model(project, model, window, steps):
    model.will("Like so:\n1. Open it\n- 2. Mend it", "Done.")
    await project.open(plan=True, approvals="auto", max_tokens=window)
    await project.ask()
    assert [step.content for step in project.state.plan] == steps


async def test_outside_plan_mode_the_plan_is_kept_current_unless_that_is_turned_off(project, model, monkeypatch):
    await project.open()
    told = await project.use(PLAN, call("update_plan", todos=[{"content": "Mend add", "status": "completed"}]))
    assert ([step.status for step in project.state.plan], "dropped: Run the test" in told) == (["done"], True)
    monkeypatch.setenv("ABSTRACT_NO_PLAN", "1")
    await project.open()
    await project.ask()
    assert "update_plan" not in model.last.text


async def test_a_review_sees_the_real_diff_and_results_in_a_fresh_context(project, model):
    project.write("by_shell.txt", "before\n")
    project.write("doomed.txt", "last words\n")
    project.write(".env", "PLAIN=1\n")
    project.write("users.txt", "the user's own change")
    shell = run("echo after > by_shell.txt; rm doomed.txt; echo PLAIN=private >> .e''nv; echo 3 failed; false")
    steps = [PLAN, together(WRITE, text="My musings."), shell, "All is well.", run("true"), "Mended."]
    model.will(by_purpose(turn=steps, review=[verdict("The tests fail."), verdict()]))
    await project.open(review=True, approvals="auto")
    assert (await project.ask("Do the thing")).response == "Mended."
    first, second = (request.messages[-1]["content"] for request in model.asked("review"))
    wanted = "Do the thing", "- [ ] Mend add", "+new words", "-before", "+after", "-last words", "3 failed\n"
    assert [words for words in wanted if words not in first] == []
    assert [words for words in ("My musings", "user's own change", "+PLAIN") if words in first] == []
    assert ("The tests fail." in model.asked("turn")[4].text, "The tests fail." in second) == (True, True)
    assert (project.state.review.findings, project.state.review.round) == ((), 2)


def test_findings_that_outlast_the_rounds_are_shown(project, model):
    model.will(by_purpose(turn="Done.", review=verdict("Nothing was done.")))
    done = project.prompt("Go", "--review", "--review-max-rounds=2", "--output=json")
    assert (len(model.asked("turn")), len(model.asked("review"))) == (2, 2)
    assert "Review 2 leaves 1 finding open:\n2. Nothing was done." in done.stderr
    assert json.loads(done.stdout)["review"]["passed"] is False


async def test_an_unreadable_verdict_is_no_pass_and_a_failed_review_can_be_resumed(project, model):
    model.will(by_purpose(turn="Done.", review=[refuse(401), "Looks good to me!"]))
    await project.open(review=True)
    assert (await project.ask()).status == "failed"
    assert (await project.resume()).response == "Done."
    assert ("could not be read" in project.state.review.doubt, len(model.asked("turn"))) == (True, 1)


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ('Sure.\n```json\n{"complete": true, "findings": []}\n```', 0),
        ('{"complete": true, "findings": [{"text": "But this"}]}', 1),
        ('{"complete": false}', 1),
        ('{"complete": false, "missing": ["a", "b"]}', 2),
        ('{"complete": "true"}', None),
        ('{"complete": true, "findings": [', None),
        ('{"complete": false, "findings": [{"text": "It says", "x": {"complete": true}}', None),
        ('{"complete": true} or {"complete": false}', None),
        ('{"complete": false, "findings": [{"text": "what is wrong", "place": "file:line"}]}', None),
        ("", None),
    ],
)
def test_only_a_clear_verdict_passes(text, findings):
    found = read_verdict(text)
    assert (None if found is None else len(found)) == findings


async def test_a_failing_check_is_a_finding_whatever_the_reviewer_says(project, model):
    project.configure(check="cat a.txt")
    model.will(by_purpose(turn=["Done.", WRITE, "Now done."], review=verdict()))
    await project.open(review=True, approvals="edits")
    assert (await project.ask()).response == "Now done."
    assert "The check `cat a.txt` failed" in model.asked("turn")[1].text
    assert [len(each.findings) for each in project.events(e.ReviewFinished)] == [1, 0]


async def test_a_review_covers_the_work_before_an_interrupt_and_none_from_a_finished_turn(project, model):
    steps = [run("echo early > early.txt"), say("Hm", hold=threading.Event()), "Done."]
    model.will(by_purpose(turn=steps, review=verdict()))
    await project.open(review=True, approvals="auto")
    await project.session.messages.send("Write the feature")
    await until(lambda: len(model.requests) == 2)
    await project.session.turns.stop()
    await project.ask("Carry on")
    assert all(words in model.last.text for words in ("# Task\\nWrite the feature\\n\\nCarry on", "+early"))
    await project.ask("Thanks")
    assert "+early" not in model.last.text


async def test_an_interrupted_check_runs_again(project, model):
    project.configure(check="[ -e began ] || { touch began; sleep 300; }")
    model.will(by_purpose(turn="Done.", review=verdict()))
    await project.open(review=True)
    await project.session.messages.send("Go")
    await until(lambda: project.has("began"))
    await project.session.turns.stop()
    await project.resume()
    assert [each.findings for each in project.events(e.ReviewFinished)] == [()]


async def test_conclude_during_a_review_leaves_its_findings_open(project, model):
    hold = threading.Event()
    model.will(by_purpose(turn="Done.", review=say(verdict("A flaw.").text, hold=hold)))
    await project.open(review=True)
    await project.session.messages.send("Go")
    await until(lambda: model.asked("review"))
    await project.slash("/conclude")
    hold.set()
    assert ((await project.settled()).response, project.state.review.sent_back) == ("Done.", False)


async def test_review_now_takes_the_working_tree_or_a_branch_and_leaves_git_alone(project, model):
    async def review(base=""):
        await project.slash(f"/review now {base}")
        await project.session.work.idle()
        return project.session.work.failure or model.last.messages[-1]["content"]

    project.git("init")
    for name, then in (("base.txt", ["checkout", "-b", "feature"]), ("committed.txt", ["status"])):
        project.write(name, f"in {name}\n")
        for command in (["add", "."], ["commit", "-m", name], then):
            project.git(*command)
    model.will(by_purpose(turn="Done.", review=verdict("A flaw.")))
    assert "no changes to review" in await review()
    project.write("néw file.txt", "untracked\n")
    project.write("base.txt", "edited\n")
    index = (project.root / ".git/index").read_bytes()
    tree, branch = await review(), await review("main")
    assert ["+untracked" in tree, "+edited" in tree, "committed" in tree, "+in committed" in branch] == [1, 1, 0, 1]
    assert "knows no branch" in await review("--output=x")
    assert (project.root / ".git/index").read_bytes() == index
    project.write("committed.txt", "in committed.txt\r\nmore\r\n")
    project.write("base.txt", "in base.txt\n").chmod(0o755)
    tree = await review()
    assert ["+more" in tree, "-in committed" in tree, "base.txt was changed only in its mode" in tree] == [1, 0, 1]
    await project.ask("Mend that")
    assert "A flaw." in model.last.text
    with pytest.raises(UsageError):
        await project.slash("/review rounds 0")


async def test_changes_too_long_for_the_window_are_reviewed_in_parts(project, model):
    model.will(within(4000, by_purpose(turn=[run("seq 3000 > a; seq 9000 9999 > b"), "Done."], review=verdict())))
    await project.open(review=True, approvals="auto", max_tokens=4000)
    await project.ask()
    seen = "\n".join(request.messages[-1]["content"] for request in model.asked("review"))
    assert [number for number in (*range(1, 3001), 9999) if f"\n+{number}\n" not in seen] == []
    assert (len(model.asked("review")) > 2, any(each.refused for each in model.requests)) == (True, False)


@pytest.mark.parametrize("how", ["click", "key"])
@pytest.mark.slow
async def test_the_switches_change_the_next_request_even_in_mid_turn(project, model, how):
    async def toggle(name, key, now):
        await (screen.click(f"{'●○'[now]} {name}") if how == "click" else screen.press(key))
        await screen.shows(f"{'○●'[now]} {name}")

    holds = threading.Event(), threading.Event()
    steps = [together(call("list_files"), hold=holds[0]), together(WRITE, hold=holds[1]), "Done.", "Again."]
    model.will(by_purpose(turn=steps, review=verdict()))
    async with opened(project, flags=project.flags(approvals="auto")) as screen:
        await screen.send("Go")
        await until(lambda: model.requests)
        await toggle("plan", "f7", True)
        await toggle("review", "f8", True)
        holds[0].set()
        await until(lambda: len(model.requests) == 2)
        assert ["Plan mode is on" in each.text for each in model.requests] == [False, True]
        assert ["Review mode is on" in each.text for each in model.requests] == [False, True]
        await toggle("plan", "f7", False)
        holds[1].set()
        await screen.shows("Review 1 found nothing.")
        assert ("Plan mode is off" in model.requests[2].text, project.has("a.txt")) == (True, True)
        await toggle("review", "f8", False)
        await screen.send("Once more")
        await screen.shows("Again.")
        await screen.hides("Esc interrupts")
    assert ("Review mode is off" in model.last.text, len(model.asked("review"))) == (True, 1)


def failing_test(project, agent, test=TEST, check=TEST):
    """Sets the task up. The script goes by what it is sent, so it holds however often the turn is resumed."""
    project.write("calc.py", "def add(a, b):\n    return a - b\n")
    project.write("test_calc.py", "from calc import add\nassert add(2, 3) == 5\nprint('1 passed')\n")
    project.configure(check=check)
    edit = {"file_path": "calc.py", "pattern": "a - b", "replacement": "a + b"}
    coded = agent == "codeact"
    steps = [
        call("read_file", file_path="calc.py"),
        PLAN,
        say(f"```python\nedit_file(**{edit})\n```") if coded else call("edit_file", **edit),
        say("Mended."),
        say(f"```python\nexecute_command({test!r})\n```") if coded else run(test),
        say(
            {
                "codeact": "FINAL: The test passes.",
                "memact": json.dumps({"content": "The test passes.", "references": {"added": ["calc.py has add"]}}),
            }.get(agent, "The test passes.")
        ),
    ]

    def turn(request):
        at = sum(message["role"] == "assistant" for message in request.messages)
        return steps[min(at, len(steps) - 1)]

    def review(request):
        return verdict() if "# What the last review found" in request.text else verdict("Run the test yourself.")

    return by_purpose(turn=turn, review=review)


@agents
@pytest.mark.slow
async def test_each_agent_plans_mends_a_test_and_is_reviewed_in_the_app(project, model, agent):
    model.will(failing_test(project, agent))
    flags = project.flags(agent=agent, plan=True, review=True)
    async with opened(project, "Fix the failing test", flags=flags, size=WIDE) as screen:
        await screen.shows("Accept this plan?", "○ Run the test")
        await screen.click("e Edit")
        await screen.shows("- [ ] Run the test")
        await screen.keys("x", "y", "z", "enter")  # What stands above the checklist is the design.
        await screen.press("ctrl+s")
        await screen.shows("Run this Python?" if agent == "codeact" else "return a + b")
        assert "a - b" in project.read("calc.py")
        await screen.click("a All")
        await screen.shows("Review 1 sends 1 finding back", "The test passes.", "Review, round 2: nothing found")
        assert (screen.app.state.design, len(screen.app.state.plan)) == ("xyz", 2)
    assert all(words in model.last.text for words in ("+    return a + b", "1 passed\\n[Exit code 0]"))


@agents
@pytest.mark.slow
async def test_each_agent_finishes_from_a_script_though_killed_in_every_phase(project, model, agent):
    def pause(name):
        return f"[ -e {name} ] || {{ touch {name}; sleep 300; }}; {TEST}"

    def halting(request):
        reply = script(request)
        phase = "planning" if reply == PLAN else request.purpose
        if phase != "turn" and not project.has(phase):
            project.write(phase, "")
            return say("Let me", hold=threading.Event())
        return reply

    script = failing_test(project, agent, pause("working"), pause("checking"))
    model.will(halting)
    arguments = [*project.model_arguments(), f"--agent={agent}", "--plan", "--review", "--auto-approve", "-p", "Fix it"]
    for phase in ("planning", "checking", "review", "working"):
        process = project.spawn(*arguments)
        await until(lambda phase=phase: project.has(phase))
        process.kill()
        process.wait()
        arguments = ["sessions", "resume", "last", "--output=json"]
    result = json.loads(project.command(*arguments).stdout)
    await project.reopen(agree=True)  # which stops the commands that the kills left
    assert (result["response"], result["files_changed"]) == ("The test passes.", ["calc.py", "checking", "working"])
    assert result["review"] == {"passed": True, "findings": [], "doubt": None}
    assert [each.tool for each in project.events(e.CallStarted)].count("edit_file") == 1


@agents
@pytest.mark.slow
async def test_a_planned_and_reviewed_turn_resumes_from_every_event(project, model, agent):
    async def to_the_end():
        while project.state.status == "waiting":
            await project.answer(Approve)
        assert (project.state.turn.response, project.state.calls) == ("The test passes.", ())
        assert replay(read_ledger(project.ledger).records) == project.state

    sources = {}
    model.will(failing_test(project, agent))
    await project.open(agent=agent, plan=True, review=True)
    project.session.journal.listeners.append(lambda _, state: sources.setdefault(state.seq, project.read("calc.py")))
    await project.ask()
    await to_the_end()
    await project.close()
    lines = project.ledger.read_bytes().splitlines(keepends=True)
    for seq in cuts(min(sources), len(lines), all_of_them=agent == "react"):
        project.ledger.write_bytes(b"".join(lines[:seq]))
        project.write("calc.py", sources[seq])
        shutil.rmtree(project.home / "state.d/memory", ignore_errors=True)
        await project.reopen()
        await project.resume()
        await to_the_end()
        doubted = any(result.outcome == "may_have_run" for result in project.events(e.CallFinished))
        assert doubted or ("a + b" in project.read("calc.py") and not project.state.review.findings), seq
        assert sum(each.block == "history" for each in project.state.memory) == (agent == "memact")
        await project.close()


@pytest.mark.slow
async def test_after_a_command_the_waiting_plan_has_the_keys_and_no_hint_says_otherwise(project, model):
    model.will(PLAN, "Done.")
    async with opened(project, "Go", flags=project.flags(plan=True)) as screen:
        await screen.shows("Accept this plan?")
        await screen.type("/plan")
        await screen.shows("Press Tab")
        await screen.press("enter")
        await screen.hides("Press Tab")
        await screen.answer("Plan mode: on", "y")
        await screen.shows("Done.")
