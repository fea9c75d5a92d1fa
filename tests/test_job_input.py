"""Typing to a job, through a pipe or a terminal."""

import json
import os
import shlex
import sys

import pytest

from support.project import is_gone, until
from support.script import call, run
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.errors import ToolError
from wakeline.host.display.approval_text import declared_title, reveal_approval
from wakeline.tools.execution import jobs
from wakeline.tools.execution.job_input import JobInput
from wakeline.tools.execution.keyboard import CTRL_C, CTRL_D
from wakeline.tools.execution.sandbox import Sandbox
from wakeline.tools.execution.terminal_text import without_terminal_codes

PYTHON = shlex.quote(sys.executable)


@pytest.fixture(autouse=True)
def no_wait_at_the_start(monkeypatch):
    monkeypatch.setattr(jobs, "_FIRST_WAIT_S", 0.01)


@pytest.fixture(params=[False, True], ids=["open", "sandboxed"])
async def anywhere(request, project):
    if request.param and (problem := Sandbox().problem):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no sandbox here: {problem}.")
    return await project.open(approvals="auto", sandbox=request.param)


def typing(text, job=1):
    return call("check_job", job=job, input=text, wait=60)


async def start(project, command, prompt="", **arguments):
    """Start a job, and read all that it prints up to its prompt."""
    await project.use(run(command, **arguments))
    job = [*project.session.runtime.services.jobs.all.values()][-1]
    await until(lambda: job.recent.endswith(prompt))
    await project.use(call("check_job", job=job.number))
    return job


@pytest.mark.slow
async def test_a_python_repl_with_a_block_ctrl_c_and_the_end_of_input(anywhere):
    job = await start(anywhere, f"{PYTHON} -q", ">>> ", terminal=True)
    assert await anywhere.use(typing("6 * 7")) == ">>> 6 * 7\n42\n>>> \n[Job 1: running]"
    assert await anywhere.use(typing("def twice(x):\n    return 2 * x\n\ntwice('é')\n")) == (
        ">>> def twice(x):\n...     return 2 * x\n... \n>>> twice('é')\n'éé'\n>>> \n[Job 1: running]"
    )
    await anywhere.use(typing("import time; print('asleep'); time.sleep(600)"))
    assert "KeyboardInterrupt\n>>> " in await anywhere.use(typing("^C"))
    await anywhere.use(typing("awake = True\n^D"))
    await until(lambda: not job.running)
    assert job.status == "exit code 0"


@pytest.mark.slow
async def test_a_question_and_a_password_that_are_read_from_the_terminal_itself(anywhere):
    script = (
        "exec < /dev/null; printf '\\033[31mDelete?\\033[0m [y/N] ' > /dev/tty; read answer < /dev/tty; "
        f"{PYTHON} -c 'import getpass; print(len(getpass.getpass()))'; echo \"you said $answer\"; exit 3"
    )
    job = await start(anywhere, script, "Delete? [y/N] ", terminal=True)
    assert await anywhere.use(typing("y")) == "Delete? [y/N] y\nPassword: \n[Job 1: running]"
    await anywhere.use(typing("hunter"))
    await until(lambda: not job.running)
    assert await anywhere.slash("/output job 1") == "Delete? [y/N] y\nPassword: \n6\nyou said y"
    assert job.exit_code == 3


@pytest.mark.slow
async def test_a_debugger_is_stepped(project):
    project.write("bug.py", "total = 41\nbreakpoint()\ntotal += 1\nprint('over')\n")
    await start(project, f"{PYTHON} bug.py", "(Pdb) ", terminal=True)
    assert "(Pdb) p total * 2\n82\n(Pdb) " in await project.use(typing("p total * 2"))
    assert "(Pdb) c\nover\n" in await project.use(typing("c"))


