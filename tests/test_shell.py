"""Pipes and Tab completion."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


async def test_piped_text_is_attached_and_nothing_in_it_is_a_mention(project, model):
    project.write("private.txt", "not asked for")
    assert project.prompt("Review this", input="+see @private.txt\r\n").returncode == 0
    assert "+see @private.txt" in model.last.messages[-1]["content"] and "not asked for" not in model.last.text


async def test_binary_or_oversized_input_is_refused(project, model):
    assert project.prompt("Look", input="\0\1").returncode == 2
    assert project.prompt("Look", input="x" * 200, env={"WAKELINE_MAX_ATTACHMENT_BYTES": "100"}).returncode == 2
    assert model.requests == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("wakeline se", ["sessions", "serve"]),
        ("wakeline --appr", ["--approvals"]),
        ("wakeline --effort h", ["high"]),
        ("wakeline sessions pr", ["prune"]),
        ("wakeline sessions show my", ["mywork"]),
        ("wakeline mcp sync b", ["box"]),
    ],
)
async def test_tab_completes_in_bash(project, line, offers):
    project.configure(mcpServers={"box": {"command": "true"}})
    await project.slash("/rename mywork")
    script = 'eval "$(wakeline completion bash)"; COMP_LINE=$1 COMP_POINT=${#1}; _python_argcomplete wakeline'
    script += '; echo "${COMPREPLY[@]}"'
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script, "bash", line], cwd=project.root, env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == offers
