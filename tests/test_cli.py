"""The real command: outputs, exit codes, the terminal, and the subcommands."""

import json
import os
import re
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from support.project import WAKELINE, is_gone, put, until
from support.script import call, refuse, run, say
from support.terminal import PseudoTerminal
from wakeline.cli.subcommands import SUBCOMMANDS

WRITE = call("write_file", file_path="docs/é.txt", content="hi\n")


@pytest.mark.slow
def test_the_answer_is_alone_on_stdout_and_escapes_stay_text(project, model, cold):
    project.write("json.py", "raise SystemExit('shadowed')")
    project.write(".env", "OPENAI_API_KEY=from-dot-env-12345")
    model.will(call("list_files"), "It is \x1b]0;owned\x07 [/x] fine.")
    done = project.prompt("-", input="\ufeffWhat is\r\nhere?\n")
    assert (done.returncode, done.stdout, done.stderr) == (0, "It is ␛]0;owned␇ [/x] fine.\n", "• List .\n")
    assert model.last.messages[1]["content"] == "What is\nhere?"
    assert model.last.headers["authorization"] == "Bearer none"
    assert not project.has(".wakeline")
    assert {path.stat().st_mode & 0o077 for path in (project.home, project.ledger, project.home / "state.json")} == {0}


def test_with_no_terminal_it_waits_and_is_resumed_with_no_flags(project, model):
    model.will(WRITE, "Written.")
    waiting = project.prompt("Write it", "--output", "json")
    result = json.loads(waiting.stdout)
    assert (waiting.returncode, result["status"], project.has("docs")) == (3, "waiting", False)
    assert result["pending"] == [{"tool": "write_file", "arguments": {"file_path": "docs/é.txt", "content": "hi\n"}}]
    assert f"wakeline sessions resume {result['session_id']} --approve" in waiting.stderr
    done = project.command("sessions", "resume", "last", "--approve", "--output", "json")
    assert (done.returncode, project.read("docs/é.txt")) == (0, "hi\n")
    assert json.loads(done.stdout) == {
        "session_id": result["session_id"],
        "status": "completed",
        "response": "Written.",
        "model": "openai/scripted",
        "usage": {"input_tokens": 200, "output_tokens": 40, "cost_usd": 0, "cost_complete": False},
        "files_changed": ["docs/é.txt"],
        "pending": [],
        "error": None,
    }


def test_events_are_the_ledgers_lines_and_a_limit_exits_4(project, model):
    model.will(run("touch allowed"))
    done = project.prompt("Go", "--output", "events", "--max-iterations", "1", "--allow", "touch*")
    assert (done.returncode, project.has("allowed")) == (4, True)
    assert done.stdout == project.ledger.read_text()
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(event["seq"], event["v"]) for event in events] == [(seq, 2) for seq in range(1, len(events) + 1)]


def test_a_failure_is_one_sentence_and_no_state_leaves_nothing(project, model):
    model.will(refuse(404, "The model `scripted` does not exist"))
    failed = project.prompt("Hi", "--no-state")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert failed.stderr.startswith("The server has no model called 'scripted' (The model `scripted` does not exist).")
    assert list(project.home.parent.iterdir()) == []


async def test_ctrl_c_exits_130_and_leaves_no_process(project, model):
    model.will(run("echo $$ > pid; sleep 300"))
    process = project.spawn(*project.model_arguments(), "--auto-approve", "-p", "Go", "--output", "json")
    await until(lambda: project.has("pid") and project.read("pid"))
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert json.loads(process.communicate()[0])["status"] == "interrupted"
    assert process.returncode == 130
    assert [is_gone(child.pid) for child in children] == [True] * max(len(children), 2)


@pytest.mark.slow
async def test_the_worker_does_not_outlive_a_kill(project, model, cold):
    model.will(say("Half", hold=threading.Event()))
    process = project.spawn(*project.model_arguments(), "-p", "Go")
    await until(lambda: model.requests, patience_s=project.patience_s)
    [worker] = psutil.Process(process.pid).children()
    process.kill()
    await until(lambda: is_gone(worker.pid))


async def test_it_asks_on_the_terminal_and_commands_cannot_reach_it(project, model):
    password = f"{sys.executable} -c 'import getpass; getpass.getpass()'"
    model.will(WRITE, run("touch a"), run("touch b"), run(f"cat; echo drawn >/dev/tty; {password}"), run("rm c"))
    with PseudoTerminal(project, *project.model_arguments(), "-p", "Go") as terminal:
        await terminal.answer("+hi", "y")
        await terminal.answer("Run touch a", "n not that one")
        await terminal.answer("Run touch b", "e")
        await terminal.answer("New arguments", '{"command": "touch c"}')
        await terminal.answer("Run touch c", "yes")
        await terminal.answer("Run cat", "y")
        await terminal.answer("Run rm c", "q")
        assert await terminal.exit_code() == 3
    assert sorted(each.name for each in project.root.iterdir()) == ["c", "docs"]
    assert model.last.results[1] == "Rejected by user: not that one"
    assert ("/dev/tty" in model.last.results[3], "EOFError" in model.last.results[3]) == (True, True)
    assert "\ndrawn" not in terminal.screen


