"""What a front end can do with a handle on a session, and what it cannot."""

import asyncio
import sys
import threading
import traceback
from dataclasses import replace

import pytest

from support import toy_front_end
from support.gateway import serving
from support.project import put, until
from support.script import call, run, say
from wakeline.config.schema.server_entries import read_server
from wakeline.core.answers import Approve
from wakeline.core.commands import Pause, RunFlow, SaveConfig, Submit, Unpause
from wakeline.core.errors import UsageError
from wakeline.host.display.items import Call
from wakeline.host.errors import ForbiddenError
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.handle import Switched
from wakeline.host.handle.updates import CallChanged, ConversationReplaced, OptionalUpdates, Surroundings
from wakeline.host.options import Access, SessionOptions
from wakeline.host.screens import PreviewRewind
from wakeline.host.slash.callers import LocalOnly
from wakeline.host.slash.command import Command
from wakeline.host.slash.registry import COMMANDS


async def another_handle(project, **abilities):
    """A second front end's, on the project's session."""
    options = project.launch.session_options.for_stored(project.handle.id)
    return await project.host.open(options, FrontEnd(**abilities))


def heard_by(handle, extras=OptionalUpdates.NONE):
    updates = []
    handle.subscribe(updates.append, extras)
    return updates


async def test_a_toy_front_end_prints_a_conversation_and_approves_its_calls(project, model, capsys):
    model.will(run("touch made"), "Made it.", call("ask_user", question="Which?"), "That one then.")
    await toy_front_end.converse(project.root, project.flags(), ["Make a file", "/new", "/halp", "Ask me", "That"])
    assert capsys.readouterr().out.splitlines() == [
        "Run touch made: queued",
        "Run touch made: waiting",
        "Run touch made: running",
        "Run touch made: ok",
        "Made it.",
        "There is no command /halp. Did you mean /help? /help lists them; /task sends any text as it is.",
        "Ask: Which?: queued",
        "Ask: Which?: waiting",
        "Ask: Which?: ok",
        "That one then.",
    ]
    assert project.has("made")


async def test_a_subscriber_gets_only_the_extras_that_it_asks_for(project, model):
    model.will(run("true"), "Done.")
    await project.open(approvals="auto")
    plain = heard_by(project.handle)
    full = heard_by(project.handle, OptionalUpdates.CALLS | OptionalUpdates.CONVERSATION | OptionalUpdates.SURROUNDINGS)
    await project.ask()
    await project.slash("/rewind")
    extras = {CallChanged, ConversationReplaced, Surroundings}
    await until(lambda: extras <= set(map(type, full)))
    assert extras.isdisjoint(map(type, plain))


async def test_each_front_end_of_a_session_gets_the_screens_that_it_has(project):
    await project.ask()
    with_screens = await another_handle(project, screens=frozenset([PreviewRewind]))
    assert isinstance((await with_screens.send(Submit("/rewind"))).screen, PreviewRewind)
    assert project.state.turns == 1
    assert "Rewound 1 turn" in await project.slash("/rewind")


async def test_a_session_stays_open_until_its_last_handle_is_closed(project):
    await project.ask()
    other = await another_handle(project)
    await project.handle.close()
    with pytest.raises(UsageError, match="no longer open"):
        await project.slash("/status")
    assert other.id in (await other.send(Submit("/status"))).text
    await other.close()
    assert project.host.views() == []


async def test_two_front_ends_that_open_a_stored_session_at_once_share_it(project):
    await project.ask()
    await project.handle.close()
    first, second = await asyncio.gather(another_handle(project), another_handle(project))
    await first.send(Submit("/rename Shared"))
    assert second.state.name == "Shared"


async def test_a_switch_hands_over_a_new_handle_and_closes_the_old(project):
    await project.open()
    handle = await project.host.open(project.launch.session_options, FrontEnd())
    updates = heard_by(handle)
    outcome = await handle.send(Submit("/new"))
    assert [update.handle for update in updates if isinstance(update, Switched)] == [outcome.switched_to]
    assert {view.id for view in project.host.views()} == {project.handle.id, outcome.switched_to.id}


async def test_a_turn_that_waits_can_be_paused_and_unpaused(project, model):
    model.will(run("touch made"), "Done.")
    await project.ask()
    await project.handle.send(Pause())
    assert project.state.status == "paused"
    await project.handle.send(Unpause())
    assert (await project.settled()).status == "waiting"
    assert (await project.answer(Approve)).status == "completed"
    with pytest.raises(UsageError, match="Nothing is running"):
        await project.handle.send(Pause())


async def test_a_call_is_shown_as_running_only_while_its_process_lives(project, model):
    def stages():
        return [item.stage for item in project.handle.chat().items if isinstance(item, Call)]

    model.will(run("touch begun; sleep 60"), say("Done."))
    await project.open(approvals="auto")
    await project.handle.send(Submit("Go"))
    await until(lambda: project.has("begun"))
    assert stages() == ["running"]
    at_the_crash = project.ledger.read_bytes()
    await project.close()
    project.ledger.write_bytes(at_the_crash)
    await project.reopen()
    assert stages() == ["may_have_run"]


