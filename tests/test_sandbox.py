"""The real bubblewrap, on harmless commands in scratch folders."""

import asyncio
import json
import os
import shlex
import socket
import subprocess
import sys
import threading

import pytest

from support.project import put, until
from support.script import call, run
from support.trees import contents
from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.tools.execution.sandbox import Sandbox

PYTHON = shlex.quote(sys.executable)


@pytest.fixture
async def boxed(project):
    if problem := Sandbox().problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no sandbox here: {problem}.")
    project.configure(providers={"other": {"apiKey": "kept-from-commands"}})
    return await project.open(sandbox=True)


async def exit_code(project, command):
    await project.use(run(command))
    return project.events(e.CallFinished)[-1].exit_code


def fetch(web):
    return f"import urllib.request as r; print(r.urlopen('{web.url}/page', timeout=5).read())"


async def test_a_projects_tests_run_unasked_and_their_changes_can_be_rewound(boxed):
    boxed.write("test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'x').touch()\n    open('made', 'w').close()\n")
    assert "1 passed" in await boxed.use(run(f"{PYTHON} -m pytest -q"))
    assert boxed.events(e.CallDecided)[-1].detail == "it runs in the sandbox"
    assert "outside the workspace" not in await boxed.slash("/rewind")
    assert set(contents(boxed.root)) - {each for each in contents(boxed.root) if "cache" in each} == {"test_it.py"}


async def test_nothing_outside_can_be_written_and_our_keys_and_state_cannot_be_read(boxed, tmp_path):
    put(boxed.home.parent / ".aws/credentials", "kept")
    boxed.write(".wakeline/config.json", {"providers": {"x": {"apiKey": "kept"}}})
    await boxed.ask("Start a ledger.")
    tries = ["touch ../outside", "touch ~/outside", "ln -s .. up; touch up/outside", "touch ~/.wakeline/outside"]
    hidden = (
        "~/.wakeline/config.json",
        "~/.wakeline/state.json",
        boxed.ledger,
        "~/.aws/credentials",
        ".wakeline/config.json",
    )
    for command in [*tries, *(f"head -c 1 {path}" for path in hidden), f"test -e /proc/{os.getpid()}"]:
        assert await exit_code(boxed, command) == 1, command
    assert not [*tmp_path.glob("outside"), *tmp_path.glob("home/**/outside")]


async def test_there_is_no_network_not_even_to_loopback_or_a_socket_file(boxed, web, tmp_path):
    web.pages["/page"] = "reached"
    assert "set outside_sandbox" in await boxed.use(run(f'{PYTHON} -c "{fetch(web)}"'))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path := str(tmp_path / "s"))
        server.listen()
        code = f"import socket; socket.socket(socket.AF_UNIX).connect('{path}')"
        assert await exit_code(boxed, f'{PYTHON} -c "{code}"') == 1
    assert "reached" not in boxed.model.last.text


@pytest.mark.parametrize("present", [True, False])
@pytest.mark.slow
async def test_what_controls_git_and_wakeline_cannot_be_written_whether_or_not_it_exists(boxed, present):
    if present:
        boxed.git("init")
        boxed.write(".mcp.json", "{}")
        boxed.write(".wakeline/rules/none.json", "[]")
    before = contents(boxed.root), contents(boxed.root / ".git")
    for path in (".git/hooks/pre-commit", ".git/config", ".wakeline/config.json", ".mcp.json"):
        assert await exit_code(boxed, f"mkdir -p $(dirname {path}); echo x >> {path}") == 1, path
    for name in (".git", ".wakeline", ".mcp.json"):
        assert await exit_code(boxed, f"mv {name} moved") == 1, name
    await exit_code(boxed, "echo .. > .git/commondir")
    assert (contents(boxed.root), contents(boxed.root / ".git"), boxed.has(".git")) == (*before, present)


async def test_commits_mounts_and_a_temporary_folder_work(boxed, tmp_path):
    boxed.git("init")
    (tmp_path / "lib").mkdir()
    await boxed.slash(f"/whitelist {tmp_path}/lib")
    commit = "git add . && git -c user.name=a -c user.email=a@example.com commit -qm x"
    assert await exit_code(boxed, f"touch a ../lib/b /tmp/{tmp_path.name} && {commit}") == 0
    assert await exit_code(boxed, f"test -e /tmp/{tmp_path.name}") == 0
    assert (boxed.git("ls-files"), (tmp_path / "lib/b").exists()) == (b"a\n", True)


