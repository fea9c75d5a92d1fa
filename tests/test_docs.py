"""The manual's reference tables keep up with the code."""

import re
from pathlib import Path

from wakeline.config.providers import PROVIDERS
from wakeline.config.schema import SCHEMA
from wakeline.config.themes import theme_files
from wakeline.core.codec import EVENT_TYPES
from wakeline.gateway.app import make_app
from wakeline.host.slash.registry import COMMANDS
from wakeline.tools.registry import TOOLS
from wakeline.tui.keys import KEYS
from wakeline.workflows.nodes import NODES, UNSUPPORTED

TOP = Path(__file__).parents[1]


def missing(page, names):
    text = (TOP / "docs" / page).read_text()
    return [name for name in names if name not in text]


def test_everything_with_a_name_is_in_the_manual():
    usages = (f"/{command.name} {command.usage}".strip().replace("|", "\\|") for command in COMMANDS)
    assert (
        missing("app.md", [f"`{usage}` | {command.help}" for usage, command in zip(usages, COMMANDS, strict=True)])
        == []
    )
    assert missing("app.md", [f"| {key.label} | {key.help} |" for key in KEYS if key.key]) == []
    assert missing("app.md", [f"`{name}`" for name in theme_files()]) == []
    assert missing("sessions.md", [f"`{name}`" for name in EVENT_TYPES]) == []
    assert missing("configuration.md", [f"`{name}" for name in SCHEMA]) == []
    assert missing("approvals.md", SCHEMA["budgets"]) == []
    assert missing("providers.md", [provider.default_model for provider in PROVIDERS.values()]) == []
    listed = (", ".join(f"`{each}`" for each in tool.parameters()["properties"]) for tool in TOOLS.values())
    assert (
        missing("tools.md", [f"| `{name}` | {arguments}" for name, arguments in zip(TOOLS, listed, strict=True)]) == []
    )


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"(?m)^python3 .*pytest$", (TOP / "README.md").read_text())
    assert command in (TOP / ".ci" / "run").read_text().splitlines()


def test_every_type_of_node_is_in_the_manual():
    assert missing("flow-format.md", [f"`{name}`" for name in (*NODES, *UNSUPPORTED)]) == []


async def test_the_manuals_flow_runs(project, cli):
    [flow] = re.findall(r"(?s)```json\n(\{\"id.*?)```", (TOP / "docs" / "flow-format.md").read_text())
    assert (await cli("flow", "run", str(project.write("hello.json", flow)), "name=Ada"))[:2] == (0, "Hello, Ada\n")


def test_every_route_is_in_the_manual():
    routes = ((min(each.methods), each.path_format.removeprefix("/api/gateway")) for each in make_app(None).routes[:-2])
    assert missing("gateway.md", [f"`{method} {path}`" for method, path in routes]) == []
