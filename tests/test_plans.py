"""A plan's design, the ways to accept a plan, and editing one."""

import pytest

from support.flows import Flow
from support.screen import WIDE, opened
from support.script import by_purpose, call, run, verdict
from support.terminal import PseudoTerminal
from wakeline.core import events as e
from wakeline.core.answers import AcceptPlan, Approve
from wakeline.core.errors import UsageError
from wakeline.core.plans import Plan, read_plan
from wakeline.core.values import Step

DESIGN = "## Approach\nKeep **one** cache.\n\n- [ ] Is it thread-safe?"
PLAN = call("update_plan", design=DESIGN, todos=["Write a.txt", "Run the test"])
MARKDOWN = f"{DESIGN}\n\n## Steps\n- [ ] Write a.txt\n- [ ] Run the test"
WRITE = call("write_file", file_path="a.txt", content="new words\n")


async def accept(project, **options):
    await project.handle.send(AcceptPlan(project.state.pending.call_id, **options))
    return await project.settled()


@pytest.mark.parametrize(
    ("text", "design", "steps"),
    [
        (MARKDOWN, DESIGN, ["Write a.txt", "Run the test"]),
        ("One\n2. Two", "", ["One", "Two"]),
        ("Why.\n- a reason\n- [ ] One\n- Two\nThree", "Why.\n- a reason", ["One", "Two", "Three"]),
        ("- [ ] One that is\n      wrapped\n\n- [x] Two\n\nRisks.", "Risks.", ["One that is wrapped", "Two"]),
        ("Why.\r\n## steps\r\n\r\n1. One\r\n## Risks\r\n- Few", "Why.\n\n## Risks\n- Few", ["One"]),
        ("```\n- [ ] Quoted\n```\n- [ ] One", "```\n- [ ] Quoted\n```", ["One"]),
        ("Why.\n\n## Steps\n", "Why.", []),
    ],
)
def test_a_plans_text_is_taken_apart_and_reads_the_same_once_written_again(text, design, steps):
    plan = read_plan(text)
    assert (plan.design, [step.content for step in plan.steps]) == (design, steps)
    assert read_plan(plan.markdown) == plan


async def test_the_design_stays_with_its_steps_through_progress_a_summary_and_a_restart(project, model):
    model.will(PLAN, call("update_plan", todos=["[x] Write a.txt"]), "Done.")
    await project.open(plan=True)
    await project.ask()
    assert project.state.pending.preview == MARKDOWN
    await project.answer(Approve)
    await project.reopen()
    assert (await project.slash("/plan")).endswith(f"{DESIGN}\n\n## Steps\n- [x] Write a.txt")
    await project.slash("/compact --preserve 0")
    await project.settled()
    await project.slash("/plan off")
    await project.use(call("update_plan", todos=["Something else"]))
    assert "Keep **one** cache." in model.last.messages[1]["content"]
    assert project.state.shown_plan == Plan((Step("Something else"),))
    await project.slash("/undo")
    assert project.state.design == DESIGN


async def test_a_plan_that_is_written_as_a_reply_has_the_rest_of_it_as_its_design(project, model):
    model.will("My plan keeps one cache.\n- [ ] First\n- [ ] Second", "Done.")
    await project.open(plan=True, approvals="auto")
    await project.ask()
    assert project.state.shown_plan == Plan((Step("First"), Step("Second")), "My plan keeps one cache.")


async def test_the_agent_and_the_reviewer_get_the_plan_as_edited_whatever_the_agent_makes_of_it(project, model):
    shortened = call("update_plan", design="No cache.", todos=["[x] Write a.txt"])
    model.will(by_purpose(turn=[PLAN, shortened, "Done."], review=verdict()))
    await project.open(plan=True, review=True)
    await project.ask()
    with pytest.raises(UsageError, match="1 to 20 steps"):
        await accept(project, edited=f"{DESIGN}\n\n## Steps\n", leave_plan_mode=True)
    assert (project.state.status, project.state.settings.plan) == ("waiting", True)
    edited = MARKDOWN.replace("one", "two")
    await accept(project, edited=edited)
    assert model.asked("turn")[1].results[0].endswith(edited)
    assert f"# Plan\n{edited}\n\nThat is what was accepted." in model.last.messages[-1]["content"]


