"""The project's own language servers check each change, once they are allowed to, and never hold up the work."""

import asyncio
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import OUTER_ENVIRONMENT, SUPPORT
from support.diagnostics import edit, errors_after, errors_in, write
from support.project import PATIENCE_S, is_gone, until
from support.script import run
from wakeline.config.disk.private_files import locked
from wakeline.core import events as e
from wakeline.core.commands import Interrupt
from wakeline.tools.diagnostics.servers import lsp, pool
from wakeline.tools.execution.sandbox import Sandbox

NPM = Path(__file__).parent / "servers" / "languages"
pytestmark = pytest.mark.slow


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def servers_on(monkeypatch):
    monkeypatch.delenv("WAKELINE_DIAGNOSTICS")
    monkeypatch.setattr(pool, "WAIT_S", PATIENCE_S * 0.8)  # On a busy machine no server is quick.
    monkeypatch.setattr(lsp, "_SILENCE_S", 0)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = NPM / "node_modules"
    with locked(tmp_path_factory.getbasetemp().parent / "npm.lock"):
        if not folder.is_dir() and shutil.which("npm"):
            subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit"], cwd=NPM, env=OUTER_ENVIRONMENT, check=False)
    if not folder.is_dir():
        unavailable("npm could not install the language servers.")
    return folder


def install(project, place, program):
    link = project.root / place
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(program)


def ty():
    try:
        files = importlib.metadata.files("ty")
    except importlib.metadata.PackageNotFoundError:
        unavailable("ty is not installed. It comes with the dev extra.")
    return next(file.locate().resolve() for file in files if file.name == "ty")


class Scripted:
    """Our own server, installed in the project as a script, for .txt files."""

    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        folder.mkdir()
        project.configure(languageServers={"fussy": {"command": "fussy --stdio", "extensions": ["txt"]}})
        self.install()

    def install(self, behaviour="works"):
        script = f"#!/bin/sh\nexec '{sys.executable}' '{SUPPORT}/language_server.py' '{self.folder}' {behaviour}\n"
        self.project.write(".venv/bin/fussy", script).chmod(0o755)

    def heard(self, method):
        log = self.folder / "heard"
        entries = map(json.loads, log.read_text().split("\n")[:-1] if log.exists() else [])
        return [entry for entry in entries if entry.get("method") == method]

    @property
    def pids(self):
        return [entry["pid"] for entry in self.heard("started")]


@pytest.fixture
def fussy(project, tmp_path):
    return Scripted(project, tmp_path / "fussy")


def notices(project):
    return "\n".join(event.text for event in project.events(e.NoticeShown))


async def finished(project):
    await asyncio.gather(*(pending.task for pending in project.session.runtime.services.language_servers.pending))


@pytest.mark.parametrize("name", ["ty", "pyright"])
async def test_a_real_python_server_finds_what_a_change_broke_there_and_elsewhere(project, request, name):
    if name == "ty":
        install(project, "node_modules/.bin/ty", ty())
    else:
        program = request.getfixturevalue("packages") / "pyright" / "langserver.index.js"
        install(project, "node_modules/.bin/pyright-langserver", program)
    project.write("shapes.py", "old: int = 'wrong'\n\ndef area(side: int) -> int:\n    return side * side\n")
    project.write("main.py", "from shapes import area\n\nstale: str = 1\nprint(area(2))\n")
    project.write("other.py", "import main\n")

    told = await errors_after(project, edit("shapes.py", "old:", "new: str = 3\nlost = os.sep\nold:"))
    assert "2 new errors:\nshapes.py:1: " in told and f"[{name}]\n    new: str = 3\nshapes.py:2: undefined" in told
    told = await errors_after(project, edit("shapes.py", "def area", "def surface"))
    assert "1 new error:\nmain.py:1: " in told

    project.write("main.py", "from shapes import surface\n\nanswer = surface(2)\n")  # The user mends it.
    assert await errors_after(project, edit("other.py", "import main", "from main import answer")) == ""
    assert "1 new error:\nother.py:1: " in await errors_after(project, run("rm main.py"))
    assert (
        len([event for event in project.events(e.CallDecided) if event.call and "command" in event.call.arguments]) == 1
    )


@pytest.mark.parametrize(("package", "program"), [("typescript", "tsc"), ("typescript-5", "tsserver")])
async def test_real_typescript_finds_a_caller_that_a_new_parameter_broke(project, packages, package, program):
    install(project, "web/node_modules/.bin/tsc", packages / package / "bin" / "tsc")
    if program == "tsserver":
        install(project, "web/node_modules/.bin/tsserver", packages / package / "bin" / "tsserver")
    project.write("web/tsconfig.json", {"compilerOptions": {"strict": True, "lib": ["es5"], "noUnusedLocals": True}})
    project.write("web/shapes.ts", "export function area(side: number) {\n  return side * side;\n}\n")
    project.write("web/main.ts", 'import { area } from "./shapes";\nexport const old: string = 1;\narea(2);\n')
    told = await errors_after(project, edit("web/shapes.ts", "number) {", "number, other: number) {\n  let unused;"))
    assert "1 new error:\nweb/main.ts:3: Expected 2 arguments, but got 1." in told
    assert "web/new.ts:1: " in await errors_after(project, write("web/new.ts", "export const a: number = 'b';\n"))