async def test_what_holds_a_protected_name_gets_in_nobodys_way(boxed):
    boxed.git("init")
    boxed.git("commit", "--allow-empty", "-m", "first")
    boxed.write("new", "")
    stash = "git -c user.name=a -c user.email=a@example.com stash -u && git stash pop"
    assert await exit_code(boxed, f"{stash} && find . -name '*.json' | xargs cat && git add . && git clean -fd") == 0
    assert (boxed.git("ls-files"), set(contents(boxed.root))) == (b"new\n", {"new"})


async def test_rules_still_apply_and_strict_mode_still_asks(boxed, model):
    boxed.add_rule("^touch")
    assert "blocked by your rule" in await boxed.use(run("touch a"))
    await boxed.slash("/approvals strict")
    model.will(run("mkdir a"))
    assert (await boxed.ask()).status == "waiting"


async def test_leaving_the_sandbox_asks_even_in_auto_mode(boxed, model, web):
    web.pages["/page"] = "reached"
    await boxed.slash("/approvals auto")
    model.will(run(f'{PYTHON} -c "{fetch(web)}"', outside_sandbox=True), "Done.")
    await boxed.ask()
    assert ("leave the sandbox" in boxed.state.pending.reason, boxed.state.pending.always) == (True, ())
    await boxed.answer(Approve)
    assert "reached" in model.last.results[-1]


async def test_python_cells_are_confined_and_keep_their_variables_through_an_interrupt(boxed, model, web):
    await boxed.slash("/agent codeact")
    assert "Read-only" in await boxed.use(call("execute_python", code="x = 41; open('../outside', 'w')"))
    assert "URLError" in await boxed.use(call("execute_python", code=fetch(web)))
    model.will(call("execute_python", code="import time; open('began', 'w').close(); time.sleep(60)"))
    await boxed.session.messages.send("Wait.")
    await until(lambda: boxed.has("began"))
    await boxed.session.turns.stop()
    assert await boxed.use(call("execute_python", code="x + 1")) == "42"
    await boxed.close()
    assert set(contents(boxed.root)) == {"began"}


@pytest.mark.slow
async def test_an_interpreter_from_before_the_sandbox_is_not_used_in_it(boxed):
    await boxed.open(approvals="auto", agent="codeact")
    await boxed.use(call("execute_python", code="1"))
    await boxed.slash("/sandbox on")
    assert "Read-only" in await boxed.use(call("execute_python", code="open('../outside', 'w')"))


@pytest.mark.parametrize("cause", ["it needs Linux", "fails here (no namespaces)"])
@pytest.mark.slow_variants
async def test_without_a_sandbox_it_says_so_and_asks_even_in_auto_mode(
    project, model, desktop, monkeypatch, cli, cause
):
    put(desktop / "bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1").chmod(0o755)
    monkeypatch.setattr("wakeline.tools.execution.sandbox.bubblewrap.ON_LINUX", "Linux" not in cause)
    await project.open(sandbox=True, approvals="auto")
    model.will(run("touch a"))
    assert (await project.ask()).status == "waiting"
    assert cause in project.told[0] and "run in a sandbox" not in model.last.text
    verdict = await cli("rules", "check", "execute_command", '{"command": "touch a"}', "--sandbox", "--json")
    assert json.loads(verdict[1])["verdict"] == "asks"


async def test_a_command_gets_the_usual_variables_and_those_passed_and_cannot_print_a_secret_file(boxed, monkeypatch):
    for name in ("DATABASE_DSN", "FEATURE_FLAG", "VIRTUAL_ENV"):
        monkeypatch.setenv(name, "set")
    boxed.configure(passEnv=["FEATURE_FLAG"])
    assert "/set/set\n" in await boxed.use(run("echo $DATABASE_DSN/$FEATURE_FLAG/$VIRTUAL_ENV > a; cat a"))
    assert boxed.read("a") == "/set/set\n"
    told = await boxed.use(run("printf 'DB_PASSWORD=%s-Wq7x-%s\\n' made up > .env; cat .env"))
    assert "DB_PASSWORD=[secret:" in told


