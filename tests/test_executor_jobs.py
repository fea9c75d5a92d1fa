"""Long output, input to a job and the end of a job, on an executor."""

import pytest

from support.preloading import AS_A_FORK, COMMAND, wait_until_loaded
from support.project import WAKELINE, is_gone, put, until
from support.script import call, run
from wakeline.core import events as e
from wakeline.core.answers import Approve

pytestmark = pytest.mark.slow


@pytest.fixture
async def there(project, tmp_path):
    """The workspace of the executor that the session uses."""
    there = put(tmp_path.resolve() / "far away" / "README", "").parent
    its_home = tmp_path / "its home"
    rule = {"tool": "execute_command", "input_matches": "^touch (theirs|data/b)", "action": "block", "message": "No."}
    put(its_home / "rules" / "rule.json", rule)
    wait_until_loaded(COMMAND)
    command = [*WAKELINE, "mcp", "serve", "--workspace", str(there)]
    project.configure(mcpServers={"box": {"command": command, "env": {"WAKELINE_HOME": str(its_home)} | AS_A_FORK}})
    await project.open(approvals="auto")
    await project.slash("/executor use box")
    return there


async def test_long_output_is_kept_there_and_input_passes_the_rules_of_both_sides(project, model, there):
    project.add_rule("^touch ours")
    path = (await project.use(run("seq 20000"))).partition("is in ")[2].split()[0]
    assert "10000: 10000" in await project.use(call("search_files", pattern="^10000$", path=path))

    await project.use(run("bash", background=True))
    assert "blocked by your rule" in await project.use(call("check_job", job=1, input="touch ours"))
    assert "On the executor this is blocked" in await project.use(call("check_job", job=1, input="touch theirs"))
    await project.slash("/approvals ask")
    model.will(call("check_job", job=1, input="pwd", wait=60), "Done.")
    assert (await project.ask()).status == "waiting" and project.state.pending.preview == "pwd"
    await project.answer(Approve)
    assert model.last.results[-1].startswith(str(there)) and not project.events(e.CallStarted)[-1].repeatable


async def test_the_rules_of_both_sides_see_input_in_the_folder_that_the_shell_has_gone_to(project, there):
    project.add_rule("^touch data/a")
    await project.use(run("bash", background=True))
    await project.use(call("check_job", job=1, input="mkdir data; cd data; echo there", wait=60))
    assert "blocked by your rule" in await project.use(call("check_job", job=1, input="touch a"))
    assert "On the executor this is blocked" in await project.use(call("check_job", job=1, input="touch b"))


async def test_the_model_is_told_once_that_a_job_has_ended_there(project, model, there):
    waits = "echo $$ > pid{0}; until [ -e go{0} ]; do sleep 0.02; done; echo last words; exit 3"
    assert "You will be told when it ends" in await project.use(run(waits.format(1), background=True))
    await project.use(run(waits.format(2), background=True), call("check_job", job=2, stop=True))
    assert "has ended" not in model.last.text
    put(there / "go1", "")
    await until(lambda: is_gone((there / "pid1").read_text()))
    await project.use(run("true"), run("true"))
    [note] = [event.text for event in project.events(e.NoteAdded) if event.kind == "job"]
    assert note.startswith("Job 1 (`echo") and "exit code 3" in note and note.endswith("> last words")
    assert "> last words" in model.last.text