@pytest.mark.slow
async def test_a_shell_in_a_terminal_keeps_no_history_and_is_stopped_with_all_that_it_started(project, tmp_path):
    shell = f"HOME={shlex.quote(str(tmp_path))} PS1='$ ' bash --norc"
    await start(project, shell, "$ ", terminal=True)
    assert "a tab is the key" in await project.use(typing("cat READ\t"))
    await project.use(typing("history -w; sleep 600 & echo $! > pid"))
    await project.use(call("check_job", job=1, stop=True))
    assert is_gone(project.read("pid")) and not (tmp_path / ".bash_history").exists()


@pytest.mark.slow
async def test_a_job_without_a_terminal_reads_a_pipe_and_is_interrupted_gently(anywhere):
    await start(anywhere, "sort", background=True)
    assert (await anywhere.use(typing("b\na\n^D"))).startswith("a\nb\n")
    await start(anywhere, "trap 'sleep 0.1; echo tidied; exit 9' INT; echo up; sleep 600", "up\n", background=True)
    assert (await anywhere.use(typing("^C", job=2))).startswith("tidied\n")


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.slow
async def test_a_job_that_does_not_read_blocks_nothing(project, monkeypatch, terminal):
    monkeypatch.setattr("wakeline.tools.execution.job._LONGEST_TYPING_S", 0)
    await project.open(approvals="auto", max_tokens=500_000)
    job = await start(project, "stty -echo; echo up; sleep 600", "up\n", background=True, terminal=terminal)
    flood = call("check_job", job=1, input="\n".join(os.urandom(49).hex() for _ in range(990)), wait=0.1)
    assert "It is not reading its input" in await project.use(flood)
    assert "Nothing was typed" in await project.use(typing("more"))
    await project.use(typing("^C"))
    await until(lambda: not job.running)


@pytest.mark.slow
async def test_rules_and_hooks_for_commands_hold_for_what_is_typed(project, tmp_path):
    project.add_rule("^touch forbidden")
    hook = f"tee -a {tmp_path}/seen | grep -qv 'touch hooked'"
    project.configure(hooks={"beforeTool": [{"tool": "Bash", "command": hook}]})
    await start(project, "bash", background=True)
    for text in ("touch forbidden", "true\ncd . && command touch 'forbidden'"):
        assert 'blocked by your rule "house-rule"' in await project.use(typing(text))
    assert "blocked by your hook" in await project.use(typing("touch hooked"))
    facts = json.loads((tmp_path / "seen").read_text().splitlines()[-1])
    assert (facts["tool_name"], facts["tool_input"]["command"]) == ("Bash", "touch hooked")
    await project.use(call("check_job", job=1, input="touch \\", wait=0.01))
    assert "blocked by your rule" in await project.use(typing("forbidden"))
    assert not list(project.root.iterdir())

    project.add_rule()
    assert "blocked by your rule" in await project.use(typing("y"))
    assert "Job 1: stopped" in await project.use(call("check_job", job=1, stop=True))


@pytest.mark.slow
async def test_rules_see_input_in_the_folder_that_the_shell_has_gone_to(anywhere):
    anywhere.write("data/rows", "")
    anywhere.add_rule("^touch data/")
    await start(anywhere, "bash", background=True)
    await anywhere.use(typing("cd nowhere; to=data; cd $to; echo there"))
    assert "blocked by your rule" in await anywhere.use(typing("touch a; echo made"))
    await anywhere.use(typing("cd ..; echo back"))
    assert "made" in await anywhere.use(typing("touch a; echo made"))


@pytest.mark.slow
async def test_rules_see_input_after_a_cd_that_the_shell_has_yet_to_run(project):
    project.add_rule("^touch data/")
    await start(project, "bash", background=True)
    await project.use(typing("echo busy; sleep 600; cd data"))
    assert "blocked by your rule" in await project.use(call("check_job", job=1, input="touch a", wait=0.01))


