"""/diff shows what stands of the agent's changes, and /revert takes some of them back."""

import pytest

from support.reviewing import LINES, by_hand, changed_lines, replaced
from support.script import call, run
from wakeline.core import events as e
from wakeline.core.errors import WakelineError
from wakeline.engine.rewind import attribution


@pytest.fixture
async def edited(project):
    project.write("a.txt", LINES)
    await project.use(replaced("line 3", "three"), replaced("line 25", "twenty-five"))
    return project


async def test_a_file_goes_back_with_the_users_own_edits_kept_and_redo_reverses_that(edited, model):
    by_hand(edited, "line 4\n", "mine\n")
    both = edited.read("a.txt")
    assert changed_lines(await edited.slash("/diff session")) == ["-line 3", "+three", "-line 25", "+twenty-five"]
    assert "Took back the changes to a.txt" in await edited.slash("/revert a.txt")
    assert edited.read("a.txt") == LINES.replace("line 4\n", "mine\n")
    assert "no file" in await edited.slash("/diff session") and "no file" in await edited.slash("/diff")
    assert [event.cause for event in edited.events(e.Rewound)] == ["revert"]

    assert "Undid the revert" in await edited.slash("/redo")
    assert edited.read("a.txt") == both
    assert len(changed_lines(await edited.slash("/diff"))) == 4


async def test_one_hunk_goes_back_and_the_model_is_told_which(edited, model):
    await edited.slash("/revert a.txt --hunk 2")
    assert edited.read("a.txt") == LINES.replace("line 3\n", "three\n")
    for span in ("turn", "session"):
        assert changed_lines(await edited.slash(f"/diff {span}")) == ["-line 3", "+three"]
    model.will("Noted.")
    await edited.ask()
    assert "taken back the change at a.txt:25" in str(model.last.messages)


async def test_lines_that_the_user_has_rewritten_stay_and_are_named(edited):
    by_hand(edited, "three", "three, and mine")
    assert "Left as it is, since you, or something else, changed it afterwards: a.txt:3" in await edited.slash(
        "/revert a.txt"
    )
    assert edited.read("a.txt") == LINES.replace("line 3\n", "three, and mine\n")
    assert "nothing has changed" in await edited.slash("/revert a.txt")


async def test_a_turns_hunk_goes_back_to_what_the_turn_before_left(edited):
    await edited.use(replaced("three", "3"))
    await edited.slash("/revert --turn a.txt")
    assert "three\n" in edited.read("a.txt")
    await edited.slash("/revert a.txt --hunk 2")
    assert "no file" in await edited.slash("/diff")
    assert changed_lines(await edited.slash("/diff session")) == ["-line 3", "+three"]
    assert len(changed_lines(await edited.slash("/diff 1"))) == 4


@pytest.mark.parametrize("adds", [True, False], ids=["added", "removed"])
async def test_a_block_among_blank_lines_leaves_no_trace_once_it_is_taken_back(project, adds):
    short = "def a():\n    pass\n\n\ndef c():\n    pass\n" + LINES
    long = short.replace("def c", "def b():\n    pass\n\n\ndef c")
    before, after = (short, long) if adds else (long, short)
    project.write("a.txt", before)
    await project.use(call("write_file", file_path="a.txt", content=after), replaced("line 25", "x"))
    by_hand(project, "line 15\n", "mine\n")
    await project.slash("/revert a.txt --hunk 1")
    for span in ("turn", "session"):
        assert changed_lines(await project.slash(f"/diff {span}")) == ["-line 25", "+x"]


async def test_new_deleted_renamed_and_binary_files_modes_and_links_go_back(project):
    project.write("gone.txt", "kept\n")
    project.write("old name.txt", LINES)
    project.write("logo.bin", b"\0\1")
    project.write("run.sh", "true\n").chmod(0o644)
    await project.use(
        run("mkdir -p new/deep; echo x > new/deep/x; rm gone.txt; mv old* moved.txt; echo more >> moved.txt"),
        run("printf '\\0\\2' > logo.bin; chmod +x run.sh; ln -s run.sh link"),
    )
    shown = await project.slash("/diff")
    assert "moved.txt was renamed from old name.txt." in shown and "-line 1" not in shown
    assert "Its mode goes from 644 to 755" in shown
    await project.slash("/revert old name.txt")
    assert project.read("old name.txt") == LINES and not project.has("moved.txt")
    await project.slash("/revert .")
    assert sorted(path.name for path in project.root.iterdir()) == ["gone.txt", "logo.bin", "old name.txt", "run.sh"]
    assert (project.root / "logo.bin").read_bytes() == b"\0\1" and (
        project.root / "run.sh"
    ).stat().st_mode & 0o777 == 0o644
    assert "no file" in await project.slash("/diff session")