@pytest.mark.parametrize(
    ("options", "approvals", "next_is_planned"),
    [({}, "ask", True), ({"allow_edits": True}, "edits", True), ({"leave_plan_mode": True}, "ask", False)],
)
async def test_accepting_changes_only_the_mode_that_was_asked_for(project, model, options, approvals, next_is_planned):
    model.will(PLAN, WRITE, run("touch b"), "Done.")
    await project.open(plan=True)
    await project.ask()
    await accept(project, **options)
    assert (project.has("a.txt"), project.has("b")) == (approvals == "edits", False)
    assert model.requests[1].results[0].startswith("The plan is accepted.")
    with pytest.raises(UsageError, match="not a plan"):
        await accept(project, allow_edits=True)
    await project.reopen()
    model.will(run("touch c"), "Done.")
    await project.ask("A small thing")
    assert (project.state.pending is None, project.state.settings.approvals) == (next_is_planned, approvals)


async def test_an_edited_plan_is_accepted_as_the_mode_is_left_though_plans_are_otherwise_off(
    project, model, monkeypatch
):
    monkeypatch.setenv("WAKELINE_NO_PLAN", "1")
    model.will(PLAN, "Done.")
    await project.open(plan=True, approvals="strict")
    await project.ask()
    assert (await accept(project, leave_plan_mode=True, edited="- [ ] Mine")).status == "completed"
    assert project.events(e.PlanUpdated) == [e.PlanUpdated((Step("Mine"),), accepted=True)]


async def test_a_flows_plan_is_accepted_with_both_changes_of_mode(project):
    flow = Flow()
    flow.start >> flow("write_file", file_path="a", content="a") >> flow.end()
    await project.open(plan=True)
    await project.slash(f"/flow run '{flow.save(project)}'")
    await project.settled()
    assert (await accept(project, allow_edits=True, leave_plan_mode=True)).status == "completed"
    assert (project.has("a"), project.state.settings.plan, project.state.all_calls) == (True, False, ())
    assert [result.outcome for result in project.events(e.CallFinished)] == ["ok", "ok"]


@pytest.mark.slow
async def test_the_panel_and_the_pane_show_the_design_and_a_click_leaves_plan_mode(project, model):
    model.will(PLAN, "Done.")
    async with opened(project, "Go", flags=project.flags(plan=True, approvals="edits"), size=WIDE) as screen:
        await screen.shows("Accept this plan?", "Keep one cache.", "○ Run the test", "● plan")
        assert "allow edits" not in screen.text
        await screen.click("l Accept and leave plan mode")
        await screen.hides("Accept this plan?")
        await screen.shows("Done.", "○ plan", "Keep one cache.")


@pytest.mark.slow
async def test_a_plan_from_the_users_editor_is_shown_and_then_accepted_with_edits_allowed(project, model, monkeypatch):
    editor = project.write("editor", '#!/bin/sh\necho Editing; read -r script; sed -i.old "$script" "$1"\n')
    editor.chmod(0o755)
    monkeypatch.setenv("EDITOR", f"'{editor}'")
    model.will(PLAN, WRITE, "Done.")
    with PseudoTerminal(project, *project.model_arguments(), "--plan", "Go") as terminal:
        await terminal.answer("Send back with a reason", "v", end="")
        await terminal.answer("Editing", "/Write a/d; /Run the/d")
        await terminal.answer("Edit it again.", "v", end="")
        await terminal.answer("Editing", "s/one/two/; s/## Steps/&\\n- [ ] Mine/")
        await terminal.answer("as you edited it", "s", end="")
        await terminal.answer("Done.", "/quit")
        assert await terminal.exit_code() == 0
    assert model.last.results[0].endswith(f"{DESIGN.replace('one', 'two')}\n\n## Steps\n- [ ] Mine")
    assert project.has("a.txt")


@pytest.mark.slow
async def test_a_script_on_a_terminal_offers_the_same_ways_to_accept(project, model):
    model.will(PLAN, WRITE, "Done.")
    with PseudoTerminal(project, *project.model_arguments(), "--plan", "-p", "Go") as terminal:
        await terminal.answer("[l] and leave plan mode", "s")
        assert await terminal.exit_code() == 0
    assert ("Keep **one** cache." in terminal.screen, project.has("a.txt")) == (True, True)
