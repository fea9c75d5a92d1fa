"""All sessions share one event loop, so none may wait for a disk on it."""

import sys
import threading
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import pytest

from support.disk_audit import DiskAudit
from support.documents import plain_png
from support.flows import Flow, output_of
from support.gateway import serving
from support.mcp_server import entry
from support.project import PATIENCE_S, put, until
from support.reviewing import commit, make_repository, replaced
from support.script import call, run, together, verdict
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.commands import Interrupt, Submit

PATCH = "*** Begin Patch\n*** Add File: new/added.py\n+x = 1\n*** Delete File: old.txt\n*** End Patch"
COMMANDS = (
    *("/help", "/status", "/diff", "/rules", "/why", "/skills", "/budget", "/memory", "/jobs", "/jobs 1", "/sessions"),
    *("/export", "/export bundle"),
    *("/rename Mine", "/approvals edits", "/memorize Pears", "/recall Pears", "/snapshot save here", "/snapshot list"),
    *("/compact", "/spans", "/rewind --yes", "/redo --yes", "/snapshot load here --yes", "/clear", "/fork", "/new"),
)
GATEWAY_PATHS = (
    *("/about", "/sessions", "/runs", "/bundles", "/workspace/policy", "/discovery/tools", "/discovery/providers"),
    *("/files/search?query=app", "/files/symbols?query=greet", "/files/list?path=src", "/files/text?path=old.txt"),
)
EXCUSED = (
    "host.__init__",  # No session is open yet.
    "bodies.diff_body",  # These two store a blob that the line being appended names.
    "journal._seal",
    "kernel_process.interrupt",  # It reads /proc, which is on no disk.
)


@pytest.fixture
def audit(project, monkeypatch):
    project.git("init")
    project.write("AGENTS.md", "Be brief.\n")
    project.write("src/AGENTS.md", "Use tabs.\n")
    project.write("src/app.py", "def greet():\n    return 'hello'\n")
    project.write("old.txt", "old\n")
    project.write("shot.png", plain_png())
    project.write(".env", "API_KEY=k3y-of-the-project-0123456789\nDB_PASSWORD=hunter2\n")
    project.add_rule("forbidden", tool="read_file")
    return DiskAudit(monkeypatch)


def on_the_loop(audit):
    return sorted(place for place in audit.places if not any(name in place for name in EXCUSED))


async def approve_all(project):
    while project.state.status == "waiting":
        await project.answer(Approve)
    assert project.state.status == "completed"


def failures(project):
    return [event.tool for event in project.events(e.CallFinished) if event.outcome != "ok"]


async def test_a_turn_and_the_commands_after_it_leave_the_disk_to_threads(project, model, audit):
    model.will(
        together(call("read_file", file_path="src/app.py"), call("list_files"), call("search_files", pattern="greet")),
        together(call("find_symbol", name="greet"), call("read_file", file_path="shot.png")),
        call("read_file", file_path=str(put(project.root.parent / "elsewhere" / "notes.txt", "far\n"))),
        call("edit_file", file_path="src/app.py", pattern="'hello'", replacement="'hi"),
        call("apply_patch", patch=PATCH),
        run("cat .env; sleep 0.2; touch made"),
        run("git status"),
        run("seq 20000"),
        run("make --version | cat"),
        run("read line; echo $line; seq 20000", background=True),
        call("check_job", job=1, input="hello", wait=PATIENCE_S),
        call("no_such_tool"),
        "Done.",
    )
    with audit:
        await project.ask("Look at @src/app.py, @src and @shot.png")
        await approve_all(project)
        assert failures(project) == ["no_such_tool"]
        for command in ("!echo mine", *COMMANDS):
            await project.slash(command)
            await project.settled()
        await project.reopen()
        await project.close()
    assert on_the_loop(audit) == []


async def test_so_do_mounts_blocked_paths_and_grants(project, model, audit):
    library = put(project.root.parent / "lib" / "notes.txt", "far\n").parent
    model.will(call("edit_file", file_path="lib/notes.txt", pattern="far", replacement="near"), "Done.")
    with audit:
        for command in ("/blacklist src", "/memorize Pears", f"/whitelist {library}", "/permissions allow read:../doc"):
            await project.slash(command)
        await project.ask("Change @lib/notes.txt")
        await approve_all(project)
        assert failures(project) == []
        await project.reopen()
    assert on_the_loop(audit) == []