async def test_trust_grants_and_servers_are_given_to_one_session(project, model):
    project.write(".wakeline/config.json", {"maxIterations": 7})
    await project.open()
    servers = {"extra": read_server("extra", {"command": "true", "disabled": True})}
    options = SessionOptions(project.root, flags=project.flags())
    access = Access(trust=True, allow=("touch*",), servers=servers)
    given = await project.host.open(replace(options, access=access), FrontEnd())
    plain = await project.host.open(options, FrontEnd())
    for handle, expected in ((given, (7, True, True)), (plain, (200, False, False))):
        grants = (await handle.send(Submit("/permissions"))).text
        listed = (await handle.send(Submit("/mcp list"))).text
        assert (handle.state.settings.max_iterations, "touch*" in grants, "extra" in listed) == expected


async def test_what_was_given_for_one_folder_holds_again_on_coming_back_to_it(project):
    project.write("other/file", "")
    await project.open(launch={"allow": ("touch*",)})
    await project.switch("/workspaces other")
    assert "touch*" not in await project.slash("/permissions")
    await project.switch("/workspaces ..")
    assert "touch*" in await project.slash("/permissions")


def test_a_command_must_say_who_may_run_it():
    with pytest.raises(TypeError, match="callers"):
        Command("new-one", None, "", "Do something")


async def test_a_remote_front_end_is_refused_what_is_local_by_any_name(project):
    await project.open()
    remote = await another_handle(project, is_remote=True)
    local = [command for command in COMMANDS if isinstance(command.callers, LocalOnly)]
    names = [name for command in local for name in (command.name, *command.aliases)]
    assert {"quit", "q", "workspace", "web", "login"} <= set(names)
    for command in (*(Submit(f"/{name.upper()}") for name in names), RunFlow("build"), SaveConfig({"sandbox": False})):
        with pytest.raises(ForbiddenError, match="only in the terminal"):
            await remote.send(command)


@pytest.mark.parametrize(("body", "folder"), [("$ARGUMENTS", None), ("Review @$1", "..")])
async def test_a_remote_front_end_cannot_attach_an_outside_file_through_a_custom_command(project, model, body, folder):
    outside = put(project.root.parent / "private.txt", "not for browsers")
    put(project.home / "commands" / "look.md", body)
    await project.open()
    remote = await another_handle(project, is_remote=True, stays_open=True)
    with pytest.raises(ForbiddenError, match="outside the workspace"):
        await remote.send(Submit(f"/look {folder or outside.parent}/private.txt"))
    assert model.requests == []


async def test_a_command_may_itself_mention_an_outside_file_whoever_runs_it(project, model):
    outside = put(project.root.parent / "style.txt", "Use tabs.")
    put(project.home / "commands" / "tidy.md", f"Tidy $1 as @{outside} says.")
    await project.open()
    remote = await another_handle(project, is_remote=True)
    await remote.send(Submit("/tidy main.py"))
    assert (await project.settled()).status == "completed"


# A turn's own steps are the engine's, and a line of the ledger must be on the disk before anything follows it.
_NOT_THE_HOSTS = ("/wakeline/engine/", "/wakeline/providers/", "<frozen importlib")
_disk_watchers = []


def _audit(event, arguments):
    if _disk_watchers and event in ("open", "os.scandir", "os.listdir", "os.rename"):
        _disk_watchers[-1](arguments[0])


sys.addaudithook(_audit)  # There is no way to remove one.


@pytest.fixture
def disk_use_on_the_loop(tmp_path):
    """The places in the host and the gateway that have used the test's files on the event loop's thread."""
    places = set()
    loop_thread = threading.current_thread()

    def note(path):
        if threading.current_thread() is not loop_thread or not str(path).startswith(str(tmp_path)):
            return
        frames = [(frame.f_code.co_filename, frame.f_code.co_qualname) for frame, _ in traceback.walk_stack(None)]
        if any(name == "Journal.append" or any(part in file for part in _NOT_THE_HOSTS) for file, name in frames):
            return
        ours = [name for file, name in frames if "/wakeline/host/" in file or "/wakeline/gateway/" in file]
        if ours:
            places.add(f"{ours[0]}: {path}")

    _disk_watchers.append(note)
    yield places
    _disk_watchers.remove(note)


async def test_neither_the_host_nor_the_gateway_waits_for_the_disk_on_the_loop(project, model, disk_use_on_the_loop):
    put(project.home / "commands" / "greet.md", "Say hello.")
    project.write(".wakeline/config.json", {"maxIterations": 7})
    model.will(run("touch made"), "Done.")
    await project.open(agree=True)
    await project.ask()
    await project.answer(Approve, "workspace")
    closed = project.handle.id
    await project.open(agree=True)
    for text in ("/greet", "/help", "/rules", "/skills", "/sessions", "/rename Mine", "/theme list", "/permissions"):
        await project.slash(text)
        await project.settled()
    await project.switch("/fork")
    async with serving(project) as api:
        for path in ("/about", "/sessions", "/runs", "/bundles", f"/sessions/{closed}/events/0"):
            await api.read(path)
        await api.read("/files/text", path="made")
        await api.submit(closed, "/status")
        await api.until(await api.start(prompt="Go"), status="completed")
    assert disk_use_on_the_loop == set()
