"""What is carried out is what was previewed."""

import pytest

from support.screen import opened
from support.script import call
from wakeline.core import events as e
from wakeline.core.commands import Submit
from wakeline.core.errors import UsageError


def write(name, content="the agent's\n"):
    return call("write_file", file_path=name, content=content)


@pytest.fixture
async def worked(project, model):
    """Two turns, each of which made files."""
    await project.open(approvals="auto", agree=True)
    model.will(write("first"), "Made one.", write("second"), write("third"), "Made more.")
    await project.ask("Make a file")
    await project.ask("Make more")
    model.will(write("later"), "Made another.")


def while_asked(project, meanwhile):
    """The user agrees to each question, but only after that has happened."""
    project.while_asked = meanwhile


async def test_a_turn_taken_while_a_conflict_is_asked_about_is_not_rewound_with_it(project, worked):
    project.write("second", "mine\n")
    while_asked(project, lambda: project.ask("From the phone"))
    with pytest.raises(UsageError, match="conversation has moved on"):
        await project.slash("/rewind")
    assert (project.state.turns, project.read("second"), project.has("later")) == (3, "mine\n", True)


@pytest.mark.parametrize("saved", ["second", "third"])
async def test_a_file_saved_while_a_conflict_is_asked_about_stops_the_rewind(project, worked, saved):
    async def save():
        project.write(saved, "saved just now\n")

    project.write("second", "mine\n")
    while_asked(project, save)
    with pytest.raises(UsageError, match=f"{saved} changed"):
        await project.slash("/rewind")
    assert (project.state.turns, project.read(saved), project.events(e.Rewound)) == (2, "saved just now\n", [])


async def test_a_rename_or_a_notice_does_not_stop_a_rewind(project, worked):
    async def rename():
        await project.slash("/rename Other")
        project.session.journal.append(e.NoticeShown("Something else."))
        project.write("unrelated", "mine\n")

    project.write("second", "mine\n")
    while_asked(project, rename)
    assert "Rewound 1 turn" in await project.slash("/rewind")


async def test_a_refused_load_of_another_sessions_snapshot_makes_no_fork(project, worked):
    async def save():
        project.write("first", "saved just now\n")

    await project.slash("/snapshot save good")
    project.write("first", "mine\n")
    await project.open(agree=True)
    while_asked(project, save)
    with pytest.raises(UsageError, match="first changed"):
        await project.slash("/snapshot load good")
    assert (project.read("first"), len(await project.host.stored.all())) == ("saved just now\n", 1)


@pytest.mark.slow
async def test_the_app_shows_the_fresh_preview_when_a_file_was_saved_meanwhile(project, worked):
    await project.slash("/snapshot save good")
    project.write("first", "spoilt\n")
    await project.close()
    async with opened(project, resume="last") as screen:
        await screen.send("/snapshot load good")
        await screen.shows("1 file to restore")
        project.write("first", "saved just now\n")
        await screen.keys("r", "enter")
        await screen.shows("Nothing was done", "first changed", "saved just now")
        assert project.read("first") == "saved just now\n"
        await screen.keys("r", "enter")
        await screen.shows("Loaded the snapshot")
        assert project.read("first") == "the agent's\n"


@pytest.mark.slow
@pytest.mark.parametrize("keys", [["enter"], ["up", "down", "enter"], ["ctrl+f"]])
async def test_the_app_does_not_rewind_a_turn_that_came_while_its_screen_was_open(project, worked, keys):
    async def from_the_phone(handle):
        await handle.send(Submit("From the phone"))
        await handle.idle()

    await project.close()
    async with opened(project, resume="last", flags=project.flags(approvals="auto")) as screen:
        await screen.send("/rewind")
        await screen.shows("2 files to restore")
        await screen.behind_the_app(from_the_phone)
        await screen.keys(*keys)
        await screen.shows("Nothing was done", "The last 2 turns", "3 files to restore")
        assert (screen.app.state.turns, project.has("second")) == (3, True)
        await screen.keys("enter")
        await screen.shows("Rewound 2 turns")


@pytest.mark.slow
async def test_the_apps_dialog_closes_when_its_session_is_left(project, worked):
    await project.close()
    async with opened(project, resume="last") as screen:
        await screen.send("/rewind")
        await screen.shows("2 files to restore")
        screen.app.link.submit("/new")
        await screen.hides("2 files to restore")
