"""All that users of AbstractCode and abstract rely on: each flag, command, variable, key and field."""

import json
import shlex

import pytest

from support.flows import Flow
from support.gateway import TOKEN, serving
from support.mcp_server import entry
from support.project import put, until
from support.screen import opened
from support.script import call, refuse, run
from wakeline.cli.arguments import main_parser
from wakeline.cli.launch_options import launch_of
from wakeline.config import environment
from wakeline.config.config import load_config
from wakeline.config.schema.budgets import Budgets
from wakeline.config.session_settings import resolve_settings
from wakeline.config.themes import chosen_theme, theme_files
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.values import Settings
from wakeline.host.slash.registry import parse
from wakeline.providers.endpoint import endpoint_for
from wakeline.tools.registry import TOOLS

SPELLINGS = pytest.mark.parametrize("prefix", ["WAKELINE_", "ABSTRACTCODE_"])


def settings_from(line):
    return resolve_settings(launch_of(main_parser().parse_intermixed_args(shlex.split(line))).flags, load_config())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--provider ollama --model qwen3:1.7b-q4_K_M", {"model_name": "ollama/qwen3:1.7b-q4_K_M"}),
        ("--provider openai --base-url http://127.0.0.1:1234/v1", {"base_url": "http://127.0.0.1:1234/v1"}),
        *((f"--provider {name}", {"provider": name}) for name in ("anthropic", "lmstudio")),
        *((f"--agent {name}", {"agent": name}) for name in ("react", "codeact", "memact", "some-flow")),
        *((flag, {"approvals": "auto"}) for flag in ("--auto-approve", "--auto-accept")),
        ("--plan --review --review-max-rounds 5", {"plan": True, "review": True, "review_max_rounds": 5}),
        ("--review --no-review", {"review": False}),
        ("--max-iterations 9 --max-tokens 2048", {"max_iterations": 9, "max_tokens": 2048}),
        ("--max-tokens -1 --prompt-cache off --no-color", {"max_tokens": -1, "prompt_cache": "off"}),
    ],
)
def test_flags(line, expected):
    assert {name: getattr(settings_from(line), name) for name in expected} == expected


def test_one_task_with_an_attachment_and_another_state_file_or_none(project, model, tmp_path):
    project.write("note.txt", "plums")
    done = project.prompt("Read @note.txt", "--state-file", str(tmp_path / "other.json"))
    assert (done.returncode, done.stdout, "plums" in model.last.text) == (0, "Done.\n", True)
    assert (tmp_path / "other.d" / "sessions").is_dir()
    assert project.command("--no-state", "--prompt", "/status").returncode == 0
    assert not project.home.exists()


async def test_flow_subcommands(project, cli):
    flow = Flow("greet", "name")
    flow.start >> flow.end(response=flow.start.o("name"))
    assert (await cli("flow", "run", flow.save(project, "flows/"), "name=Ada"))[:2] == (0, "Ada\n")
    assert (await cli("flow", "run", "greet", "--name", "Bo"))[:2] == (0, "Bo\n")
    older = (await cli("flow", "runs"))[1].splitlines()[1].split()[0]
    assert (await cli("flow", "attach", older))[0] == 0
    assert (await cli("flow", "runs"))[1].splitlines()[1].endswith("(current)")


@SPELLINGS
@pytest.mark.slow_variants
async def test_gateway_and_workflow_subcommands_by_their_variables(project, cli, monkeypatch, prefix):
    flow = Flow("greet")
    flow.start >> flow.end(response="Hello")
    bundle = (await cli("flow", "pack", flow.save(project)))[1].strip()
    monkeypatch.setenv("ABSTRACTGATEWAY_AUTH_TOKEN", TOKEN)
    async with serving(project) as api:
        monkeypatch.delenv("ABSTRACTGATEWAY_AUTH_TOKEN")
        monkeypatch.setenv(f"{prefix}GATEWAY_URL", api.url)
        assert (await cli("workflow", "list"))[0] != 0
        monkeypatch.setenv(f"{prefix}GATEWAY_TOKEN", TOKEN)
        for words in (
            ["install", bundle],
            ["list"],
            ["info", "greet"],
            ["deprecate", "greet"],
            ["undeprecate", "greet"],
        ):
            code, out, _ = await cli("workflow", *words, "--json")
            assert (code, "greet" in str(json.loads(out))) == (0, True)
        code, out, _ = await cli("gateway", "run", "greet:greet", "--poll-s", "0.02")
        assert (code, out.startswith("run_id="), out.endswith("Hello\n")) == (0, True, True)
        assert (await cli("workflow", "remove", "greet"))[1] == "Removed 1 version of greet.\n"


