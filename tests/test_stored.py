"""What each release stored must open, resume and rewind for ever. The folders in stored/ are never written again."""

import json
import shutil
from pathlib import Path

import pytest

from support.stored import PLACE
from wakeline.core.answers import Approve, Reply
from wakeline.core.values import Note, Statement
from wakeline.ledger.store import Store


@pytest.fixture(params=["0.1.0"])
def printed(request, project):
    """Puts that release's files in place, and gives what it printed of them."""
    folder = Path(__file__).parent / "stored" / request.param
    shutil.copytree(folder / "home", project.home)
    for file in (folder / "workspace").iterdir():
        project.write(file.name, file.read_bytes()).chmod(0o644)
    return json.loads((folder / "printed.json").read_text())


def holds(now, then):
    """A later version may print more fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    return now == then


async def reopen(project, name):
    await project.open(launch={"resume": name, "workspace_given": True})


@pytest.mark.parametrize("index", ["kept", "lost"])
async def test_every_session_and_request_reads_as_it_did(project, cli, printed, index):
    if index == "lost":
        (project.home / "state.json").unlink()
    for name, then in printed.items():
        code, shown, warnings = await cli("sessions", "show", name, "--json")
        assert (code, warnings, holds(json.loads(shown), then["show"])) == (0, "", True), shown
        assert len((await cli("logs", "runtime", name, "--json"))[1].splitlines()) == then["events"]
        calls = map(json.loads, (await cli("logs", "provider", name, "--json"))[1].splitlines())
        assert [bool(each["request"] and each["response"]) for each in calls] == [True] * then["calls"]
    memory_store, workspace = Store.at().memory_store, str(PLACE / "workspace")
    assert [note.text for note in memory_store.read(Note, workspace)] == ["Ripe in May"]
    assert Statement("current_context", "Likes pears") in memory_store.read(Statement, workspace)


async def test_a_pending_approval_is_answered(project, printed):
    await reopen(project, "pending")
    assert (await project.answer(Approve)).status == "completed"
    assert project.read("asked.txt") == "approved\n"


async def test_a_flow_goes_on_without_repeating_a_step(project, model, printed):
    await reopen(project, "flow")
    assert (await project.answer(Reply, "figs")).response == "Green ADA figs"
    assert not model.requests


async def test_a_conversation_goes_on_and_back_even_after_a_prune(project, model, cli, printed):
    def files():
        return {path.name: path.read_text() for path in project.root.glob("*.txt")}

    await cli("sessions", "prune")
    await reopen(project, "finished")
    await project.ask()
    assert all(words in model.last.text for words in ("They changed the fruit.", "Tidied.", "Likes pears"))
    await project.slash("/rewind 3")
    assert files() == {"fruit.txt": "plums\n", "old.txt": "to be deleted\n"}
    await project.slash("/redo")
    assert files() == {"fruit.txt": "pears\n", "new.txt": "made\n"}
    await project.slash("/snapshot load pears")
    assert (files(), project.state.turns) == ({"fruit.txt": "pears\n", "old.txt": "to be deleted\n"}, 1)