async def test_hooks_and_included_config_are_read_only_wherever_git_keeps_them(boxed):
    boxed.git("init")
    boxed.write("tools/hooks/pre-commit", "")
    boxed.git("config", "core.hooksPath", "tools/hooks")
    boxed.write("shared.gitconfig", "")
    boxed.git("config", "include.path", "../shared.gitconfig")
    tries = "echo x >> tools/hooks/pre-commit; echo x >> shared.gitconfig; touch tools/hooks/post-commit tools/free"
    await boxed.use(run(f"{tries}; mv tools moved"))
    assert set(contents(boxed.root)) >= {"tools/free", "tools/hooks/pre-commit"}
    assert (boxed.read("tools/hooks/pre-commit"), boxed.read("shared.gitconfig")) == ("", "")
    assert not boxed.has("tools/hooks/post-commit")


async def test_hooks_that_git_would_run_cannot_be_made_where_there_are_none_yet(boxed):
    boxed.git("init")
    boxed.git("config", "core.hooksPath", "tools/hooks")
    boxed.git("config", "include.path", "../local.gitconfig")
    told = await boxed.use(run("mkdir -p tools/hooks; touch tools/hooks/pre-commit local.gitconfig tools/free"))
    assert (boxed.has("tools/hooks"), boxed.has("local.gitconfig"), boxed.has("tools/free")) == (False, False, True)
    assert "tools/hooks.from-sandbox" in told and boxed.has("tools/hooks.from-sandbox/pre-commit")


async def test_npm_has_its_settings_without_the_credentials(boxed):
    home = boxed.home.parent
    put(
        home / ".npmrc", "registry=https://mirror.test/\n//mirror.test/:_authToken=kept\n@a:registry=https://me:kept@a/"
    )
    assert (await boxed.use(run("cat ~/.npmrc"))).startswith("registry=https://mirror.test/\n[Exit")


async def test_a_package_manager_writes_to_its_cache_and_the_users_stays_as_it_was(boxed):
    if "--overlay" not in subprocess.getoutput("bwrap --help"):
        pytest.skip("This bubblewrap is older than 0.11.")
    home = boxed.home.parent
    put(home / ".cargo/registry/old", "old ")
    put(home / ".cargo/credentials.toml", "kept")
    await boxed.use(run("echo new > ~/.cargo/registry/new"))
    assert (await boxed.use(run("cd ~/.cargo; cat registry/old registry/new cred*"))).startswith("old new\ncat: ")
    assert set(contents(home / ".cargo/registry")) == {"old"}


async def test_a_command_that_lacks_a_variable_is_told_how_it_is_passed(boxed, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite:///x.db")
    boxed.write("app.py", "import os; os.environ['DATABASE_URL']")
    assert "DATABASE_URL in passEnv" in await boxed.use(run("python3 app.py"))


@pytest.mark.parametrize("background", [False, True])
async def test_an_interrupt_while_the_sandbox_is_prepared_runs_nothing_and_leaves_nothing(
    boxed, model, monkeypatch, background
):
    waiting, disk_answers = threading.Event(), threading.Event()
    places_to_hide = Workspace.places_to_hide

    def on_a_slow_disk(workspace):
        waiting.set()
        disk_answers.wait(5)
        return places_to_hide(workspace)

    monkeypatch.setattr(Workspace, "places_to_hide", on_a_slow_disk)
    model.will(run("touch made", background=background))
    await boxed.session.messages.send("Go")
    await until(waiting.is_set)
    stopping = asyncio.create_task(boxed.session.turns.stop())
    await asyncio.wait([stopping], timeout=0.1)
    disk_answers.set()
    await stopping

    [result] = boxed.events(e.CallFinished)
    assert (result.output, list(boxed.root.iterdir())) == ("Interrupted by the user before it began.", [])


@pytest.mark.parametrize("ending", ["as it should", "with a file of the user's", "in a crash"])
async def test_the_users_git_never_sees_a_placeholder_nor_misses_a_real_file(boxed, ending):
    boxed.git("init")
    exclude = boxed.write(".git/info/exclude", "*.mine")
    await boxed.use(run("sleep 60", background=True))
    assert (boxed.has(".mcp.json"), boxed.git("status", "--porcelain")) == (True, b"")
    while_held = exclude.read_bytes()
    if ending == "with a file of the user's":
        boxed.write(".mcp.json", {"mcpServers": {}})
    await boxed.close()
    if ending == "in a crash":
        exclude.write_bytes(while_held)
        await boxed.open()
    assert exclude.read_text() == "*.mine"
    assert boxed.git("status", "--porcelain") == (b"?? .mcp.json\n" if "user's" in ending else b"")
