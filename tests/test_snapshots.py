"""Named snapshots, and freeing what no session needs."""

import json
import threading

import pytest

from support.script import call, run
from support.trees import contents
from wakeline.core.errors import UsageError
from wakeline.host.storage.deletion import delete_session
from wakeline.ledger import scanner
from wakeline.ledger.store import Store
from wakeline.ledger.unused_blobs import prune


def blobs(project):
    return {path.read_bytes() for path in project.home.glob("state.d/blobs/??/*")}


async def test_a_snapshot_brings_back_conversation_plan_memory_and_files_and_the_load_can_be_undone(project):
    project.write("a", "1")
    await project.open(approvals="auto", agent="memact")
    await project.use(call("update_plan", todos=["Early"]), call("update_memory", block="references", added=["Kept."]))
    assert "1 turn and 1 file" in await project.slash("/snapshot save It's good")
    saved, then = contents(project.root), project.state
    await project.use(run("rm a; touch b"), call("update_plan", todos=["Late"]))
    await project.slash("/memory clear references")
    project.write("mine", "by hand")
    later, now = contents(project.root), project.state

    text = await project.slash("/snapshot load it's GOOD --restore *")

    assert "Your mine is kept as" in text and "Kept." in await project.slash("/memory")
    assert (contents(project.root), project.state.plan, project.state.turns) == (saved, then.plan, 1)
    await project.reopen()
    await project.slash("/undo")
    assert "Kept." not in await project.slash("/memory")
    assert (contents(project.root), project.state.plan, project.state.turns) == (later, now.plan, 2)
    await project.slash("/snapshot load good --chat")
    assert (contents(project.root), project.state.turns) == (later, 1)


async def test_a_snapshot_leaves_what_was_ignored_when_it_was_saved(project):
    project.write(".gitignore", "data/\n")
    project.write("data/rows", "dear")
    assert "Left out as ignored or too large: data" in await project.slash("/snapshot save s")
    project.write(".gitignore", "")
    await project.slash("/snapshot load s --restore .gitignore")
    assert (project.read("data/rows"), project.read(".gitignore")) == ("dear", "data/\n")


async def test_another_sessions_snapshot_is_listed_loaded_as_a_fork_and_deleted(project):
    await project.use(run("echo 1 > a"))
    await project.slash("/snapshot save first")
    await project.use(run("echo 2 > a"))
    await project.open()
    assert "first" in await project.slash("/snapshot list")
    await project.switch("/snapshot load first")
    assert (project.read("a"), project.state.turns) == ("1\n", 1)
    await project.slash("/undo")
    assert project.read("a") == "2\n"
    await project.slash("/snapshot delete first")
    assert "No snapshots" in await project.slash("/snapshot list")


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("save", "Use /snapshot"),
        ("save ONE", "There is a snapshot"),
        ("load on", "Did you mean"),
        ("delete onc", "whole name"),
    ],
)
async def test_a_wrong_snapshot_command_says_why(project, command, complaint):
    for name in ("one", "once"):
        await project.slash(f"/snapshot save {name}")
    with pytest.raises(UsageError, match=complaint):
        await project.slash(f"/snapshot {command}")


async def test_prune_frees_what_only_deleted_sessions_and_snapshots_needed(project, cli):
    project.write("a", "of the first session")
    await project.use(run("rm a"))
    first = project.session.journal.id
    await project.open(approvals="auto")
    for text in ("of a deleted snapshot", "of a kept snapshot"):
        project.write("a", text)
        await project.slash(f"/snapshot save {text}")
    await project.slash("/snapshot delete of a deleted snapshot")
    project.write("a", "of a turn")
    await project.use(run("rm a"))
    await project.close()
    await cli("sessions", "delete", first)
    before = blobs(project)
    assert "Would free" in (await cli("sessions", "prune", "--dry-run"))[1] and blobs(project) == before
    freed = json.loads((await cli("sessions", "prune", "--json"))[1])
    assert freed["bytes"] == sum(map(len, before - blobs(project)))
    assert {each for each in blobs(project) if each.startswith(b"of ")} == {b"of a kept snapshot", b"of a turn"}
    await project.reopen()
    await project.slash("/rewind")
    assert project.read("a") == "of a turn"
    await project.slash("/snapshot load kept --restore a")
    assert project.read("a") == "of a kept snapshot"


async def test_prune_spares_what_another_process_has_stored_and_not_yet_named(project):
    other = Store.at().blobs
    digest = other.put(b"pasted, and not yet sent")
    assert "Freed 0 bytes" in project.command("sessions", "prune").stdout
    assert other.get(digest)
    other.close()
    assert "in 1 blob" in project.command("sessions", "prune").stdout


@pytest.mark.slow
async def test_a_session_that_works_while_prunes_run_loses_nothing(project, monkeypatch):
    monkeypatch.setattr(scanner, "_WORTH_SAVING", 1)
    for number in range(30):
        project.write(f"f{number}", f"text {number}")
    before, done = contents(project.root), threading.Event()

    def keep_pruning():
        while not done.wait(0.002):
            prune(Store.at())

    pruner = threading.Thread(target=keep_pruning)
    pruner.start()
    try:
        for _ in range(4):  # Each finds the last one's list of what it read, with its blobs being deleted.
            await project.use(run("rm f*"))
            await project.slash("/rewind")
            assert contents(project.root) == before
            session_id = project.session.journal.id
            await project.close()
            delete_session(Store.at(), session_id)
    finally:
        done.set()
        pruner.join()