async def test_rules_check_knows_that_input_counts_as_a_command(project, cli):
    project.add_rule("^touch forbidden")
    _, answer, _ = await cli("rules", "check", "check_job", '{"job": 1, "input": "touch forbidden"}')
    assert 'blocked by your rule "house-rule"' in answer


@pytest.mark.slow
async def test_input_asks_whatever_it_looks_like_and_its_changes_are_rewound(project, model):
    await project.open(launch={"allow": ("bash", "check_job", "echo")})
    await start(project, "bash", background=True)
    for text in ("ls", "echo hi\necho made > made; echo over"):
        model.will(typing(text), "Done.")
        assert (await project.ask()).status == "waiting"
        asked = reveal_approval(project.state.pending)
        assert (declared_title(asked), asked.preview, asked.always) == ("Type into job 1 (bash)", text, ())
    await project.answer(Approve)
    assert project.state.turn.files_changed == {"made"}
    await project.slash("/rewind --restore made")
    assert not project.has("made")

    await project.slash("/tools disable execute_command")
    assert "execute_command is switched off" in await project.use(typing("touch made"))
    await project.slash("/tools enable execute_command")

    await project.slash("/plan on")
    assert "Plan mode allows only reading" in await project.use(typing("ls"))


@pytest.mark.slow
async def test_in_the_sandbox_input_asks_only_if_a_command_would(project, model):
    if Sandbox().problem:
        pytest.skip("There is no sandbox here.")
    project.write(".gitignore", "data/\n")
    project.write("data/rows", "the only copy")
    await project.open(sandbox=True)
    await start(project, "bash", background=True)
    assert (await project.use(typing("echo inside"))).startswith("inside\n")
    model.will(typing("rm -r data"), "Done.")
    assert (await project.ask()).status == "waiting" and "cannot bring back" in project.state.pending.reason

    model.will(run("bash", background=True, outside_sandbox=True), typing("echo outside", job=2))
    await project.ask()
    await project.answer(Approve)
    assert project.state.pending.preview == "echo outside" and "leave the sandbox" in project.state.pending.reason


@pytest.mark.slow
async def test_input_that_a_crash_cut_off_is_not_typed_again(project, model):
    await start(project, "cat", background=True)
    await project.use(typing("once"))
    records = project.session.journal.records
    started = [record for record in records if isinstance(record.event, e.CallStarted)][-1]
    await project.fork(records[: records.index(started) + 1])
    model.will("Done.")
    await project.resume()
    assert project.events(e.CallFinished)[-1].outcome == "may_have_run"


@pytest.mark.parametrize(
    ("text", "lines", "key"),
    [
        ("y", ("y",), ""),
        ("y\r\n", ("y",), ""),
        ("\n", ("",), ""),
        ("a\n\n", ("a", ""), ""),
        ("^C\n", (), CTRL_C),
        ("\x03", (), CTRL_C),
        ("a\n\x04", ("a",), CTRL_D),
        ("git pu\x04", ("git pu",), CTRL_D),  # Half a line could be finished by the next input, unseen by rules.
        ("x = a ^D", ("x = a ^D",), ""),
    ],
)
def test_input_is_whole_lines_and_then_a_key(text, lines, key):
    assert JobInput.parse(text) == JobInput(lines, key)


@pytest.mark.parametrize("text", ["touch forbiddem\x7fn", "\x1b[A", "a\x15b", "a\x04b", "\0", "[secret:0a1b2c]"])
def test_no_key_that_edits_a_line_can_be_sent(text):
    with pytest.raises(ToolError):
        JobInput.parse(text)


def test_what_a_terminal_would_have_drawn_over_is_gone():
    drawn = "\x1b[?2004h$ lx\b \bs\r\n\x1b[?2004l\ra\x07\r\n10%\x1b[1G\x1b[0J99%\r\n\x1b]0;title\x07|\b/\bdone"
    assert without_terminal_codes(drawn) == "$ ls\na\n99%\ndone"
