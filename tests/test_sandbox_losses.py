"""A sandboxed command goes unasked only if a rewind can take it back. These use the real bubblewrap."""

import os
import shlex
import sys

import pytest

from support.project import until
from support.script import call, run
from support.trees import contents
from test_side_commands import run_beside
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.ledger import scanner
from wakeline.tools.execution.sandbox import Sandbox

PYTHON = shlex.quote(sys.executable)
COMMIT = "git -c user.name=a -c user.email=a@example.com commit -q"


@pytest.fixture
async def boxed(project):
    if problem := Sandbox().problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no sandbox here: {problem}.")
    project.write(".gitignore", "data/\nbuild/\ngenerated/\n.env\n")
    for name in ("a", "data/rows", "build/old.o", ".env"):
        project.write(name, f"in {name}")
    project.git("init", "--template=")
    project.git("add", ".")
    project.git("commit", "-m", "packed")
    project.git("branch", "packed")
    project.git("gc", "-q")
    project.git("commit", "--allow-empty", "-m", "loose")
    project.git("tag", "v1")
    return await project.open(sandbox=True)


def history(project):
    project.git("fsck", "--strict")
    return project.git("log", "--all", "--decorate", "--format=%H %D"), project.git("status", "--porcelain")


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf .git",
        "find .git -type f -delete",
        "echo rubbish > .git/HEAD",
        f"{PYTHON} -c \"import shutil; shutil.rmtree('.git/refs')\"",
        f"{PYTHON} -c \"import os; os.system('git bra' + 'nch -D packed')\"",
        "chmod -R u+w .git/objects; for f in .git/objects/??/*; do echo > $f; done",
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_history_that_a_command_destroys_is_put_back(boxed, model, command):
    before = history(boxed)
    model.will(run(command), "Done.")
    if (await boxed.ask()).status == "waiting":
        await boxed.answer(Approve)
    assert (boxed.root / ".git/HEAD").exists() and "has been put back" in model.last.results[-1]
    assert history(boxed) == before


async def with_command_beside(project, model, *, agents, users):
    """Have the user's command begin and end while the agent's runs."""
    model.will(run(f"touch begun; until [ -e go ]; do sleep 0.01; done; {agents}"), "Done.")
    await project.slash("/approvals auto")
    await project.slash("Go")
    await until(lambda: project.has("begun"))
    await run_beside(project, users)
    project.write("go", "")
    await project.settled()


@pytest.mark.parametrize(
    ("users", "tags"),
    [("git branch -D packed", b"v1"), ("git tag | xargs git tag -d; git branch -qD packed", b"")],
)
@pytest.mark.slow_variants
async def test_a_ref_that_the_user_deletes_meanwhile_stays_deleted_and_the_agents_does_not(boxed, model, users, tags):
    boxed.git("branch", "pack")
    await with_command_beside(boxed, model, agents="rm .git/refs/heads/pack", users=users)
    assert (boxed.git("branch", "--list", "pack*").split(), boxed.git("tag").strip()) == ([b"pack"], tags)
    assert "deleted git's pack, which" in model.last.results[-1]


async def test_a_commit_that_the_user_makes_and_packs_meanwhile_is_kept(boxed, model):
    users = f"{COMMIT} --allow-empty -m mine && git pack-refs --all"
    await with_command_beside(boxed, model, agents="rm -f .git/objects/??/$(git rev-parse v1 | cut -c3-)", users=users)
    assert boxed.git("log", "--format=%s").split() == [b"mine", b"loose", b"packed"]


@pytest.mark.slow
async def test_refs_that_the_user_only_named_come_back_with_a_wrecked_history(boxed, model):
    before = history(boxed)[0]
    await with_command_beside(boxed, model, agents="rm -r .git/refs", users="git commit --dry-run; git tag; touch x")
    assert history(boxed)[0] == before


async def test_a_job_cannot_write_in_git(boxed):
    before = history(boxed)
    await boxed.use(run("sleep 0.1; find .git -type f -delete; echo over > over", background=True))
    await until(lambda: boxed.has("over"))
    (boxed.root / "over").unlink()
    assert (boxed.root / ".git/HEAD").exists() and history(boxed) == before


@pytest.mark.slow
async def test_history_is_put_back_after_a_kill_too(boxed, model):
    before = history(boxed)
    await boxed.close()
    model.will(run("rm -rf .git; touch begun; sleep 60"))
    process = boxed.spawn(*boxed.model_arguments(), "--sandbox", "-p", "Go")
    await until(lambda: boxed.has("begun"))
    process.kill()
    process.wait()
    (boxed.root / "begun").unlink()
    await boxed.reopen()
    assert (boxed.root / ".git/HEAD").exists() and history(boxed) == before


