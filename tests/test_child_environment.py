"""Which variables reach commands, hooks, the sandbox and MCP servers. All values are made up."""

import json
import sys

import pytest

from support.project import until
from support.script import run
from wakeline.core.secrets import MARKER

SECRETS = ("PGPASSWORD", "MYSQL_PWD", "GITHUB_PAT", "STRIPE_KEY", "DB_PASS", "SECRET_KEY_BASE", "API_KEY_MAPS")
KEYS = ("DEEPSEEK_API_KEY", "GROQ_API_KEY", "REPLICATE_API_TOKEN", "WAKELINE_EXECUTOR_TOKEN", "CORP_LOGIN")
USUAL = ("VIRTUAL_ENV", "LC_TIME", "JAVA_HOME", "CARGO_HOME", "GOPATH", "NVM_DIR", "NODE_EXTRA_CA_CERTS")
HARMLESS = ("CACHE_KEY", "TOKEN_URL", "PASSWORD_MIN_LENGTH", "MAX_TOKENS", "SSH_AUTH_SOCK", "GIT_ASKPASS")


@pytest.fixture(autouse=True)
def variables(project, monkeypatch):
    for name in (*SECRETS, *KEYS, *USUAL, *HARMLESS, "CARGO_REGISTRY_TOKEN"):
        monkeypatch.setenv(name, f"made-up-4711-{name}.")


async def test_commands_and_hooks_get_no_keys_and_the_model_sees_no_secret(project):
    corp = {"type": "openai", "baseURL": project.model.url, "headers": {"X-Api-Key": "${CORP_LOGIN}"}}
    project.configure(providers={"corp": corp}, hooks={"beforeTool": [{"command": "env > hook"}]})
    told = await project.use(run("env | tee command | grep -a 4711 | cut -d= -f2"))
    for file in ("command", "hook"):
        assert [name for name in (*SECRETS, *KEYS) if f"\n{name}=" in f"\n{project.read(file)}"] == list(SECRETS)
    shown = {line.removeprefix("made-up-4711-")[:-1] for line in MARKER.sub("", told).split() if "4711" in line}
    assert shown == {*USUAL, *HARMLESS}


async def test_a_server_gets_the_usual_variables_and_those_of_its_entry(project, monkeypatch):
    monkeypatch.setenv("https_proxy", project.model.url)
    code = "import json, os; json.dump(dict(os.environ), open('part', 'w')); os.rename('part', 'seen')"
    server = {"command": sys.executable, "args": ["-S", "-c", code], "env": {"GIVEN": "${DB_PASS}"}}
    project.configure(mcpServers={"s": server})
    await project.open()
    project.session.preparation.start_servers()
    await until(lambda: project.has("seen"))
    seen = json.loads(project.read("seen"))
    assert {name for name, value in seen.items() if "made-up-4711" in value} == {*USUAL, "GIVEN"}
    assert {"PATH", "HOME", "https_proxy"} <= seen.keys()
