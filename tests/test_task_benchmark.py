"""The task benchmark measures something: each check fails until its task is done."""

import os
import shutil
import subprocess
import sys

import pytest

from support.script import call, together
from task_success import TASKS, passes


@pytest.mark.parametrize("task", sorted(TASKS.iterdir()), ids=lambda task: task.name)
@pytest.mark.slow
def test_a_check_fails_on_the_given_files_and_passes_on_the_solution(task, tmp_path):
    if '"node"' in (task / "check.py").read_text() and not shutil.which("node") and not os.environ.get("CI"):
        pytest.skip("its check needs node")
    work = shutil.copytree(task / "files", tmp_path / "work")
    assert not passes(task, work, (task / "prompt.txt").read_text())
    if (task / "answer.txt").exists():
        assert passes(task, work, answer := (task / "answer.txt").read_text())
        next(each for each in work.rglob("*") if each.is_file()).write_text("changed")
        assert not passes(task, work, answer)
    else:
        assert passes(task, shutil.copytree(task / "solved", work, dirs_exist_ok=True), "")


@pytest.mark.slow
def test_the_command_counts_passes_steps_and_tokens_and_keeps_off_the_web(project, model, web):
    edit = call("edit_file", file_path="pyproject.toml", pattern="1.4.2", replacement="1.5.0")
    model.will(together(edit, call("fetch_url", url=web.page("/a")), call("web_search", query="a")), "Done.")
    command = [sys.executable, TASKS.parent / "task_success.py", "--only=config-toml", "--only=fix-syntax"]
    printed = subprocess.run([*command, *project.model_arguments()], capture_output=True, text=True, check=True).stdout
    assert [line.split()[:4] for line in printed.splitlines()[1:]] == [
        ["config-toml", "1", "2", "200"],
        ["fix-syntax", "0", "1", "100"],
        ["all", "2", "1", "3"],
    ]
    assert not web.visits and all("blocked by your rule" in each for each in model.requests[1].results[1:])