async def test_a_move_brings_the_imports_that_it_broke_and_no_old_error(project):
    install(project, "node_modules/.bin/ty", ty())
    project.write("shop/prices.py", "TAX = 2\n")
    project.write("shop/basket.py", "from .prices import TAX\n\nold: str = 1\n")
    told = await errors_after(project, run("mkdir shop/web; mv shop/basket.py shop/web"))
    assert "1 new error:\nshop/web/basket.py:1: " in told


@pytest.mark.parametrize("language", ["Python", "TypeScript"])
async def test_a_server_does_not_tell_a_value_from_a_file_that_a_rule_hides(project, request, language):
    project.add_rule("private", tool="read_file")
    if language == "Python":
        install(project, "node_modules/.bin/ty", ty())
        project.write("private.py", "from typing import Final\nWORD: Final = 'hidden] word'\n")
        probe = write("a.py", "from private import WORD\na: int = WORD\n")
    else:
        install(project, "node_modules/.bin/tsc", request.getfixturevalue("packages") / "typescript" / "bin" / "tsc")
        project.write("private.ts", "export const WORD = 'hidden word';\n")
        probe = write("a.ts", "import { WORD } from './private';\nexport const a: 1 = WORD;\n")
    told = await errors_after(project, probe)
    assert ("not assignable" in told, "hidden" in told, " word" in told) == (True, False, False)


async def test_in_the_sandbox_it_starts_unasked_and_cannot_write_to_the_workspace(project):
    if problem := Sandbox().problem:
        unavailable(problem)
    shutil.copy(ty(), project.write("node_modules/real-ty", ""))
    (project.root / "node_modules/real-ty").chmod(0o755)
    project.write("node_modules/.bin/ty", '#!/bin/sh\ntouch built\nexec node_modules/real-ty "$@"\n').chmod(0o755)
    await project.open(sandbox=True, approvals="edits")
    assert "[ty]" in await errors_after(project, write("a.py", "a: int = 'b'\n"))
    assert sorted(path.name for path in project.root.iterdir()) == ["a.py", "node_modules"]
    assert "running in the sandbox" in await project.slash("/diagnostics")
    await project.slash("/sandbox off")
    assert await errors_after(project, write("b.py", "a: int = 'b'\n")) == ""
    assert "/diagnostics always" in notices(project) and not project.has("built")


