"""Once something is being stopped, nothing more begins."""

import os
import shlex
import sys
import time

import psutil
import pytest

from support.project import is_gone, until
from support.script import call, run
from wakeline.core import events as e
from wakeline.tools.execution.sandbox import Sandbox

PYTHON = f"{shlex.quote(sys.executable)} -IS"
WAIT = "./wait"  # It says that it has begun, and then waits.
ONE_AFTER_ANOTHER = f"import os, signal; signal.signal(signal.SIGTERM, print); os.system('{WAIT}'); os.remove('keep')"
TIDIES = """import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: (open('tidied', 'w').close(), os.system('rm keep'), os._exit(1)))
open('begun', 'w').write('1')
time.sleep(300)"""
LINES = {
    "sequence": f"{WAIT}; rm keep",
    "or": f"{WAIT} || rm keep",
    "loop": f"until {WAIT}; do rm keep; done",
    "subshell": f"({WAIT}; rm keep) | cat",
    "reader of a pipe": f"trap : TERM; (echo keep; {WAIT}) | (trap '' TERM; xargs rm)",
    "trap": f"trap : TERM; {WAIT}; : > keep",
    "exit trap": f"trap 'rm keep' EXIT; {WAIT}",
    "ignored signal": f"trap '' TERM; {WAIT} & sleep 1; rm keep",
    "nested script": f"sh -c 'trap : TERM; {WAIT}; : > keep'",
    "under timeout": f"timeout 99 bash -c 'trap : TERM; {WAIT}; : > keep'",
    "job control": f"set -m; trap : TERM HUP; {WAIT}; : > keep",
    "another session": f"setsid -w sh -c 'trap : TERM; {WAIT}; : > keep'",
    "make": f"printf 'a:\\n\\t-{WAIT}\\n\\trm keep\\n' | make -f -",
    "xargs": f"printf '{WAIT}\\nrm keep\\n' | xargs -I@ sh -c @",
    "python": f"{PYTHON} -c {shlex.quote(ONE_AFTER_ANOTHER)}",
    "forking all the time": "trap : TERM; for i in $(seq 300); do (sleep 300; rm keep) & echo $! >> begun; done; wait",
}
CARRIES_ON = LINES["trap"]


@pytest.fixture
def project(project):
    project.write("keep", "precious")
    project.write("wait", "#!/bin/sh\necho $$ > begun; exec sleep 300").chmod(0o755)
    return project


async def begin(project, reply, **flags):
    project.model.will(reply, "Done.")
    await project.open(approvals="auto", **flags)
    await project.session.messages.send("Go")
    await until(lambda: project.has("begun") and project.read("begun"))


async def interrupt(project, reply, **flags):
    await begin(project, reply, **flags)
    await project.session.turns.stop()


def is_kept(project):
    return project.has("keep") and project.read("keep") == "precious"


@pytest.fixture
def children_first(monkeypatch):
    """The worst that a busy machine can do: a process that we signal has time to end before we signal the next."""
    send_signal = psutil.Process.send_signal

    def slowly(process, number):
        send_signal(process, number)
        time.sleep(0.02)

    monkeypatch.setattr(psutil.Process, "send_signal", slowly)
    monkeypatch.setattr(psutil.Process, "__hash__", lambda process: 0 if process.name() == "sleep" else 1)


@pytest.mark.slow_variants(every=5)
@pytest.mark.parametrize("name", LINES)
@pytest.mark.slow_variants(every=5)
async def test_an_interrupted_line_does_not_go_on(project, name):
    await interrupt(project, run(LINES[name]))
    assert is_kept(project)
    assert all(map(is_gone, project.read("begun").split()))


async def test_a_shell_does_not_outlive_its_child_however_slowly_we_signal(project, children_first):
    await interrupt(project, run(LINES["sequence"]))
    assert is_kept(project)


async def test_a_line_that_times_out_does_not_go_on(project):
    assert "Timed out" in await project.use(run(CARRIES_ON, timeout=0.3))
    assert is_kept(project)


async def test_a_stopped_job_does_not_go_on(project):
    await project.use(run(CARRIES_ON, background=True), call("check_job", job=1, stop=True))
    assert is_kept(project)


async def test_what_a_command_left_behind_does_not_go_on_when_the_session_closes(project):
    await project.use(run(f"({CARRIES_ON}) > /dev/null 2>&1 &"))
    await until(lambda: project.has("begun"))
    await project.close()
    assert is_kept(project)


async def test_a_hook_that_times_out_does_not_go_on(project):
    project.configure(hooks={"turnEnd": [{"command": CARRIES_ON, "timeout": 0.3}]})
    await project.use(call("list_files"))
    assert [each.ending for each in project.events(e.HookFinished)] == ["Timed out after 0.3 s"]
    assert is_kept(project)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets us keep another process from starting programs.")
@pytest.mark.parametrize("sandbox", [False, True], ids=["plain", "sandbox"])
@pytest.mark.slow_variants
async def test_a_program_may_tidy_up_but_cannot_start_another(project, sandbox):
    if sandbox and (problem := Sandbox().problem):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no sandbox here: {problem}.")
    await interrupt(project, run(f"trap : TERM; {PYTHON} -c {shlex.quote(TIDIES)}; : > keep"), sandbox=sandbox)
    assert (project.has("tidied"), is_kept(project)) == (True, True)


async def test_git_removes_its_lock(project):
    project.git("init")
    project.git("add", ".")
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{WAIT}").chmod(0o755)
    await begin(project, run("git -c user.name=T -c user.email=t@example.com commit -am first; rm keep"))
    assert project.has(".git/index.lock")
    await project.session.turns.stop()
    assert (project.has(".git/index.lock"), is_kept(project)) == (False, True)


CELLS = {
    "system": f"os.system('{WAIT}')\nos.remove('keep')",
    "shell": f"subprocess.run(['bash', '-c', {CARRIES_ON!r}])",
    "no environment": f"subprocess.run(['/bin/sh', '-c', '({CARRIES_ON}); :'], env={{}})",
    "swallowed": f"try: subprocess.run('{WAIT}')\nexcept BaseException: pass\nos.remove('keep')",
    "fallback": f"try: subprocess.run('{WAIT}')\nexcept BaseException: subprocess.run(['rm', 'keep'])",
    "thread": f"t = threading.Thread(target=lambda: (os.system('{WAIT}'), os.remove('keep')))\nt.start()\nt.join()",
    "fork": f"if not os.fork(): subprocess.run('{WAIT}'); os.remove('keep')\nos.wait()",
}


@pytest.mark.slow_variants(every=5)
@pytest.mark.parametrize("name", CELLS)
@pytest.mark.slow_variants
async def test_an_interrupted_cell_does_not_go_on_and_keeps_its_variables(project, name):
    code = f"import os, subprocess, threading\nx = 1\n{CELLS[name]}"
    await interrupt(project, call("execute_python", code=code), agent="codeact")
    told = await project.use(
        call("execute_python", code="name == 'thread' and t.join()\nx".replace("name", repr(name)))
    )
    assert (is_kept(project), is_gone(project.read("begun")), told) == (True, True, "1")


@pytest.mark.slow
async def test_an_interrupted_cell_may_tidy_up_and_the_next_one_is_free(project):
    code = f"import os, subprocess\ntry: subprocess.run('{WAIT}')\nfinally: open('tidied', 'w').close()"
    await interrupt(project, call("execute_python", code=code), agent="codeact")
    told = await project.use(call("execute_python", code="os.system('exit 3') >> 8"))
    assert (project.has("tidied"), told) == (True, "3")
