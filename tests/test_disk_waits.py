"""All sessions share one event loop, so none may wait for a disk on it."""

import threading
from dataclasses import replace
from pathlib import Path

import pytest

from support.disk_audit import DiskAudit
from support.documents import plain_png
from support.project import PATIENCE_S, put, until
from support.script import call, run, together, verdict
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.commands import Submit

PATCH = "*** Begin Patch\n*** Add File: new/added.py\n+x = 1\n*** Delete File: old.txt\n*** End Patch"
COMMANDS = (
    *("/help", "/status", "/diff", "/rules", "/why", "/skills", "/budget", "/memory", "/jobs", "/jobs 1", "/sessions"),
    *("/rename Mine", "/approvals edits", "/memorize Pears", "/recall Pears", "/snapshot save here", "/snapshot list"),
    *("/compact", "/spans", "/rewind --yes", "/redo --yes", "/snapshot load here --yes", "/clear", "/fork", "/new"),
)
EXCUSED = (
    "host.__init__",  # No session is open yet.
    "bodies.diff_body",  # These two store a blob that the line being appended names.
    "journal._seal",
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
        for command in ("/memorize Pears", f"/whitelist {library}", "/blacklist src", "/permissions allow read:../doc"):
            await project.slash(command)
        await project.ask("Change @lib/notes.txt")
        await approve_all(project)
        assert failures(project) == []
        await project.reopen()
    assert on_the_loop(audit) == []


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
