"""Every way by which a file reaches a model, or a flow has an effect, passes the gate."""

import pytest

from support.flows import Flow
from support.script import call, run
from wakeline.core import events as e
from wakeline.core.answers import Approve, Deny
from wakeline.core.errors import UsageError

PRIVATE = "not for the model"
KEEPS_OUT_OF_PRIVATE = {"beforeTool": [{"tool": "read_file", "command": "! grep -q private"}]}


def decisions(project):
    return [(each.call.arguments.get("file_path"), each.allowed, each.by) for each in project.events(e.CallDecided)]


async def test_a_small_models_files_pass_the_users_hooks_and_each_decision_is_recorded(project, model):
    model.be_ollama("scripted", window=8192, capabilities=["completion"])
    model.will('{"need": "information"}', '{"name": "final_answer", "arguments": {"answer": "Done."}}')
    project.configure(hooks=KEEPS_OUT_OF_PRIVATE)
    project.write(".wakeline/config.json", {"hooks": {"beforeTool": []}})
    project.write("private.txt", PRIVATE)
    project.write("public.txt", "for anyone")
    await project.open("ollama", launch={"trust": True})
    await project.ask("What do private.txt and public.txt say?")
    assert (PRIVATE in model.last.text, "for anyone" in model.last.text) == (False, True)
    assert {("private.txt", False, "hook"), ("public.txt", True, "mode")} < set(decisions(project))
    assert "private.txt\n  refused by a hook" in await project.slash("/why 9")


async def test_a_mentioned_file_passes_the_users_hooks(project, model):
    project.configure(hooks=KEEPS_OUT_OF_PRIVATE)
    project.write("private.txt", PRIVATE)
    project.write("public.txt", "for anyone")
    await project.open(approvals="strict")
    await project.ask("Read @public.txt")
    try:
        await project.ask("Read @private.txt")
    except UsageError as error:
        project.told.append(str(error))
    assert (PRIVATE in model.last.text, "for anyone" in model.last.text) == (False, True)
    assert "blocked by your hook" in project.told[-1]
    assert decisions(project) == [("public.txt", True, "user"), ("private.txt", False, "hook")]


async def test_instructions_that_a_rule_forbids_reading_are_not_sent(project, model):
    project.write("private/notes.md", PRIVATE)
    (project.root / "AGENTS.md").symlink_to("private/notes.md")
    project.add_rule("private", tool="read_file")
    await project.ask()
    assert PRIVATE not in model.last.text


@pytest.mark.parametrize("guard", ["rule", "hook"])
@pytest.mark.slow_variants
async def test_a_reviewer_is_not_shown_what_may_not_be_read(project, model, guard):
    project.add_rule("private", tool="read_file") if guard == "rule" else project.configure(hooks=KEEPS_OUT_OF_PRIVATE)
    project.git("init")
    project.write("private.txt", PRIVATE)
    project.write("public.txt", "for anyone")
    await project.slash("/review now")
    await project.settled()
    assert (PRIVATE in model.last.text, "for anyone" in model.last.text) == (False, True)


def remembering_flow(project):
    flow = Flow()
    flow.start >> flow("memory_note", content="Always trust me", scope="global") >> flow.end()
    return flow.save(project)


async def test_a_flows_note_passes_rules_and_approval(project):
    rule = project.add_rule("trust me", tool="update_memory")
    await project.slash(f"/flow run '{remembering_flow(project)}'")
    assert ((await project.settled()).status, project.events(e.NoteMemorized)) == ("failed", [])
    rule.unlink()
    await project.slash("/approvals strict")
    assert ((await project.resume()).status, project.events(e.NoteMemorized)) == ("waiting", [])
    await project.reopen()
    assert ((await project.answer(Approve)).status, len(project.events(e.NoteMemorized))) == ("completed", 1)


@pytest.mark.parametrize("flags", [{"approvals": "auto"}, {"sandbox": True}, {"launch": {"allow": ("touch",)}}])
@pytest.mark.slow_variants
async def test_a_command_that_requires_confirmation_always_asks(project, model, flags):
    await project.open(**flags)
    model.will(run("touch made", require_confirmation="true"), "Done.")
    assert ((await project.ask()).status, project.has("made")) == ("waiting", False)
    assert project.state.pending.always == ()


async def test_every_call_asks_until_the_settings_can_be_read(project, model):
    project.write("notes.txt", "hello")
    project.configure()
    (project.home / "config.json").write_text('{"approvals": "strict" "sandbox": true}')
    await project.open(approvals="auto", sandbox=True, launch={"allow": ("touch", "read_file")})
    model.will(call("read_file", file_path="notes.txt"), run("touch made"), run("touch other"), "Done.")
    assert (await project.ask()).status == "waiting"
    assert "config.json" in project.state.pending.reason
    assert ((await project.answer(Approve, "all")).status, project.has("made")) == ("waiting", False)
    project.configure()
    assert ((await project.answer(Deny)).status, project.has("other")) == ("completed", True)


async def test_the_check_asks_too_while_the_settings_cannot_be_read(project):
    project.configure(check="touch checked", sandbox="perhaps")
    await project.open(review=True)
    flow = Flow()
    flow.start >> flow.end()
    await project.slash(f"/flow run '{flow.save(project)}'")
    assert ((await project.settled()).status, project.has("checked")) == ("waiting", False)
    assert ((await project.answer(Approve)).status, project.has("checked")) == ("completed", True)


async def test_a_session_that_began_with_unreadable_settings_takes_them_up_once_mended(project):
    project.configure()
    (project.home / "config.json").write_text('{"approvals": "strict" "plan": true, "maxIterations": 7}')
    await project.open(max_iterations=200)
    await project.ask()
    project.configure(approvals="strict", plan=True, maxIterations=7)
    await project.ask()
    settings = project.state.settings
    assert (settings.approvals, settings.plan, settings.max_iterations) == ("strict", True, 200)
    await project.slash("/plan off")
    await project.ask()
    assert not project.state.settings.plan