@pytest.mark.parametrize(
    "command",
    [
        "git clean -fdx",
        "git -C . clean -d -X -f",
        "rm -rf data",
        "cd data && rm r*",
        "rm -rf *",
        "rm .env",
        "bash -c 'rm -r build'",
        "ls | xargs rm -rf",
        "echo > data/rows",
        "git branch -D packed",
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_deleting_what_a_rewind_cannot_bring_back_asks_and_then_works(boxed, model, command):
    before = contents(boxed.root), boxed.git("branch")
    model.will(run(command), "Done.")
    assert (await boxed.ask()).status == "waiting"
    assert "a rewind cannot bring back" in boxed.state.pending.reason
    assert (contents(boxed.root), boxed.git("branch")) == before
    await boxed.answer(Approve)
    assert "Read-only" not in model.last.results[-1]
    assert (contents(boxed.root), boxed.git("branch")) != before


@pytest.mark.parametrize("agent", ["react", "codeact"])
@pytest.mark.slow_variants
async def test_a_program_that_deletes_ignored_files_without_saying_so_cannot(boxed, agent):
    code = "import shutil; shutil.rmtree('data')"
    boxed.write("tidy.py", code)
    await boxed.open(sandbox=True, agent=agent)
    told = await boxed.use(run(f"{PYTHON} tidy.py") if agent == "react" else call("execute_python", code=code))
    assert boxed.has("data/rows") and "Read-only" in told


@pytest.mark.slow
async def test_builds_commits_and_tidying_up_after_itself_ask_nothing(boxed):
    commands = [
        "echo 2 > build/old.o && mkdir generated && touch generated/x",
        "echo 2 > generated/x",
        "rm -r generated; rm a",
        "find . -name '*.pyc' -delete; t=$(mktemp); rm -f $t; echo unlink .",
        f"touch b && git add -A && {COMMIT} -m next -m 'a branch -d'",
        "git branch -m packed renamed; git switch -qc other",
    ]
    await boxed.use(*map(run, commands))
    assert [each.exit_code for each in boxed.events(e.CallFinished)] == [0] * len(commands)
    assert boxed.git("branch", "--format=%(refname:short) %(subject)").splitlines() == [
        b"main next",
        b"other next",
        b"renamed packed",
    ]
    assert boxed.events(e.NoticeShown) == []


async def test_in_a_workspace_too_large_to_record_commands_that_write_ask(boxed, model, monkeypatch):
    monkeypatch.setattr(scanner, "MOST_FILES", 2)
    model.will(run("ls"), run("touch b"), "Done.")
    assert (await boxed.ask()).status == "waiting"
    assert (boxed.state.pending.preview, "too large" in boxed.state.pending.reason) == ("touch b", True)


async def test_a_command_that_failed_on_something_read_only_asks_when_it_is_run_again(boxed, model):
    boxed.write("fetch.sh", "echo new > data/more")
    model.will(run("sh fetch.sh"), run("sh fetch.sh"), "Done.")
    assert (await boxed.ask()).status == "waiting"
    assert "run the same command again" in model.last.results[-1] and not boxed.has("data/more")
    await boxed.answer(Approve)
    assert (boxed.has("data/more"), boxed.events(e.CallStarted)[-1].sandboxed) == (True, True)


@pytest.mark.slow
async def test_in_auto_mode_only_history_is_protected(boxed):
    before = history(boxed)
    await boxed.slash("/approvals auto")
    await boxed.use(run("touch data/more; rm -rf .git"))
    assert (boxed.has("data/more"), history(boxed)) == (True, before)


@pytest.mark.slow
async def test_a_folder_that_the_agent_made_is_the_users_once_they_have_put_something_in_it(boxed, model):
    await boxed.use(run("mkdir generated; touch generated/x"))
    boxed.write("generated/mine", "")
    model.will(run("rm -r generated"), "Done.")
    assert (await boxed.ask()).status == "waiting"


async def test_a_database_in_an_ignored_folder_is_offered_but_a_place_outside_is_not_blamed_on_it(boxed):
    boxed.write("data/app.db", "")
    boxed.write("app.py", "import sqlite3; sqlite3.connect('data/app.db').execute('create table a(b)')")
    assert "run the same command again" in await boxed.use(run("python3 app.py"))
    assert "Read-only here" not in await boxed.use(run("mkdir ~/elsewhere"))