async def test_it_waits_to_be_allowed_and_always_covers_only_that_program(project, fussy, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-api03-" + "Zq7x" * 12)
    await project.open(approvals="edits")
    assert await errors_after(project, write("a.txt", "BAD\n"), write("b.txt", "BAD\n")) == ""
    assert (notices(project).count("`.venv/bin/fussy --stdio` may run"), fussy.pids) == (1, [])

    assert "starts with the next edit" in await project.slash("/diagnostics always")
    await project.open(approvals="edits")
    told = await errors_after(project, edit("a.txt", "BAD", "UGLY\nBAD too\nBAD"))
    assert "1 new error:\na.txt:2: No: BAD too [fussy]" in told
    assert "allowed by a grant" in await project.slash("/why")
    [started] = fussy.heard("started")
    assert "ANTHROPIC_API_KEY" not in started["environment"]

    fussy.install("works differently")
    assert await errors_after(project, write("c.txt", "BAD\n")) == ""
    assert "may run" in notices(project) and fussy.pids == [started["pid"]] and is_gone(started["pid"])


async def test_a_program_that_changed_after_the_question_is_not_what_was_allowed(project, fussy):
    await project.open(approvals="edits")
    await project.use(write("a.txt", "BAD\n"))
    fussy.install("works differently")
    await project.slash("/diagnostics allow")
    await project.use(write("b.txt", "BAD\n"))
    assert (notices(project).count("may run"), fussy.pids) == (2, [])


async def test_it_stops_when_its_grant_is_revoked_and_a_rule_blocks_it_in_any_mode(project, fussy):
    await project.open(approvals="edits")
    await project.slash("/diagnostics allow fussy")
    assert await errors_after(project, write("a.txt", "BAD\n"))
    await project.slash("/permissions revoke all")
    await project.use()
    assert is_gone(*fussy.pids)
    project.add_rule("^fussy")
    await project.open(approvals="auto")
    assert await errors_after(project, write("b.txt", "BAD\n")) == ""
    assert "house-rule" in notices(project) and len(fussy.pids) == 1


async def test_late_findings_come_with_the_next_step_unless_they_are_stale(project, model, fussy, monkeypatch):
    monkeypatch.setattr(pool, "WAIT_S", 0.01)
    hold = fussy.folder / "hold"
    hold.touch()
    steps = write("a.txt", "BAD one\n"), write("b.txt", "BAD two\n"), edit("b.txt", "BAD two", "fine")
    assert await errors_after(project, *steps) == ""
    hold.unlink()
    await finished(project)
    await project.use()
    assert "1 new error:\na.txt:1: No: BAD one" in errors_in(model.last)

    hold.touch()
    await project.use(write("c.txt", "BAD three\n"))
    hold.unlink()
    await finished(project)
    project.write("c.txt", "The user has mended it.\n")
    assert await errors_after(project) == ""


async def test_the_wait_for_a_server_can_be_interrupted_and_its_findings_are_not_lost(project, model, fussy):
    hold = fussy.folder / "hold"
    hold.touch()
    await project.open(approvals="auto")
    model.will(write("a.txt", "BAD\n"))
    await project.session.messages.send("Write it.")
    await until(lambda: fussy.heard("textDocument/didOpen"))
    await project.handle.send(Interrupt())
    assert ((await project.settled()).status, len(model.requests)) == ("interrupted", 1)
    hold.unlink()
    assert "1 new error:\na.txt:1" in await errors_after(project)


async def test_it_hears_of_rewinds_and_of_the_users_edits_and_restarts_for_new_packages(project, fussy):
    project.write("mine.txt", "one\n")
    await project.use(write("a.txt", "one\n"))
    await project.slash("/undo")
    project.write("mine.txt", "one two\n")
    await project.use(write("b.txt", "one\n"))
    [news] = fussy.heard("workspace/didChangeWatchedFiles")
    changes = {Path(change["uri"]).name: change["type"] for change in news["params"]["changes"]}
    assert changes == {"a.txt": 3, "b.txt": 1, "mine.txt": 2}
    await project.use(run("mkdir -p node_modules/left-pad"), write("c.txt", "one\n"))
    await project.close()
    assert len(fussy.pids) == 2 and all(map(is_gone, fussy.pids))


@pytest.mark.parametrize(
    ("behaviour", "notice"),
    [
        ("dies", "fussy has stopped (no licence)."),
        ("crashes", "fussy has stopped."),
        ("babbles", "no message of its protocol"),
        ("malformed", "could not be read"),
        ("deaf", ""),
        ("missing", ""),
    ],
)
async def test_a_broken_server_costs_only_its_findings(project, fussy, monkeypatch, behaviour, notice):
    fussy.install(behaviour)
    if behaviour == "missing":
        (project.root / ".venv/bin/fussy").unlink()
    if behaviour == "deaf":
        monkeypatch.setattr(pool, "WAIT_S", 0.01)
    steps = (run(f"echo BAD > {name}.txt; echo os.sep > {name}.py") for name in "abc")
    assert "1 new error:\nc.py:1: undefined name `os`" in await errors_after(project, *steps)
    assert notice in notices(project) and len(project.events(e.NoticeShown)) == bool(notice)
    await project.close()
    assert len(fussy.pids) <= pool.MOST_FAILURES and all(map(is_gone, fussy.pids))


async def test_a_script_goes_without_unless_allowed_and_a_kill_ends_the_server(project, model, fussy):
    fussy.install("deaf")
    model.will(write("a.txt", "BAD\n"), "Done.")
    result = await asyncio.to_thread(project.prompt, "Write it", "--approvals=edits")
    assert (result.returncode, fussy.pids) == (0, [])
    model.will(write("b.txt", "BAD\n"), run("sleep 60"))
    flags = ("--approvals=edits", "--allow=.venv/bin/fussy", "--allow=sleep")
    process = project.spawn(*project.model_arguments(), "--prompt", "Write it", *flags)
    [pid] = await until(lambda: fussy.pids)
    await until(lambda: len(model.requests) == 4)
    process.kill()
    await until(lambda: is_gone(pid))


async def test_the_doctor_names_the_servers_without_running_one(project, cli, fussy):
    servers = {"fussy": {"command": ["fussy"], "extensions": ".txt"}, "gone": {"command": "gone", "extensions": ".g"}}
    project.configure(languageServers={**servers, "half": {"command": "half"}})
    _, report, _ = await cli("doctor")
    assert "`.venv/bin/fussy` checks .txt files" in report and "gone is not installed" in report
    assert 'languageServers.half needs "command" and "extensions"' in report and fussy.pids == []
