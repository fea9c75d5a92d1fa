"""Whatever a tool's result tells the model to do can be done with the schemas that it was sent."""

import ast
import re
from pathlib import Path

import pytest

from support.script import call, run
from wakeline import tools
from wakeline.tools.registry import TOOLS

ARGUMENTS = {name for tool in TOOLS.values() for name in tool.accepted_arguments}
ALWAYS_OFFERED = {name for tool in TOOLS.values() for name in tool.parameters(brief=True)["properties"]}
# An argument whose name is also a plain word counts only where it is written as one.
NAMED = re.compile(
    r"(?<![<\w])(?:([a-z]+_[a-z_]+)|([a-z]+)=|(?:larger|set|[Gg]ive|an) (timeout|background|encoding))\b"
)
UNDOING = re.compile(r"Leave out \w+")

PROVOCATIONS = [
    call("search_files", pattern="hit"),
    call("search_files", pattern="hit", path="long.txt"),
    call("list_files", directory_path="many"),
    call("list_files", pattern="nothing"),
    call("list_files", directory_path="long.txt"),
    call("read_file", file_path="many"),
    call("read_file", file_path="unheard-of"),
    call("read_file", file_path="long.txt"),
    call("read_file", file_path="latin.txt"),
    call("read_file", file_path="latin.txt", start_line=9),
    call("read_file", file_path="binary"),
    call("edit_file", file_path="latin.txt", pattern="caf", replacement="é"),
    call("edit_file", file_path="long.txt", pattern="hit", replacement="x"),
    call("edit_file", file_path="long.txt", pattern="", replacement="x"),
    call("fetch_url", url="file:///a"),
    run("sleep 9", timeout=0.01),
]


def names_in(text):
    return {name for match in NAMED.findall(UNDOING.sub("", text)) for name in match if name}


@pytest.mark.slow
@pytest.mark.parametrize("window", [200_000, 8000], ids=["full", "brief"])
@pytest.mark.parametrize("narrowed", [False, True], ids=["all tools", "one tool"])
async def test_results_name_only_tools_and_arguments_that_were_offered(project, model, window, narrowed):
    for number in range(210):
        project.write(f"many/{number}.txt", "hit\n" * 25)
    project.write("long.txt", "x" * 3000 + "\nhit" * 3000)
    project.write("latin.txt", b"caf\xe9")
    project.write("binary", b"\1\0\2")
    wrong = []
    for attempt in PROVOCATIONS:
        [(tool, _)] = attempt.calls
        await project.open(approvals="auto", max_tokens=window)
        if narrowed:
            await project.slash(f"/tools only {tool}")
        told = await project.use(attempt)
        schemas = {each["function"]["name"]: each["function"]["parameters"] for each in model.last.body["tools"]}
        assert (len(schemas) == 1) == narrowed
        offered = {*schemas, *schemas[tool]["properties"]}
        wrong += [(name, told[-200:]) for name in names_in(told) & {*ARGUMENTS, *TOOLS} - offered]
    assert wrong == []


def messages_in(source):
    """Give the prose in a module, apart from docstrings and the descriptions in schemas."""
    tree = ast.parse(source)
    described = set()
    for node in ast.walk(tree):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_schema = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Field", "Tool")
        if is_docstring or is_schema:
            described.update(ast.walk(node))
    texts = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in described)
    return [node.value for node in texts if isinstance(node.value, str) and " " in node.value]


@pytest.mark.slow
def test_no_message_names_what_a_model_may_lack_except_as_advice_that_is_checked():
    """`ToolContext.advice` leaves out a wording whose <names> were not offered."""
    for_people_or_cells = {"node_code.py", "cells.py", "transform.py"}
    wrong = []
    for path in Path(tools.__file__).parent.rglob("*.py"):
        if path.name not in for_people_or_cells:
            may_be_lacking = {*ARGUMENTS, *TOOLS} - ALWAYS_OFFERED - {path.stem}
            wrong += [(path.name, text) for text in messages_in(path.read_text()) if names_in(text) & may_be_lacking]
    assert wrong == []


async def test_the_rest_of_a_files_matches_come_as_the_advice_says(project):
    project.write("a.txt", "hit\n" * 25)
    assert "give this file as path" in await project.use(call("search_files", pattern="hit"))
    assert (await project.use(call("search_files", pattern="hit", path="a.txt"))).endswith("25: hit")
