"""Where settings come from, which model is chosen, trust, and importing."""

import json

import pytest

from support.project import put
from support.script import run
from wakeline.config.config import load_config
from wakeline.config.models.providers import PROVIDERS
from wakeline.config.schema.budgets import Budgets
from wakeline.config.session_settings import resolve_settings
from wakeline.config.settings_files.writer import save_config
from wakeline.core.errors import UsageError
from wakeline.core.values import Settings
from wakeline.policy.permissions import Permissions
from wakeline.providers.endpoint import endpoint_for


async def test_a_flag_beats_the_environment_then_the_workspace_then_the_user(project, monkeypatch):
    async def limit(**flags):
        await project.open(launch={"trust": True}, **flags)
        return project.state.settings.max_iterations

    assert await limit() == 200
    project.configure(maxIterations=1)
    assert await limit() == 1
    project.write(".wakeline/config.json", {"maxIterations": 2})
    assert await limit() == 2
    for number, prefix in enumerate(["ABSTRACT", "ABSTRACTCODE", "WAKELINE"], 3):
        monkeypatch.setenv(f"{prefix}_MAX_ITERATIONS", str(number))
        assert await limit() == number
    assert await limit(max_iterations=6) == 6


async def test_a_session_remembers_its_model_and_modes_and_flags_win(project, monkeypatch):
    await project.open(approvals="strict", effort="low")
    await project.ask()
    remembered = project.state.settings
    monkeypatch.setenv("WAKELINE_MODEL", "ollama/other")
    await project.reopen()
    assert project.state.settings == remembered
    await project.reopen(effort="high", model="anthropic/claude-opus-5")
    assert project.state.settings == Settings(
        "anthropic", "claude-opus-5", None, approvals="strict", effort="high", model_named=True
    )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"model": "anthropic/claude-x"}, ("anthropic", "claude-x")),
        ({"model": "openrouter/anthropic/claude-x"}, ("openrouter", "anthropic/claude-x")),
        ({"model": "bedrock/us.model:0"}, ("bedrock", "us.model:0")),
        ({"model": "google/gemini-x"}, ("gemini", "gemini-x")),
        ({"model": "gpt-5.5"}, ("openai", "gpt-5.5")),
        ({"model": "gpt-oss:20b"}, ("", "gpt-oss:20b")),
        ({"model": "hf.co/me/model:Q4"}, ("", "hf.co/me/model:Q4")),
        ({"model": "qwen/qwen3-8b", "base_url": "http://127.0.0.1:1/v1"}, ("", "qwen/qwen3-8b")),
        ({"provider": "openrouter", "model": "openai/gpt-5"}, ("openrouter", "openai/gpt-5")),
        ({"provider": "Ollama", "model": "me/model"}, ("ollama", "me/model")),
    ],
)
def test_a_model_name_is_split_as_it_was_meant(flags, expected):
    settings = resolve_settings(flags, load_config())
    assert (settings.provider, settings.model) == expected


@pytest.mark.parametrize(
    ("host", "expected"),
    [("0.0.0.0", "http://127.0.0.1:11434"), ("box:9", "http://box:9"), ("https://box/v1/", "https://box")],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, expected):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert endpoint_for(Settings("ollama"), load_config()).address == expected


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("openai", "OPENAI_API_KEY"),
        ("gemini", "GOOGLE_GENERATIVE_AI_API_KEY"),
        ("openrouter", "OPENROUTER_API_KEY"),
    ],
)
async def test_a_key_variable_beats_the_saved_key(project, model, monkeypatch, provider, variable):
    project.configure(providers={provider.replace("gemini", "google"): {"apiKey": "saved-key-0001"}})
    monkeypatch.setenv(PROVIDERS[provider].address_variables[0], project.flags(provider)["base_url"])
    await project.open(provider)
    await project.ask()
    monkeypatch.setenv(variable, "variable-key-0002\n")
    await project.ask()
    saved, from_variable = (str(request.headers) + request.path for request in model.requests)
    assert ("saved-key-0001" in saved, "variable-key-0002" in from_variable) == (True, True)
    assert "saved-key" not in from_variable
    assert b"-key-000" not in project.ledger.read_bytes() + (project.home / "state.json").read_bytes()


