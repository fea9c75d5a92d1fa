"""Hooks, and the user's own slash commands."""

import json

import pytest

from support.project import is_gone, put, until
from support.screen import opened
from support.script import call, run
from wakeline.core import events as e
from wakeline.core.answers import Approve, EditArguments
from wakeline.core.errors import UsageError


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo not today; exit 2", "(exit code 2): not today"),
        ("no-such-program", "exit code 127"),
        ("sleep 60", "timed out after 0.5 s"),
    ],
)
@pytest.mark.slow_variants
async def test_a_hook_that_refuses_fails_or_runs_out_of_time_blocks_the_call(project, command, words):
    project.configure(
        hooks={
            "beforeTool": [
                {"tool": "execute_command", "command": command, "timeout": 0.5 if "sleep" in command else 60}
            ]
        }
    )
    assert words in await project.use(call("write_file", file_path="other", content=""), run("touch made"))
    assert (project.has("made"), project.has("other")) == (False, True)
    assert "refused by a hook" in await project.slash("/why")


async def test_a_hook_cannot_allow_and_sees_each_form_of_the_arguments_once(project, model, tmp_path):
    project.configure(hooks={"beforeTool": f'cat >> {tmp_path}/seen; echo \'{{"decision": "allow"}}\''})
    model.will(call("execute_command", cmd="touch $(echo a)"), "Done.")
    assert (await project.ask()).status == "waiting"
    await project.reopen()
    await project.answer(EditArguments, {"command": "touch b"})
    await project.answer(Approve)
    seen = [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]
    assert [each["arguments"] for each in seen] == [{"command": "touch $(echo a)"}, {"command": "touch b"}]
    assert (seen[0]["event"], seen[0]["tool"], seen[0]["workspace"]) == (
        "beforeTool",
        "execute_command",
        str(project.root),
    )
    assert (len(project.events(e.HookFinished)), project.has("a"), project.has("b")) == (2, False, True)


async def test_a_formatters_output_reaches_the_model_and_its_changes_go_back_with_the_turn(project, model):
    formatter = 'sed -i s/x=/"x = "/ "$WAKELINE_FILE"; echo line 1: unused; exit 1'
    project.configure(hooks={"afterTool": [{"tool": ["write_file", "edit_file"], "command": formatter}]})
    await project.use(call("write_file", file_path="$(touch oops) a.py", content="x=1\n"), call("list_files"))
    assert model.last.text.count("\\nline 1: unused") == 1 and "It changed $(touch oops) a.py" in model.last.text
    assert (project.read("$(touch oops) a.py"), project.has("oops")) == ("x = 1\n", False)
    await project.slash("/rewind")
    assert list(project.root.iterdir()) == []


async def test_a_hook_ends_each_turn_and_a_message_typed_meanwhile_is_sent(project, model, tmp_path):
    project.configure(
        hooks={"turnEnd": {"command": f"cat >> {tmp_path}/ends; until [ -e {tmp_path}/go ]; do sleep 0.02; done"}}
    )
    await project.open(approvals="auto")
    model.will(run("touch a"), "One.", "Two.")
    await project.session.messages.send("First")
    await until((tmp_path / "ends").exists)
    await project.session.messages.send("Second")
    put(tmp_path / "go", "")
    await project.settled()
    ends = [json.loads(line) for line in (tmp_path / "ends").read_text().splitlines()]
    assert [(each["response"], each["files_changed"]) for each in ends] == [("One.", ["a"]), ("Two.", [])]


@pytest.mark.parametrize("point", ["beforeTool", "afterTool", "turnEnd"])
@pytest.mark.slow_variants
async def test_an_interrupt_stops_a_hook(project, model, point):
    project.configure(hooks={point: "echo $$ > pid; exec sleep 300"})
    model.will(call("list_files"), "Done.")
    await project.open()
    await project.session.messages.send("Go.")
    pid = await until(lambda: project.has("pid") and project.read("pid"))
    await project.session.turns.stop()
    assert (is_gone(pid), project.state.calls, project.events(e.HookFinished)[-1].ending) == (True, (), "Interrupted")


async def test_a_hook_for_a_tool_that_there_is_not_is_pointed_out(project):
    project.configure(hooks={"beforeTool": {"tool": "deploy", "command": "exit 1"}})
    await project.ask()
    assert "names deploy, which matches no tool" in project.told[0]


async def test_a_workspaces_hooks_wait_for_trust_and_add_to_the_users(project):
    project.configure(hooks={"turnEnd": "touch users"})
    project.write(".wakeline/config.json", {"hooks": {"turnEnd": "touch theirs"}})
    await project.ask()
    assert (project.has("users"), project.has("theirs")) == (True, False)
    await project.open(agree=True)
    await project.ask()
    assert len(project.events(e.HookFinished)) == 2


@pytest.mark.parametrize(
    "hooks",
    [
        {"before": "x"},
        ["x"],
        {"beforeTool": {"matcher": "x", "command": "x"}},
        {"turnEnd": {"command": "x", "timeout": "soon"}},
        {"beforeTool": {"command": "x", "tool": []}},
    ],
)
async def test_a_hook_that_is_written_wrong_stops_the_message(project, model, hooks):
    project.configure(hooks=hooks)
    with pytest.raises(UsageError, match=r"config\.json: hooks"):
        await project.ask()
    assert model.requests == []


@pytest.mark.parametrize(
    ("text", "typed", "sent"),
    [
        ("Fix $1 in $2.", '/fix "the bug" $1', "Fix the bug in $1."),
        (
            "\ufeff---\r\ndescription: Mend: it\r\n---\r\nFix $ARGUMENTS for $5.00\r\n",
            "/FIX it's \\1",
            "Fix it's \\1 for $5.00",
        ),
        ("Fix it for $5, with \\$1.", "/fix quickly", "Fix it for $5, with $1.\n\nquickly"),
    ],
)
@pytest.mark.slow_variants
async def test_a_markdown_file_is_a_command_with_arguments(project, model, text, typed, sent):
    put(project.home / "commands/fix.md", text)
    await project.slash(typed)
    await project.settled()
    assert model.last.messages[-1]["content"] == sent


async def test_own_commands_are_listed_need_trust_and_never_replace_ours(project):
    put(project.home / "commands/clear.md", "Mine.")
    put(project.home / "commands/git/tidy.md", "---\ndescription: Tidy the branch\nargument-hint: BASE\n---\nTidy $1")
    project.write(".wakeline/commands/theirs.md", "Theirs.")
    listing = await project.slash("/help")
    assert "/git-tidy BASE" in listing and "/theirs" not in listing and "one of wakeline's own" in project.told[-1]
    await project.open(agree=True)
    assert "/theirs" in await project.slash("/help")
    await project.close()
    async with opened(project) as screen:
        await screen.shows("scripted")
        await screen.type("/git-t")
        await screen.shows("Tidy the branch")
