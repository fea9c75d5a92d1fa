"""Blame names the session, request and model behind each line, and says nothing where it cannot know."""

import json

import pytest

from support.reviewing import LINES, by_hand, make_repository, replaced
from support.script import call, run


async def asked(project, request, *replies):
    project.model.will(*replies, "Done.")
    await project.ask(request)


async def requests(project, name="a.txt"):
    """The request behind each line that has one, by the line's text."""
    authors = await project.handle.changes.blame(name)
    lines = project.read(name).splitlines()
    return {line: author.request for line, author in zip(lines, authors, strict=True) if author}


@pytest.fixture
async def worked(project):
    project.write("a.txt", LINES)
    await project.open(approvals="auto")
    await asked(project, "First", replaced("line 3", "three"), replaced("line 4", "four"))
    await project.open(approvals="auto")
    await asked(project, "Second", replaced("line 20", "twenty"))
    return project


async def test_the_command_gives_ranges_for_a_file_or_a_line(worked):
    by_hand(worked, "line 1\n", "mine\nline 1\n")
    ranges = json.loads(worked.command("blame", "a.txt", "--json").stdout)
    assert [(each["start"], each["end"], each["request"]) for each in ranges] == [
        *((1, 3, None), (4, 4, "First"), (5, 5, "First"), (6, 20, None), (21, 21, "Second"), (22, 31, None))
    ]
    assert ranges[0] == dict.fromkeys(("session_id", "request", "model", "seq")) | {"start": 1, "end": 3}
    assert (ranges[4]["session_id"], ranges[4]["model"]) == (worked.handle.id, "openai/scripted")
    [line] = worked.command("blame", "a.txt:21").stdout.splitlines()
    assert line.startswith("21 ") and line.endswith("openai/scripted  Second")
    for place, why in [("a.txt:99", "has 31 lines"), ("b.txt", "not there"), (".", "not a file")]:
        result = worked.command("blame", place)
        assert result.returncode == 2 and why in result.stderr


async def test_a_line_that_the_user_rewrote_is_nobodys(worked):
    by_hand(worked, "three", "three!")
    assert await requests(worked) == {"four": "First", "twenty": "Second"}


async def test_lines_are_followed_through_renames_by_the_agent_and_by_the_user(worked):
    await asked(worked, "Move it", run("mv a.txt b.txt; echo end >> b.txt"))
    (worked.root / "b.txt").rename(worked.root / "c.txt")
    by_hand(worked, "line 9\n", "", "c.txt")
    expected = {"three": "First", "four": "First", "twenty": "Second", "end": "Move it"}
    assert await requests(worked, "c.txt") == expected
    await asked(worked, "Again", replaced("line 1", "one", "c.txt"))
    assert await requests(worked, "c.txt") == expected | {"one": "Again"}


async def test_a_line_that_a_revert_or_a_rewind_brings_back_has_its_first_author(worked):
    expected = await requests(worked)
    await asked(worked, "Third", replaced("three", "3"), replaced("line 28", "x"))
    await worked.slash("/revert a.txt --turn --hunk 1")
    assert await requests(worked) == expected | {"x": "Third"}
    await worked.slash("/rewind")
    assert await requests(worked) == expected


async def test_a_fork_takes_no_credit_for_its_parents_lines(worked):
    parent = worked.handle.id
    await worked.switch("/fork")
    assert (await worked.handle.changes.blame("a.txt"))[19].session_id == parent


async def test_lines_that_git_brought_or_that_the_agent_only_moved_are_not_its_own(project):
    make_repository(project)
    by_hand(project, "line 5\n", "stashed\n")
    project.git("stash")
    await project.open(approvals="auto")
    await asked(project, "Pop", run("git stash pop"))
    moved = project.read("a.txt").replace("line 1\n", "") + "line 1\nnew\n"
    await asked(project, "Move", call("write_file", file_path="a.txt", content=moved))
    assert await requests(project) == {"new": "Move"}


async def test_it_works_in_a_session_that_keeps_nothing(project):
    await project.open(approvals="auto", launch={"no_state": True})
    await asked(project, "Make it", run("echo one > a.txt"))
    assert await requests(project) == {"one": "Make it"}


async def test_a_line_that_a_later_step_moved_is_not_that_steps(worked):
    await asked(worked, "Sort", run("sed -i -e /three/d -e '25a three' a.txt"))
    await asked(worked, "Split", run("tail -n 2 a.txt > b.txt; echo new >> b.txt; sed -i '29,$d' a.txt"))
    assert (await requests(worked))["three"] == "First"
    assert await requests(worked, "b.txt") == {"new": "Split"}


async def test_nobody_is_named_for_what_is_left_of_a_file_that_was_too_large_to_follow(project):
    project.write("a.txt", LINES + "x" * 1_000_000)
    await project.open(approvals="auto")
    await asked(project, "Trim", run("sed -i '$d' a.txt"))
    assert await requests(project) == {}


async def test_a_step_that_is_tried_again_belongs_to_its_own_request_and_not_to_a_rewound_one(worked):
    [step] = [record.seq for record in worked.session.journal.records if getattr(record.event, "calls", None)]
    await asked(worked, "Abandoned", replaced("line 9", "nine"))
    await worked.slash(f"/rewind --to {step} --yes")
    worked.model.will(replaced("line 20", "20"), "Done.")
    await worked.resume()
    assert (await requests(worked))["20"] == "Second"