@pytest.mark.slow
async def test_the_editor_has_the_terminal_and_its_text_becomes_the_draft(project, model, monkeypatch):
    editor = project.write("my editor", '#!/bin/sh\necho Editing; read more; echo " $more" >> "$1"; [ $more = two ]\n')
    editor.chmod(0o755)
    monkeypatch.setenv("EDITOR", f"'{editor}'")
    with PseudoTerminal(project, *project.model_arguments(), "--no-color") as terminal:
        await terminal.answer("working in", "one\x07", end="")
        await terminal.answer("Editing", "\x03", end="")
        await terminal.answer("ended with code", "\x07", end="")
        await terminal.answer("Editing", "two")
        await terminal.answer("one two", "")
        await terminal.answer("Done.", "/copy")
        await terminal.answer("\x1b]52;c;RG9uZS4=", "/quit")
        assert await terminal.exit_code() == 0
    assert model.last.messages[-1]["content"] == "one two"
    assert all(len(set(shade)) == 1 for shade in re.findall(r"[34]8;2;(\d+);(\d+);(\d+)", terminal.screen))


@pytest.mark.slow
async def test_the_app_runs_in_a_real_terminal_and_a_closed_one_loses_nothing(project, model):
    model.will(run("touch made"), "Made.")
    with PseudoTerminal(project, *project.model_arguments(), "Make it") as terminal:
        await until(lambda: "Run this command?" in terminal.screen)
        children = psutil.Process(terminal.process.pid).children()
        terminal.hang_up()
        assert await terminal.exit_code() == 129
    await until(lambda: all(is_gone(child.pid) for child in children))
    with PseudoTerminal(project, "-c") as terminal:
        await terminal.answer("Run this command?", "y", end="")
        await terminal.answer("Made.", "/quit")
        assert await terminal.exit_code() == 0
    assert project.has("made")
    assert f"wakeline --resume {project.ledger.parent.name}" in terminal.screen


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--modle", "x"], "Did you mean --model?"),
        (["--effort", "most"], "--effort must be one of off, low, medium, high, xhigh, max, not 'most'."),
        (["--max-iterations", "0"], "1 or more"),
        (["--max-tokens", "100"], "1024 or more"),
        (["--base-url", "ftp://x"], "must be an address such as"),
        (["--base-url", "http://me:hunter2@127.0.0.1"], "holds a password"),
        (["--workspace", "missing"], "is not a folder"),
        (["--output", "json"], "goes with --prompt"),
        (["--auto-approve", "--approvals", "ask"], "not allowed with"),
        (["--no-state", "-c"], "cannot go with --resume"),
        ([], "needs a terminal"),
        (["-p", "fix", "it"], "in quotes"),
        (["-p", " "], "The message is empty"),
        (["-p", "Hi"], "No model was found. Start Ollama"),
        (["-p", "Hi", "--model", "antropic/claude"], "No provider is called 'antropic'"),
        (["-p", "Hi", "--provider", "olama"], "Check the name"),
        (["-p", "Hi", "--resume", "nope"], "No session is called 'nope'"),
        (["-p", "Hi", "-c"], "no session yet"),
        (["-p", "Hi", "--state-file", "."], "names a folder"),
        (["-p", "/effort most"], "Effort must be one of"),
        (["sessions", "show"], "required"),
        (["rules", "check", "read_file", "{oops"], "not valid JSON"),
    ],
)
async def test_a_wrong_flag_gets_one_line_and_nothing_runs(cli, project, arguments, words, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    code, out, error = await cli(*arguments)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert words in error
    assert not project.home.exists()


async def test_help_works_everywhere_and_a_bare_subcommand_exits_2(cli):
    for command in ([], *([name] for name in SUBCOMMANDS), ["sessions", "resume"]):
        code, out, _ = await cli(*command, "--help")
        assert (code, out.startswith("usage: wakeline")) == (0, True)
    assert [(await cli(name))[0] for name in ("sessions", "logs", "rules")] == [2, 2, 2]
    assert (await cli("--version"))[:2] == (0, "wakeline 0.1.0\n")


async def test_a_slash_command_runs_as_a_prompt_without_a_model(cli):
    code, out, _ = await cli("-p", "/tools only read_file")
    assert (code, "on  read_file" in out, "off write_file" in out) == (0, True, True)


async def test_sessions_are_listed_shown_renamed_exported_and_deleted(cli, project, model, tmp_path):
    await project.use(WRITE, run("echo '```'"))
    first = project.state.id
    await project.open()
    await project.ask("Second \x1b[2J one")
    await project.close()
    listed = json.loads((await cli("sessions", "list", "--json"))[1])
    assert [(each["status"], each["title"]) for each in listed] == [
        ("completed", "Second \x1b[2J one"),
        ("completed", "Go on."),
    ]
    assert "Second ␛[2J one" in (await cli("sessions", "list"))[1]
    assert "--all lists the 2 elsewhere" in (await cli("sessions", "list", "--workspace", str(tmp_path)))[2]
    assert (await cli("sessions", "rename", first[:6], "My work"))[0] == 0
    assert (await cli("sessions", "rename", listed[0]["id"], "my WORK"))[0] == 2
    assert "- Create docs/é.txt (+1) (ok)" in (await cli("sessions", "show", "my work"))[1]
    exported = (await cli("sessions", "export", first))[1]
    assert (exported.startswith("# My work\n"), "+hi" in exported, "````\n```\n" in exported) == (True, True, True)
    assert json.loads((await cli("sessions", "export", first, "--json"))[1])["events"][-1]["name"] == "My work"
    assert (await cli("sessions", "delete", first))[0] == 0
    assert len(json.loads((await cli("sessions", "list", "--json"))[1])) == 1
    assert first.encode() not in project.stored_bytes()


@pytest.mark.slow
async def test_logs_give_every_event_and_each_request_as_sent(cli, project, model):
    await project.use(call("list_files"))
    await project.reopen()
    await project.ask("x" * 100_000)
    calls = [json.loads(line) for line in (await cli("logs", "provider", "last", "--json"))[1].splitlines()]
    assert [each["request"] for each in calls] == [request.body for request in model.requests]
    assert calls[-1]["response"]["text"] == "Done."
    assert (await cli("logs", "runtime", "last", "--json"))[1] == project.ledger.read_text()
    assert "allowed by mode: auto mode" in (await cli("logs", "runtime"))[1]
    assert "── Call 3" in (await cli("logs", "provider"))[1]
    reader = subprocess.Popen([*WAKELINE, "logs", "provider"], cwd=project.root, stdout=-1, stderr=-1)
    reader.stdout.close()
    assert (reader.wait(), reader.stderr.read()) == (141, b"")


async def test_another_state_file_has_its_own_folder(cli, project, tmp_path):
    state = str(tmp_path / "elsewhere" / "work.json")
    await project.open(launch={"state_file": state})
    await project.ask("Over here")
    assert (tmp_path / "elsewhere" / "work.d" / "sessions" / project.state.id / "ledger.jsonl").exists()
    assert not project.home.exists()
    assert "Over here" in (await cli("--state-file", state, "sessions", "list"))[1]


@pytest.mark.slow
def test_help_for_every_subcommand_loads_none_of_their_work(project):
    script = f"import sys; from wakeline import main; [main([name, '--help']) for name in {list(SUBCOMMANDS)}]"
    script += "; print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True).stderr.split()
    assert "wakeline.cli.commands.flow" in loaded
    assert {"wakeline.cli.actions", "wakeline.config", "wakeline.core.events", "wakeline.host"}.isdisjoint(loaded)


@pytest.mark.slow
def test_commands_that_call_no_model_load_nothing_heavy(project):
    script = "import sys; from wakeline import main; main(['--help']); assert 'wakeline.core.events' not in sys.modules"
    script += "; main(['sessions', 'list']); main(['logs', 'runtime']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True).stdout.split()
    assert "tinydb" in loaded
    assert {"litellm", "textual", "pydantic", "httpx", "asyncio"}.isdisjoint(loaded)


async def test_models_and_doctor_say_what_can_be_used_and_what_is_wrong(cli, project, model, monkeypatch):
    model.be_ollama("llama3:latest", "nomic-embed-text:latest")
    monkeypatch.setenv("OLLAMA_HOST", model.url)
    listed = (await cli("models"))[1]
    assert ("ollama/llama3:latest\n" in listed, "embed" in listed, "(lmstudio: no list" in listed) == (
        True,
        False,
        True,
    )
    code, out, _ = await cli("doctor")
    assert (code, "ollama/llama3:latest is available" in out) == (0, True)
    put(project.home / "config.json", '{\n  "port": 1 1\n}')
    put(project.home / "state.json", {"current_run": "1"})
    project.add_rule(tool="fetch_paper")
    code, out, _ = await cli("doctor", "--model", "ollama/missing")
    assert code == 1
    for words in ("not valid JSON", "matches no tool", "ollama pull missing", "another program's file"):
        assert words in out


@pytest.mark.slow
async def test_a_terminal_that_cannot_draw_is_told_what_to_use_instead(project):
    with PseudoTerminal(project, *project.model_arguments(), env={"TERM": "dumb"}) as terminal:
        assert await terminal.exit_code() == 2
    assert ("Use --prompt" in terminal.screen, "\x1b" in terminal.screen) == (True, False)
