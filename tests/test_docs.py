"""The manual's reference tables keep up with the code."""

import json
import re
import shlex
from dataclasses import astuple
from pathlib import Path

import jsonschema
import pytest

from reference import PAGES, SCHEMA_FILE, renewed
from wakeline.cli.arguments import main_parser
from wakeline.cli.subcommands import SUBCOMMANDS, subcommand_parser
from wakeline.config.config import load_config
from wakeline.config.models.providers import PROVIDERS
from wakeline.config.schema.budgets import BUDGET_FIELDS, Budgets
from wakeline.config.schema.fields import ConfigFields
from wakeline.config.schema.json_schema import config_schema_text
from wakeline.config.session_settings import SETTINGS
from wakeline.config.themes import theme_files
from wakeline.gateway.app import make_app
from wakeline.workflows.nodes import NODES, UNSUPPORTED

TOP = Path(__file__).parents[1]


def missing(page, names):
    text = (TOP / "docs" / page).read_text()
    return [name for name in names if name not in text]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_that_the_code_gives(page):
    assert page.read_text() == renewed(page.read_text()), "Run python docs/reference.py"


def test_the_published_schema_is_the_one_that_the_models_give():
    is_current = SCHEMA_FILE.read_text() == config_schema_text()
    assert is_current, "Run python docs/reference.py"


def test_everything_else_with_a_name_is_in_the_manual():
    source = "".join(path.read_text() for path in (TOP / "app").rglob("*.py"))
    variables = {*re.findall(r'(?:variable|spelling)\("(\w+)"', source), *map(str.upper, SETTINGS)}
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in variables if f"WAKELINE_{name}" not in manual] == []
    assert missing("app.md", [f"`{name}`" for name in theme_files()]) == []
    assert missing("configuration.md", [f"`{name}" for name in ConfigFields.names()]) == []
    defaults = zip(BUDGET_FIELDS, astuple(Budgets()), strict=True)
    assert missing("budgets.md", [f"| `{name}` | {value:,.0f} |" for name, value in defaults]) == []
    assert missing("providers.md", [provider.default_model for provider in PROVIDERS.values()]) == []
    assert missing("../README.md", [f"(docs/{page.name})" for page in PAGES]) == []


@pytest.mark.parametrize("page", [*PAGES, TOP / "README.md"], ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_are_valid(page, project, monkeypatch):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings], anchor
    for line in re.findall(
        r"(?m)^(?:\$ |git diff \| )?wakeline (?!trusts )([^#<>\n]*)",
        "".join(re.findall(r"(?s)```(?:sh|console)\n(.*?)```", text)),
    ):
        words = shlex.split(line.partition(" -- ")[0].removesuffix(" &"))
        parser = subcommand_parser(words.pop(0)) if words and words[0] in SUBCOMMANDS else main_parser()
        assert not parser.parse_known_args(words)[1] or " run " in line, line
    monkeypatch.setenv("DOCS_TOKEN", "made-up")
    for example in map(json.loads, re.findall(r"(?s)```json\n(.*?)```", text)):
        if example.keys() & set(ConfigFields.names()):
            jsonschema.Draft202012Validator(json.loads(SCHEMA_FILE.read_text())).validate(example)
            project.configure(**example)
            config = load_config()
            assert example.keys() <= set(ConfigFields.names()) and not (config.warnings or config.broken_hooks)
            assert not any(server.problem for server in config.servers.values())


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"(?m)^python3 .*pytest$", (TOP / "README.md").read_text())
    assert command in (TOP / ".ci" / "run").read_text().splitlines()


def test_every_type_of_node_is_in_the_manual():
    assert missing("flow-format.md", [f"`{name}`" for name in (*NODES, *UNSUPPORTED)]) == []


async def test_the_manuals_flow_runs(project, cli):
    [flow] = re.findall(r"(?s)```json\n(\{\"id.*?)```", (TOP / "docs" / "flow-format.md").read_text())
    assert (await cli("flow", "run", str(project.write("hello.json", flow)), "name=Ada"))[:2] == (0, "Hello, Ada\n")
    assert "Inputs: name\n" in (await cli("flow", "check", str(project.root / "hello.json")))[1]


def test_every_route_is_in_the_manual():
    routes = ((min(each.methods), each.path_format.removeprefix("/api/gateway")) for each in make_app(None).routes[:-2])
    assert missing("gateway.md", [f"`{method} {path}`" for method, path in routes]) == []