async def test_so_do_reverts_commits_and_blame(project, audit):
    make_repository(project)
    await project.use(replaced("line 3", "three"), replaced("line 25", "x"))
    with audit:
        await project.slash("/revert a.txt --hunk 2")
        await project.handle.changes.blame("a.txt")
        project.model.will("Spell out three")
        assert "Committed" in await commit(project, "/commit")
    assert not on_the_loop(audit)


@pytest.mark.slow
async def test_so_do_hooks_cells_subagents_reviews_and_the_sandbox(project, model, audit):
    project.configure(hooks={"beforeTool": "true", "afterTool": "echo ran", "turnEnd": "true"})
    model.will(
        call("write_file", file_path="notes.txt", content="hello\n"),
        call("execute_python", code="print(read_file('old.txt'))"),
        call("apply_patch", patch=PATCH),
        call("use_skill", name="debugging"),
        call("delegate", tasks=[{"label": "Look", "task": "Look around."}]),
        "Looked.",
        run("touch made; rm notes.txt"),
        run("sleep 30", background=True),
        "Done.",
        verdict(),
    )
    with audit:
        await project.open(approvals="edits", sandbox=True, agent="codeact", review=True)
        await project.ask()
        await approve_all(project)
        assert failures(project) == []
        await project.close()
    assert on_the_loop(audit) == []


@pytest.mark.parametrize("then", ["/resume", "Something else.", "/cancel", "!true"])
@pytest.mark.slow_variants
async def test_so_does_settling_an_edit_that_a_crash_cut_off(project, model, audit, then):
    await project.use(call("apply_patch", patch=PATCH))
    seq = next(record.seq for record in project.session.journal.records if isinstance(record.event, e.CallStarted))
    await project.close()
    project.ledger.write_text("".join(project.ledger.read_text().splitlines(keepends=True)[:seq]))
    with audit:
        await project.reopen(approvals="auto")
        await project.slash(then)
        await project.settled()
    assert "was made before wakeline stopped" in project.events(e.CallFinished)[0].output
    assert on_the_loop(audit) == []


@pytest.mark.parametrize("command", [Interrupt(), Submit("Something else.")], ids=["interrupt", "message"])
@pytest.mark.slow
async def test_so_does_abandoning_a_cell(project, model, audit, command):
    code = "print(open('.env').read(), *range(30_000))\nwrite_file('notes.txt', 'hello')"
    model.will(call("execute_python", code=code), "Done.")
    await project.open(agent="codeact")
    await project.ask()
    await project.answer(Approve)
    with audit:
        await project.handle.send(command)
        await project.settled()
    output = project.events(e.CallFinished)[-1].output
    assert "29999\n[This call did not finish" in output and "k3y-of-the-project" not in output
    assert on_the_loop(audit) == []


@pytest.mark.slow
async def test_so_do_servers_and_the_check_of_a_file_named_with_a_secret(project, audit, tmp_path, monkeypatch):
    monkeypatch.delenv("WAKELINE_DIAGNOSTICS")
    fussy = [sys.executable, str(Path(__file__).parent / "support" / "language_server.py"), str(tmp_path), "works"]
    project.configure(mcpServers={"s": entry("echo")}, languageServers={"f": {"command": fussy, "extensions": ".txt"}})
    writes = (call("write_file", file_path="notes.txt", content="hello\n"), run("cp old.txt $(head -1 .env).txt"))
    with audit:
        await project.use(call("mcp__s__echo"), *writes)
        await until((tmp_path / "heard").exists)
        assert failures(project) == [] and project.events(e.FilesChanged)[-1].sealed
        await project.close()
    assert on_the_loop(audit) == []