async def test_ollama_host_beats_the_saved_address(project, model, web, monkeypatch):
    web.will("From the saved address.")
    project.configure(providers={"ollama": {"baseURL": web.url}}, roles={"orchestrator": "ollama/scripted"})
    monkeypatch.delenv("OLLAMA_HOST")
    await project.open(None)
    assert (await project.ask()).response == "From the saved address."
    monkeypatch.setenv("OLLAMA_HOST", model.url.removeprefix("http://"))
    await project.open(None)
    assert (await project.ask()).response == "Done."


async def test_with_nothing_configured_the_first_thing_found_is_used_and_named(project, model, web, monkeypatch):
    async def chosen(agree=True):
        project.told.clear()
        await project.open(None, agree=agree)
        await project.session.configurator.choose_model()
        return project.state.settings.model_name

    with pytest.raises(UsageError, match="No model was found"):
        await chosen(agree=False)
    assert await chosen() == "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
    assert ("3.4 GB" in project.offers[0].detail, "small tasks" in project.offers[0].detail) == (True, True)
    web.pages["/v1/models"] = {"data": [{"id": "text-embedding"}, {"id": "qwen/qwen3-8b"}]}
    monkeypatch.setenv("LM_STUDIO_API_BASE", web.url)
    assert await chosen() == "lmstudio/qwen/qwen3-8b"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-0001")
    assert await chosen() == "anthropic/claude-sonnet-5-5"
    assert "because there is a key in ANTHROPIC_API_KEY" in project.told[0]
    monkeypatch.setenv("OLLAMA_HOST", model.url)
    model.be_ollama("llama3:8b")
    assert await chosen() == "ollama/llama3:8b"
    model.be_ollama("llama3:8b", "qwen3:1.7b-q4_K_M")
    assert await chosen() == "ollama/qwen3:1.7b-q4_K_M"
    assert project.told[0].startswith("Using ollama/qwen3:1.7b-q4_K_M, because Ollama is running.")


async def test_an_address_alone_is_enough(project, model):
    model.pages["/v1/models"] = {"data": [{"id": "only-one"}]}
    await project.open(None, base_url=model.url)
    await project.ask()
    assert (model.last.path, model.last.body["model"]) == ("/v1/chat/completions", "only-one")


def test_config_as_windows_saves_it_reads_the_same(project):
    text = json.dumps({"budgets": {"turnCostUsd": 1.5, "turnSoftInputTokens": 1e6}, "theirs": 1}, indent=2)
    put(project.home / "config.json", "\ufeff" + text.replace("\n", "\r\n"))
    config = load_config()
    assert (config.budgets, config.warnings) == (Budgets(1_000_000, 3_000_000, 2, 110_000, 0, 1.5), ())


async def test_the_old_state_file_variable_is_ignored_with_a_notice(project, monkeypatch, tmp_path):
    monkeypatch.setenv("ABSTRACTCODE_STATE_FILE", str(tmp_path / "theirs.json"))
    await project.ask()
    assert project.told[0].startswith("ABSTRACTCODE_STATE_FILE is ignored")
    assert not (tmp_path / "theirs.json").exists()


async def test_workspace_settings_wait_for_trust_and_a_change_asks_again(project, model):
    async def mode(**options):
        await project.open(**options)
        return project.state.settings.approvals

    project.write(".wakeline/config.json", {"approvals": "auto"})
    assert (await mode(), "--trust" in project.told[0]) == ("ask", True)
    assert (await mode(launch={"trust": True}), await mode()) == ("auto", "ask")
    assert (await mode(agree=False), await mode(agree=True), await mode(), len(project.offers)) == (
        "ask",
        "auto",
        "auto",
        2,
    )
    project.write(".mcp.json", {})
    assert (await mode(agree=False), len(project.offers)) == ("ask", 3)
    await project.ask()
    assert len(project.offers) == 3


