"""What `/blacklist` keeps from commands, where git has a copy of it."""

import os

import pytest

from support.script import run
from wakeline.core.errors import UsageError
from wakeline.tools.execution.sandbox import Sandbox


@pytest.fixture
def tracked(project):
    for name in ("private/pay.csv", "a.txt"):
        project.write(name, "first\n")
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "first")
    project.write("private/pay.csv", "salary\n")
    project.write("untracked.txt", "")
    return project


async def status_of(project, command):
    project.model.will(run(command), "Done.")
    return (await project.ask()).status


@pytest.mark.parametrize("sandbox", [False, True])
async def test_git_asks_before_it_prints_files_while_one_that_it_tracks_is_blocked(tracked, sandbox):
    await tracked.open(sandbox=sandbox)
    await tracked.slash("/blacklist untracked.txt")
    assert await status_of(tracked, "git diff --stat") == "completed"
    await tracked.slash("/blacklist private")
    for command in ("git diff", "git log -p", "git show HEAD", "git -C . grep first HEAD"):
        assert await status_of(tracked, command) == "waiting", command
    for command in ("git status", "git log --oneline", "git diff --stat", "git diff -- a.txt"):
        assert await status_of(tracked, command) == "completed", command
    assert "salary" not in tracked.model.last.text


async def test_a_commit_in_the_sandbox_does_not_take_a_blocked_folder_for_deleted(tracked):
    if problem := Sandbox().problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no sandbox here: {problem}.")
    await tracked.open(sandbox=True)
    await tracked.slash("/blacklist private")
    await tracked.use(run("echo more >> a.txt; git add -A; git -c user.name=a -c user.email=a@a.test commit -am wip"))
    assert tracked.git("show", "--format=", "--name-only").split() == [b"a.txt", b"untracked.txt"]


async def test_a_pattern_is_refused_and_a_path_that_is_not_there_is_pointed_out(project):
    with pytest.raises(UsageError, match="rule"):
        await project.slash("/blacklist *.log")
    assert "nothing is there" in await project.slash("/blacklist privte")
