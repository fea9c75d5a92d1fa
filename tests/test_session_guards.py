"""Which of a session's guards outlast its run, and which loosenings do not."""

import shutil
from pathlib import Path

import pytest

from support.flows import Flow
from support.gateway import serving
from support.script import call, run
from wakeline.core import events as e
from wakeline.core.answers import Reply


def modes(session):
    return session.state.settings.approvals, session.state.settings.sandbox


async def switch(project, command):
    await project.switch(command)


async def reopen_when_idle(project):
    """Do what a gateway does with a session that nobody has used for a while."""
    session_id = project.session.journal.id
    await project.handle.close()
    await project.open_beside(session_id)


async def asks_before_a_command(project):
    project.model.will(run("touch made"), "Done.")
    return (await project.ask()).status == "waiting" and not project.has("made")


@pytest.mark.parametrize("way", ["resume", "/fork 1", "/new", "idle", "/rewind 1", "/clear"])
@pytest.mark.slow_variants
async def test_the_blacklist_mounts_and_stricter_modes_outlast(project, tmp_path, way):
    project.write("private/notes.txt", "not for the model")
    await project.ask()
    for command in ("/blacklist private", f"/whitelist beside={tmp_path / 'desktop'}", "/approvals strict"):
        await project.slash(command)
    if way == "resume":
        await project.reopen()
    elif way == "idle":
        await reopen_when_idle(project)
    elif way in ("/fork 1", "/new"):
        await switch(project, way)
    else:
        await project.slash(way)
    assert modes(project.session) == ("strict", False)
    assert "beside/" in await project.slash("/whitelist")
    assert "has blocked" in await project.use(call("read_file", file_path="private/notes.txt"))


async def test_a_gateway_serves_no_blocked_file_of_a_session_that_it_has_closed(project):
    project.write("private.txt", "not for anyone")
    await project.ask()
    await project.slash("/blacklist private.txt")
    query = {"path": "private.txt", "session_id": project.session.journal.id}
    await project.open()
    async with serving(project) as api:
        assert (await api.get("/files/text", params=query)).status_code == 403


async def test_a_guard_that_is_set_before_any_message_is_there_at_the_next_run(project, cli):
    await project.ask("An older session.")
    await project.close()
    await cli("-p", "/blacklist private")
    await cli("-c", "-p", "/approvals strict")
    assert "private" in (await cli("-c", "-p", "/blacklist"))[1]
    await cli("-p", "/sandbox on")
    await project.reopen()
    assert modes(project.session) == ("ask", True)


async def test_a_blocked_path_stays_blocked_though_its_name_is_masked_or_the_workspace_moves(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-made-up-0123456789abcdef")
    await project.ask()
    await project.slash(f"/blacklist private keys/{key}")
    await project.close()
    project.root = project.root.rename(project.root.with_name("moved"))
    await project.open(None, launch={"resume": project.ledger.parent.name, "workspace_given": True})
    paths = "private", f"keys/{key}", "other"
    assert [project.session.runtime.workspace.is_blocked(project.root / each) for each in paths] == [True, True, False]


@pytest.mark.parametrize("source", ["flag", "variable", "trusted for one run"])
@pytest.mark.slow_variants
async def test_a_loosening_covers_only_its_own_run(project, monkeypatch, source):
    with monkeypatch.context() as patch:
        if source == "variable":
            patch.setenv("WAKELINE_APPROVALS", "auto")
        elif source == "trusted for one run":
            project.write(".wakeline/config.json", {"approvals": "auto"})
        await project.open(launch={"trust": True}, **({"approvals": "auto"} if source == "flag" else {}))
        await project.ask()
        await reopen_when_idle(project)
    assert modes(project.session) == ("auto", False)
    await project.reopen()
    assert await asks_before_a_command(project)
    assert "--approvals auto" in project.told[-1]


async def test_what_a_flag_loosened_comes_back(project):
    await project.open(approvals="strict", sandbox=True)
    await project.ask()
    await project.reopen(approvals="edits", sandbox=False)
    await project.ask()
    await switch(project, "/fork")
    assert modes(project.session) == ("edits", False)
    await project.reopen()
    assert modes(project.session) == ("strict", True)


@pytest.mark.parametrize("then", ["finish", "a new message", "rewind", "fork"])
@pytest.mark.slow_variants
async def test_a_flag_covers_the_rest_of_its_turn_and_no_more(project, model, then):
    await project.open(approvals="auto", max_iterations=1)
    model.will(run("touch first"), run("touch second"), "Done.")
    assert (await project.ask()).status == "limit"
    await project.reopen()  # A run that only looks does not use it up.
    await project.reopen(max_iterations=9)
    if then == "finish":
        assert ((await project.resume()).status, project.has("second")) == ("completed", True)
    elif then == "rewind":
        await project.slash("/rewind 1")
    elif then == "fork":
        await switch(project, "/fork")
    if then != "a new message":
        assert modes(project.session) == ("ask", False)
    assert await asks_before_a_command(project)


async def test_a_flag_does_not_cover_a_turn_that_its_run_left_alone(project):
    assert await asks_before_a_command(project)
    await project.reopen(approvals="auto")
    await project.reopen()
    assert ((await project.resume()).status, project.has("made")) == ("waiting", False)


async def test_a_typed_mode_is_that_sessions_own_and_is_told_of(project):
    project.configure(sandbox=True)
    await project.ask()
    await project.slash("/approvals auto")
    await project.slash("/sandbox off")
    await project.reopen(approvals="auto")
    await project.reopen()
    assert (modes(project.session), "/approvals ask" in " ".join(project.told)) == (("auto", False), True)
    await switch(project, "/new")
    assert modes(project.session) == ("ask", True)


async def test_a_session_that_the_first_release_stored_in_auto_asks_again(project):
    shutil.copytree(Path(__file__).parent / "stored/0.1.0/home", project.home)
    await project.open(launch={"resume": "finished", "workspace_given": True})
    assert project.events(e.SettingsChanged)[0].settings.approvals == "auto"
    assert await asks_before_a_command(project)


async def test_settings_that_become_stricter_hold_from_the_next_message(project):
    project.configure(approvals="auto")
    await project.ask()
    project.configure(approvals="strict")
    assert await asks_before_a_command(project)


async def test_a_flow_with_no_model_keeps_its_modes(project, cli):
    flow = Flow()
    flow.start >> flow("ask_user", prompt="Go?") >> flow("read_file", file_path="sample.json")
    assert (await cli("flow", "run", flow.save(project), "--approvals", "strict", "--sandbox"))[0] == 3
    await project.reopen()
    assert modes(project.session) == ("strict", True)
    assert (await project.answer(Reply, "yes")).status == "waiting"