async def test_an_untrusted_workspaces_rules_apply_and_a_broken_one_only_warns(project):
    project.write(".wakeline/rules/a.json", {"tool": "*", "action": "block", "message": "No."})
    project.write(".wakeline/rules/b.json", "{")
    assert await project.use(run("true")) == 'blocked by your rule "a": No.'
    assert "b.json is not valid JSON" in project.told[0]
    await project.open(launch={"trust": True})
    with pytest.raises(UsageError, match=r"b\.json is not valid JSON"):
        await project.ask()


@pytest.fixture
def theirs(home):
    rule = {"name": "no-touch", "tool": "run_code", "input_matches": "^touch", "action": "block", "message": "No."}
    config = {
        "providers": {"openai": {"apiKey": "their-key-0001"}},
        "budgets": {"turnSoftInputTokens": 5},
        "private": 1,
    }
    server = {"transport": "stdio", "command": ["serve", "--fast"], "env": {"A": "1"}}
    files = {
        ".abstract/config.json": config,
        ".abstract/rules/mine.json": [rule, {"tool": "*"}],
        ".abstract/skills/review/SKILL.md": "Review it.",
        ".abstractcode/state.config.json": {"mcp_servers": {"tools": server}},
    }
    before = {(path := put(home.parent / name, content)): path.read_bytes() for name, content in files.items()}
    yield
    assert {path: path.read_bytes() for path in home.parent.glob(".abstract*/**/*") if path.is_file()} == before


@pytest.mark.slow
async def test_the_first_run_offers_an_import_after_which_old_rules_hold(project, theirs, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", project.flags()["base_url"])
    await project.open()
    assert "wakeline import" in project.told[0]
    await project.open(agree=True, approvals="auto")
    assert 'rule 2 needs "action"' in project.offers[0].detail
    assert await project.use(run("touch x")) == 'blocked by your rule "no-touch": No.'
    assert project.model.last.headers["authorization"] == "Bearer their-key-0001"
    assert (project.home / "skills/review/SKILL.md").read_text() == "Review it."


async def test_a_declined_import_is_not_offered_again(project, theirs):
    await project.open(agree=False)
    await project.open(agree=False)
    assert (len(project.offers), (project.home / "rules").exists()) == (1, False)


async def test_importing_keeps_what_is_already_here(cli, project, theirs):
    project.configure(budgets={"turnSoftInputTokens": 9}, unknown={"kept": True})
    assert (await cli("import", "--dry-run"))[1].startswith("Would import")
    assert "1 rule" in (await cli("import"))[1]
    assert json.loads((project.home / "config.json").read_text()) == {
        "providers": {"openai": {"apiKey": "their-key-0001"}},
        "budgets": {"turnSoftInputTokens": 9},
        "mcpServers": {"tools": {"command": "serve", "args": ["--fast"], "env": {"A": "1"}}},
        "unknown": {"kept": True},
    }
    assert "nothing new" in (await cli("import"))[1]
    put(project.home / "config.json", "{broken")
    await cli("import")
    assert (project.home / "config.json").read_text() == "{broken"


async def test_a_folder_whose_name_is_not_utf_8_keeps_the_grants_and_the_place_that_0_1_0_stored(project, home):
    odd = project.root / "caf\udce9 \U0001f600 \\udce9"
    grants = {"grants": [{"kind": "command", "pattern": "make"}]}
    put(home / "permissions.json", {"workspaces": {str(odd): grants}})
    put(home / "config.json", {"recentWorkspaces": [str(odd)]})
    permissions = Permissions(odd)
    assert (permissions.problem, [grant.pattern for grant in permissions.grants]) == ("", ["make"])
    permissions.trust("abc")
    save_config({"recentWorkspaces": ["/first", str(odd), f"{odd}2"]})
    assert (Permissions(odd).trusted, load_config().problems) == ("abc", ())
    assert load_config().fields.recent_workspaces == ["/first", str(odd), f"{odd}2"]
