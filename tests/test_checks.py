"""A check's verdict is its own exit code, or there is none."""

import os
import subprocess
from dataclasses import replace

import pytest

from support.script import call, run
from wakeline.core import events as e
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Call, Receipt
from wakeline.tools.execution.sandbox import Sandbox

EDIT = call("write_file", file_path="a.py", content="x = 1\n")
FAILED = "A check failed after the last edit: ./test.sh 3"
PASSED = "A check passed after the last edit: ./test.sh 0"


@pytest.fixture
def project(project):
    project.write("test.sh", "#!/bin/sh\necho out; echo err >&2; exit $1").chmod(0o755)
    project.write("sub/keep", "")
    return project


def shown(records):
    """Give the last call's mark, and the last line of the receipt."""
    items = Chat(records).items
    calls = [item for item in items if isinstance(item, Call)]
    receipts = [item for item in items if isinstance(item, Receipt)]
    return calls[-1].stage, receipts[-1].text.rpartition("\n")[2]


async def after_an_edit(project, *replies):
    await project.use(EDIT, *replies)
    return shown(project.session.journal.records)


@pytest.mark.slow_variants(every=4)
@pytest.mark.parametrize(
    "line",
    [
        "./test.sh 3 2>&1 | tail -3",
        "./test.sh 3; echo done",
        "./test.sh 3 || true",
        "cd sub && cd .. && ./test.sh 3 |& tail -1",
        "(./test.sh 3) 2>&1 | tee log | tail -1",
        'out=$(./test.sh 3 2>&1); echo "$out" | tail -1',
        "if ./test.sh 3; then echo good; else echo bad; fi",
        "! ./test.sh 3",
        "./test.sh 0 | cat && ./test.sh 3 | cat  # both",
        "./test.sh 3 <<EOF | tail -1\ninput\nEOF",
        "sleep 9 & ./test.sh 3 > /dev/null; kill $!",
    ],
)
async def test_a_failure_is_seen_wherever_the_check_stands(project, line):
    assert await after_an_edit(project, run(line)) == ("failed", FAILED)
    assert project.model.last.results[-1].endswith("[Exit code 0. `./test.sh 3` itself exited with 3]")


async def test_a_pass_is_seen_though_the_line_fails(project):
    assert await after_an_edit(project, run("./test.sh 0 2>&1 | grep FAILED")) == ("failed", PASSED)


async def test_a_pass_gets_its_tick_and_no_remark(project):
    assert await after_an_edit(project, run("./test.sh 0 2>&1 | tail -1 || ./test.sh 3")) == ("ok", PASSED)
    assert project.model.last.results[-1] == "err\n[Exit code 0]"


@pytest.mark.parametrize(
    "line", ["true || ./test.sh 0", "./test.sh 3 & wait", "bash -c './test.sh 3 | cat'", "echo `./test.sh 3`"]
)
@pytest.mark.slow_variants
async def test_there_is_no_verdict_where_the_exit_code_is_not_known(project, line):
    stage, verdict = await after_an_edit(project, run(line))
    assert (stage, verdict.partition(": ")[0]) == ("no_verdict", "No verdict after the last edit")
    assert "is not known" in project.model.last.results[-1]


async def test_a_check_that_was_stopped_has_no_verdict(project):
    project.write("test.sh", "#!/bin/sh\nsleep 300")
    _, verdict = await after_an_edit(project, run("./test.sh | tail", timeout=0.1))
    assert verdict.startswith("No verdict")