@pytest.mark.slow
async def test_slash_commands(project, model):
    server = entry("read_file")
    model.will("Plums.", refuse(400), "Pears.")
    for text, words in (
        ("/task Name a fruit", ""),
        ("/task Another", ""),
        ("/status", "failed"),
        ("/resume", ""),
        ("/history 1", "Pears."),
        ("/tools", "edit_file"),
        ("/plan on", "Plan mode: on"),
        ("/plan off", "Plan mode: off"),
        ("/review on 2", "on, with up to 2 rounds"),
        ("/review off", "Review mode: off"),
        ("/memory", "System prompt"),
        ("/logs runtime", '"type":"message_sent"'),
        ("/logs provider", '"content":"Name a fruit"'),
        ("/snapshot save before", "Saved"),
        *((f"/compact {brevity} --preserve 0", "") for brevity in ("light", "standard", "heavy")),
        ("/clear", "afresh"),
        ("/snapshot list", "before"),
        ("/snapshot load before", "Loaded"),
        ("/history", "Plums."),
        (f"/mcp add box stdio -- {shlex.join([server['command'], *server['args']])}", "box: ready"),
        ("/executor use box", "run on box"),
        ("/executor off", "run here"),
        ("/help", "/quit"),
    ):
        if text.startswith("/compact"):
            await project.ask()
        assert words in await project.slash(text), text
        await project.settled()
    assert len(project.events(e.ConversationCompacted)) == 3


def test_the_other_names_of_commands_lead_somewhere():
    names = (
        "h ? exit q pause cancel conclude copy tool toolset auto-accept auto_accept agent system max-tokens "
        "max-messages max_messages cache spans expand recall memorize target whitelist blacklist files files-keep "
        "files_keep flow theme gpu mouse"
    )
    assert [name for name in names.split() if not parse(f"/{name}")[0]] == []


@pytest.mark.parametrize("last", [["ctrl+d"], ["ctrl+c", "ctrl+c"]])
@pytest.mark.slow
async def test_keys(project, model, last):
    model.will("\n\n".join(f"Line {number}." for number in range(100)))
    async with opened(project) as screen:
        chat = screen.app._transcript
        await screen.send("Count")
        await screen.shows("Line 99.")
        await screen.settle()
        end = chat.max_scroll_y
        for key, moves in {"pageup": -1, "pagedown": 1, "ctrl+up": -1, "ctrl+down": 1}.items():
            before = chat.scroll_y
            await screen.keys(key)
            assert (chat.scroll_y - before) * moves > 0, key
        await screen.keys("home")
        await screen.shows("Line 0.")
        await screen.wheel("Line 0.", 3)
        assert 0 < chat.scroll_y < end
        await screen.keys("end", "ctrl+l")
        await screen.hides("Line 99.")
        await screen.keys("up")
        assert screen.draft == "Count"
        await screen.click("Count", shift=2)
        assert screen.app.composer.prompt.cursor_location == (0, 2)
        await screen.keys("down")
        assert screen.draft == ""
        await screen.press(*last)
        await until(lambda: screen.app._exit)


@SPELLINGS
def test_variables_for_flags_and_themes(monkeypatch, prefix):
    given = {"agent": "memact", "base_url": "http://127.0.0.1:9/v1", "max_iterations": 7, "max_tokens": 4096}
    for name, value in (given | {"theme": "paper", "theme_primary": "123456"}).items():
        monkeypatch.setenv(prefix + name.upper(), str(value))
    assert settings_from("") == Settings(**given)
    theme, warnings = chosen_theme(load_config())
    assert (theme.name, theme.primary, warnings) == ("paper", "#123456", [])
    presets = "tokyo tokyo-night midnight dracula nord gruvbox-dark aurora ember ocean coral paper"
    assert set(presets.split()) <= theme_files().keys()