@pytest.mark.slow
async def test_so_does_a_flow_that_calls_tools(project, model, audit, monkeypatch):
    monkeypatch.setenv("WAKELINE_CODE_FULL_ACCESS", "1")
    model.will(call("read_file", file_path="src/app.py"), "Done.")
    child = Flow("child")
    child.start >> child("call_tool", tool_call={"name": "execute_command", "arguments": {"command": "touch made"}})
    flow = Flow()
    read = flow.start >> flow("read_file", file_path="old.txt")
    written = read >> flow("write_file", file_path="new.txt", content=read.o("content"))
    listed = written >> flow.call("child") >> flow("tool_calls", tool_calls=[{"name": "list_files", "arguments": {}}])
    asked = listed >> flow("agent", prompt="Look.", tools=["read_file"]) >> flow("llm_call", prompt="Sum up.")
    noted = asked >> flow("memory_note", content="Pears") >> flow("memory_query", query="Pears")
    noted >> flow.code("return 1", permissions="full_access") >> flow.end()
    with audit:
        await project.open(approvals="auto")
        await output_of(project, flow, child)
        assert failures(project) == [] and project.has("made")
        await project.close()
    assert on_the_loop(audit) == []


@pytest.mark.slow
async def test_so_does_the_gateway(project, model, audit):
    model.will(call("edit_file", file_path="src/app.py", pattern="hello", replacement="hi"), "Done.")
    await project.open()
    async with serving(project) as client:
        with audit:
            await client.upload("theirs", "notes.txt", b"hello")
            ingested = await client.send_json("/attachments/ingest", session_id="theirs", path="old.txt")
            run_id = await client.start(
                prompt="See @src/app.py", session_id="theirs", attachments=[ingested["attachment"]]
            )
            await client.until(run_id, status="waiting")
            await client.command(run_id, "resume", payload={"approved": True})
            await client.until(run_id, status="completed")
            session = f"/sessions/{run_id.partition('-')[0]}"
            for path in (
                *GATEWAY_PATHS,
                *(f"/runs/{run_id}/{part}" for part in ("ledger", "input_data", "history_bundle", "artifacts")),
                *(f"{session}/{part}" for part in ("chat?before=9", "events", "events/0", "rewind")),
                f"{session}/rewind/{(await client.read(f'{session}/rewind'))['items'][0]['seq']}",
                f"/runs/{run_id}/artifacts/{ingested['attachment']['$artifact']}/content",
                f"{client.url}/",
            ):
                assert (await client.get(path)).status_code == 200, path
            assert (await client.get("/files/text?path=.env")).status_code == 403

            created = (await client.send_json("/sessions"))["id"]
            for text in ("/approvals edits", "/blacklist src", "/diff", "Go on."):
                assert (await client.submit(created, text)).status_code == 200
            for path in (f"{session}/stream", f"/sessions/{created}/stream", f"/runs/{run_id}/ledger/stream"):
                async with aclosing(client.events(path)) as events:
                    await anext(events)
            await client.until(created, status="completed")
            await client.until(await client.start(prompt="Go on."), status="completed")
    assert on_the_loop(audit) == []


async def test_reads_that_hang_in_one_workspace_leave_threads_for_another(project, model, tmp_path, monkeypatch):
    hanging, released, read_bytes = [], threading.Event(), Path.read_bytes

    def hang(path):
        if path.parent == project.root:
            hanging.append(path)
            released.wait(PATIENCE_S)
        return read_bytes(path)

    names = [project.write(f"{number}.txt", "text\n").name for number in range(8)]
    elsewhere = put(tmp_path.resolve() / "other" / "notes.txt", "far\n").parent
    model.will(together(*(call("read_file", file_path=name) for name in names)), run("cat notes.txt"), "Done.", "Done.")
    await project.open()
    monkeypatch.setattr(Path, "read_bytes", hang)
    try:
        await project.session.messages.send("Read them all.")
        await until(lambda: len(hanging) == len(names), patience_s=PATIENCE_S / 2)
        other = await project.host.open(replace(project.launch.session_options, folder=elsewhere), project.front_end)
        await other.send(Submit("Show the notes."))
        await other.idle()
        assert (other.state.status, project.state.status) == ("completed", "running")
    finally:
        released.set()
    assert (await project.settled()).status == "completed"