@pytest.mark.parametrize(
    ("line", "counts"),
    [
        ("./test.sh 0 && echo 'x = 2' > a.py", False),
        ("./test.sh 0 | tail -1; rm a.py; touch b.py", False),
        ("mv a.py b.py; ./test.sh 0; mv b.py a.py", False),
        ("echo 'x = 2' > a.py && ./test.sh 0 | tee log; echo done", True),
        ("./test.sh 0; sh -c 'exit 0'", True),
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_a_check_says_nothing_of_a_later_edit_in_its_line(project, line, counts):
    _, verdict = await after_an_edit(project, run(line))
    assert (verdict == PASSED) == counts


async def test_a_pass_in_one_folder_does_not_cover_a_failure_in_another(project):
    project.write("sub/test.sh", "exit 1")
    _, verdict = await after_an_edit(project, run("sh test.sh 0", working_directory="sub"), run("sh test.sh 0"))
    assert verdict.startswith("A check failed")


@pytest.mark.slow_variants(every=4)
@pytest.mark.parametrize(
    "line",
    [
        "./test.sh 3 2>&1 | cat; echo ${PIPESTATUS[@]} $? $LINENO",
        "./test.sh 3 last; echo $? $_",
        "set -e; ./test.sh 3; echo never",
        "set -eo pipefail; trap 'echo bye >&2' EXIT; ./test.sh 3 2>&1 | cat; echo never",
        "set -x; ./test.sh 3 || ./test.sh 0",
        "./test.sh 3 > /dev/null |& wc -l",
        "f() { ./test.sh 3; }; export -f f; bash -c f",
        "exec 3> /dev/stdout 4>&1 5>&1; ./test.sh 3; true",
        "cat <<EOF\n\tEOF\n./test.sh 3\nEOF\n./test.sh 0",
        "echo ${unset:-a; ./test.sh 3 }; make=1; echo $(( 2 | make ))",
        "words=(./test.sh 3); echo ${words[@]}; case make in x) ;; make) echo matched;; esac",
        "./test.sh 3; fi",
        "./missing_test.sh 2>&1 | cat",
    ],
)
@pytest.mark.slow_variants(every=3)
async def test_the_line_does_what_it_would_have_done(project, line):
    told = await project.use(run(line))
    bash = subprocess.run(["bash", "-c", line], cwd=project.root, stdout=-1, stderr=subprocess.STDOUT, text=True)
    printed = told.rpartition("\n[Exit")[0].replace("/usr/bin/bash", "bash").replace("/bin/bash", "bash")
    assert (printed, project.events(e.CallFinished)[-1].exit_code) == (bash.stdout.strip("\n"), bash.returncode)


async def test_a_failure_is_seen_in_the_sandbox(project):
    if problem := Sandbox().problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no sandbox here: {problem}.")
    await project.open(approvals="auto", sandbox=True)
    assert await after_an_edit(project, run("./test.sh 3 | tail")) == ("failed", FAILED)


async def test_a_failure_is_seen_in_a_job(project):
    job = run("./test.sh 3 | tail", background=True)
    assert await after_an_edit(project, job, call("check_job", job=1, wait=9)) == ("failed", FAILED)
    assert "`./test.sh 3` itself exited with 3" in project.model.last.results[-1]


@pytest.mark.parametrize(
    ("line", "stage", "verdict"),
    [
        ("./test.sh 3", "failed", "A check failed"),
        ("cd . && ./test.sh 0", "ok", "A check passed"),
        ("cd nowhere && ./test.sh 0", "failed", "No verdict"),
        ("./test.sh 3 | tail", "no_verdict", "No verdict"),
    ],
)
@pytest.mark.slow_variants
async def test_a_record_with_only_the_lines_exit_code_is_not_taken_for_more(project, line, stage, verdict):
    await project.use(EDIT, run(line))
    records = [
        replace(record, event=replace(record.event, checks=())) if isinstance(record.event, e.CallFinished) else record
        for record in project.session.journal.records
    ]
    assert shown(records)[0] == stage
    assert shown(records)[1].startswith(verdict)


async def test_a_change_that_may_be_anothers_is_marked_and_not_counted(project):
    await project.use(EDIT, run("echo 1 > theirs"))
    records = []
    for record in project.session.journal.records:
        if isinstance(record.event, e.FilesChanged):
            changes = tuple(replace(delta, doubtful=delta.path == "theirs") for delta in record.event.changes)
            record = replace(record, event=replace(record.event, changes=changes))
        records.append(record)
    totals, *lines = Chat(records).items[-1].text.split("\n")
    assert totals.startswith("1 file changed +1 -0 ·")
    assert lines[:2] == ["A a.py  +1 -0", "A theirs  (may not be this turn's)"]