@SPELLINGS
async def test_variables_for_mounts_attachments_and_the_meter(project, monkeypatch, tmp_path, prefix):
    put(tmp_path / "elsewhere" / "far.txt", "far away")
    monkeypatch.setenv(f"{prefix}WORKSPACE_MOUNTS", f"lib={tmp_path / 'elsewhere'}")
    monkeypatch.setenv(f"{prefix}MAX_ATTACHMENT_BYTES", "5")
    monkeypatch.setenv(f"{prefix}GPU_MONITOR", "1")
    monkeypatch.setenv("WAKELINE_STATE_FILE", str(tmp_path / "moved.json"))
    assert "far away" in await project.use(call("read_file", file_path="lib/far.txt"))
    with pytest.raises(UsageError, match="limit of 5 bytes"):
        await project.ask("See @lib/far.txt")
    assert project.host.gpu.on and (tmp_path / "moved.json").is_file()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("list_files", "directory_path pattern recursive include_hidden head_limit"),
        ("search_files", "pattern path file_pattern head_limit max_hits multiline include_hidden output_mode"),
        ("search_files", "context_lines case_sensitive ignore_dirs"),
        ("read_file", "file_path should_read_entire_file start_line end_line"),
        ("write_file", "file_path content mode create_dirs"),
        ("edit_file", "file_path pattern replacement use_regex max_replacements start_line end_line preview_only"),
        ("edit_file", "encoding flexible_whitespace"),
        ("execute_command", "command working_directory timeout capture_output require_confirmation allow_dangerous"),
        ("web_search", "query num_results safe_search region time_range"),
        ("fetch_url", "url method headers data timeout include_binary_preview keep_links user_agent"),
        ("execute_python", "code timeout_s"),
        ("ask_user", "question choices"),
    ],
)
def test_tools_take_the_same_arguments(tool, arguments):
    assert set(arguments.split()) <= set(TOOLS[tool].accepted_arguments)


async def test_a_flow_as_the_agent_gets_the_usual_variables(project):
    flow = Flow("agent", "provider", "model", "prompt", "tools", agent=True)
    seen = {name: flow.var(name) for name in ("prompt", "provider", "model", "tools")}
    seen |= {"messages": flow.var("context.messages"), "most": flow.var("_limits.max_iterations")}
    flow.start >> flow.end(response="Seen.", success=True, meta={}, **seen)
    await project.open(agent=flow.save(project), max_iterations=9)
    await project.slash("/tools only read_file")
    await project.ask("One")
    output = (await project.ask("Two")).flow.finished.output
    assert [output[name] for name in ("prompt", "provider", "model", "tools")] == [
        "Two",
        "openai",
        "scripted",
        ["read_file"],
    ]
    assert ([each["content"] for each in output["messages"]][:2], output["most"]) == (["One", "Seen."], 9)


def test_abstracts_config_and_keys(project, monkeypatch):
    assert load_config().budgets == Budgets(1_500_000, 3_000_000, 2, 110_000, 0)
    names = "turnSoftInputTokens turnHardInputTokens maxAutoContinues compactAtInputTokens nativeTaskBudgetTokens"
    keys = {"anthropic": "ANTHROPIC", "openai": "OPENAI", "google": "GOOGLE_GENERATIVE_AI", "openrouter": "OPENROUTER"}
    project.configure(
        providers={name: {"apiKey": "saved"} for name in keys} | {"ollama": {"baseURL": "http://127.0.0.1:7"}},
        roles={"orchestrator": "anthropic/claude-sonnet-5-5", "embeddings": "openai/text-embedding-3-small"},
        port=4500,
        recentWorkspaces=["/srv/app"],
        budgets={name: number for number, name in enumerate(names.split())},
    )
    config = load_config()
    assert (config.warnings, config.budgets) == ((), Budgets(0, 1, 2, 3, 4))
    assert settings_from("").model_name == "anthropic/claude-sonnet-5-5"
    for name, variable in keys.items():
        assert endpoint_for(settings_from(f"--provider {name}"), config).key == "saved"
        monkeypatch.setenv(f"{variable}_API_KEY", "given")
        assert endpoint_for(settings_from(f"--provider {name}"), config).key == "given"
    assert endpoint_for(Settings("ollama"), config).address != "http://127.0.0.1:7"
    monkeypatch.delenv("OLLAMA_HOST")
    assert endpoint_for(Settings("ollama"), config).address == "http://127.0.0.1:7"


@pytest.mark.parametrize("prefix", ["WAKELINE_", "ABSTRACT_"])
async def test_abstracts_variables_and_rules(project, model, monkeypatch, tmp_path, prefix):
    put(
        tmp_path / "r" / "mine.json",
        [{"tool": "execute_*", "input_matches": "TOUCH", "action": "block", "message": "No."}],
    )
    put(tmp_path / "s" / "pruning.md", "---\ndescription: For plum trees\n---\nCut.")
    for name, value in {"RULES_DIR": tmp_path / "r", "SKILLS_DIR": tmp_path / "s", "NO_PLAN": "x"}.items():
        monkeypatch.setenv(prefix + name, str(value))
    assert await project.use(run("touch x")) == 'blocked by your rule "mine": No.'
    assert ("For plum trees" in model.last.text, "update_plan" in model.last.text) == (True, False)
    monkeypatch.setenv(f"{prefix}CHATGPT_STORE", str(tmp_path / "auth.json"))
    assert (environment.chatgpt_store() == tmp_path / "auth.json") == (prefix == "WAKELINE_")