async def test_a_new_file_keeps_what_the_user_added_and_a_renamed_one_its_new_name(project):
    project.write("a.txt", LINES)
    await project.use(run("echo theirs > new.txt; mv a.txt b.txt"), replaced("line 3", "three", "b.txt"))
    project.write("new.txt", "theirs\nmine\n")
    by_hand(project, "line 20\n", "mine\n", "b.txt")
    assert "the name of b.txt" in await project.slash("/revert new.txt @b.txt")
    assert (project.read("new.txt"), project.read("b.txt")) == ("mine\n", LINES.replace("line 20\n", "mine\n"))


async def test_odd_bytes_and_line_endings_come_back_as_they_were(project):
    project.write("a.txt", b"caf\xe9\r\nlast")
    await project.use(run("printf '\\r\\nmore\\r\\n' >> a.txt"))
    project.write("a.txt", b"caf\xe9\r\nlast\r\nmore\r\nmine\r\n")
    await project.slash("/revert a.txt")
    assert (project.root / "a.txt").read_bytes() == b"caf\xe9\r\nlast\r\nmine\r\n"


async def test_a_secret_file_is_taken_back_without_being_shown(project):
    project.write(".env", "A=plain-old-value\n")
    await project.use(run("echo B=another-value >> .env"))
    assert await project.slash("/diff") == ".env was changed. Its contents are not shown."
    await project.slash("/revert .env")
    assert project.read(".env") == "A=plain-old-value\n"


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("/revert", "Use /revert PATH"),
        ("/revert a.tx", "Did you mean a.txt?"),
        ("/revert a.txt --hunk 3", "has 2 hunks"),
        ("/revert a.txt --hunk x", "Give a number"),
        ("/revert a.txt nowhere.txt", "stands in nowhere.txt"),
        ("/revert --preview 0123 a.txt", "changed after you were shown"),
    ],
)
async def test_a_revert_that_cannot_be_meant_changes_nothing(edited, command, why):
    before = edited.read("a.txt")
    with pytest.raises(WakelineError, match=why):
        await edited.slash(command)
    assert edited.read("a.txt") == before and not edited.events(e.Rewound)


async def test_a_change_that_may_be_the_users_is_asked_about_and_otherwise_kept(project, monkeypatch):
    monkeypatch.setattr(attribution, "TIME_TO_SAVE_S", 0)
    project.write("a.txt", LINES)
    await project.use(run("sed -i 1d $(echo n.gkg | tr n-za-m a-z)"))
    await project.slash("/revert a.txt")
    assert project.read("a.txt") != LINES
    await project.reopen(agree=True)
    await project.slash("/revert a.txt")
    assert project.read("a.txt") == LINES and "a.txt, although" in project.offers[-1].title


async def test_a_doubt_that_no_hunk_shows_is_in_the_heading_as_a_screen_does_not_ask(project, monkeypatch):
    monkeypatch.setattr(attribution, "TIME_TO_SAVE_S", 0)
    project.write("a.bin", b"\0")
    project.write(".gitignore", "data/\n")
    project.write("data/x", "precious\n")
    await project.use(run("echo >> $(echo n.ova | tr n-za-m a-z)"), run("cat data/x > copy.txt; rm -r data"))
    binary, copy = (await project.handle.changes.in_span("session")).files
    assert "may be yours" in binary.heading and "only copy" in copy.heading


async def test_the_model_is_not_told_the_name_of_each_of_very_many_files(project):
    await project.use(run("mkdir d; cd d; touch $(seq 120)"))
    await project.slash("/revert d")
    assert project.events(e.Rewound)[0].note.count("the changes to") == 50
