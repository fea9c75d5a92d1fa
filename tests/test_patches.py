"""A patch is one call, with one approval, and every guard holds for each of its files."""

import asyncio
import json
import resource
import signal

import pytest

from support.patches import envelope, files_in, patch
from support.project import put, until
from support.screen import WIDE, opened
from support.script import by_purpose, call, run
from test_attribution import Held, other  # noqa: F401
from wakeline.config.disk.atomic_write import folder_locked
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.values import Grant
from wakeline.engine.context.work_done import describe_work
from wakeline.tools.files import writer

EDIT = ("*** Update File: app.py", "@@", "-a = 1", "+a = 2")
ADD = ("*** Add File: pkg/new.py", "+b = 1")
MOVE = ("*** Update File: old.txt", "*** Move to: docs/moved.txt", "@@", " kept", "+more")
DELETE = ("*** Delete File: empty.txt",)
WHOLE = (*EDIT, *ADD, *MOVE, *DELETE)
BEFORE = {"app.py": b"a = 1\n", "old.txt": b"kept\n", "empty.txt": b""}
AFTER = {"app.py": b"a = 2\n", "pkg/new.py": b"b = 1\n", "docs/moved.txt": b"kept\nmore\n"}
FIRST_REQUEST_BYTES = 8500


@pytest.fixture(autouse=True)
def files(project):
    for name, content in BEFORE.items():
        project.write(name, content)


@pytest.mark.slow
async def test_one_approval_shows_every_file_and_a_rewind_takes_all_of_them_back(project, model):
    (project.root / "old.txt").chmod(0o750)
    model.will(patch(*WHOLE), "Done.")
    await project.ask()
    asked = project.state.pending
    assert asked.summary == "Change 4 files: app.py, pkg/new.py, docs/moved.txt and 1 more"
    for line in ("+a = 2", "+b = 1", "--- old.txt\n+++ docs/moved.txt", "+more", "--- empty.txt\n+++ /dev/null"):
        assert line in asked.preview
    assert files_in(project.root) == BEFORE

    project.write("old.txt", "mine\nkept\n")
    await project.answer(Approve)
    assert project.state.pending.reason == "A file has changed since you approved this."
    turn = await project.answer(Approve)
    assert files_in(project.root) == AFTER | {"docs/moved.txt": b"mine\nkept\nmore\n"}
    assert model.last.results[-1].split("\n") == [
        "Edited app.py (+1 -1).",
        "Created pkg/new.py (+1 -0).",
        "Moved old.txt to docs/moved.txt (+1 -0).",
        "Deleted empty.txt.",
    ]
    assert turn.files_changed == {*BEFORE, *AFTER}
    diff = await project.slash("/diff")
    assert all(name in diff for name in turn.files_changed)
    await project.slash("/rewind")
    assert files_in(project.root) == BEFORE | {"old.txt": b"mine\nkept\n"}
    assert (project.has("pkg"), (project.root / "old.txt").stat().st_mode & 0o777) == (False, 0o750)


@pytest.mark.slow
async def test_the_app_and_a_script_show_each_file_by_name_before_they_ask(project, model):
    model.will(patch(*WHOLE), "Done.")
    async with opened(project, "Go", size=WIDE) as screen:
        await screen.shows("Change 4 files", "a = 2", "b = 1", "old.txt → docs/moved.txt", "empty.txt (deleted)")
        await screen.hides("Too small")
    model.will(patch(*WHOLE), "Done.")
    waiting = project.prompt("Go")
    assert "--- old.txt\n+++ docs/moved.txt" in waiting.stderr
    assert (waiting.returncode, files_in(project.root)) == (3, BEFORE)
    done = project.command("sessions", "resume", "last", "--approve", "--output", "json")
    assert json.loads(done.stdout)["files_changed"] == sorted({*BEFORE, *AFTER})


@pytest.mark.slow
async def test_another_sessions_patch_is_not_taken_for_a_commands_work(project, other):  # noqa: F811
    async with Held(project, "touch mine"):
        await other.use(patch(*WHOLE))
    assert project.state.turn.files_changed == {"mine"}
    await project.slash("/rewind --restore *")
    assert files_in(project.root) == AFTER


async def test_the_model_knows_each_file_that_it_patched_and_gets_each_folders_instructions(project, model):
    project.write("docs/AGENTS.md", "The rule of the docs.")
    await project.use(patch(*WHOLE))
    assert "The rule of the docs." in model.last.text
    assert "had not read" not in await project.use(call("write_file", file_path="pkg/new.py", content="c = 1\n"))
    project.write("docs/moved.txt", "kept\nmore\nmine\n")
    told = await project.use(patch("*** Update File: docs/moved.txt", "-more", "+less"))
    assert "docs/moved.txt has changed since you last read it" in told


@pytest.mark.parametrize(
    ("tool", "pattern"),
    [
        ("edit_file", r'"file_path":"app\.py"'),
        ("write_file", r"^docs/moved\.txt$"),
        ("Edit", r"^old\.txt$"),
        ("Write", r"^/.*/empty\.txt$"),
        ("write_file", r'"content":"b = 1'),
        ("edit_file", r'"replacement":"a = 2'),
        ("Edit", r'"new_string":"a = 2'),
        ("apply_patch", r"^pkg/"),
        ("write_file", None),
    ],
)
@pytest.mark.slow_variants(every=3)
async def test_a_rule_against_any_one_file_blocks_the_whole_patch(project, tool, pattern):
    project.add_rule(pattern, tool=tool)
    assert "blocked by your rule" in await project.use(patch(*WHOLE))
    assert files_in(project.root) == BEFORE


@pytest.mark.slow
async def test_a_rule_sees_where_a_path_leads_and_lets_other_patches_by(project):
    project.add_rule(r"^docs/", tool="edit_file")
    project.add_rule(r"^old\.txt$", tool="read_file", name="private")
    (project.root / "docs").mkdir()
    (project.root / "way").symlink_to("docs")
    assert "blocked by your rule" in await project.use(patch("*** Add File: way/x", "+x"))
    assert "blocked by your rule" in await project.use(run(f"cd way && apply_patch <<E\n{envelope(*ADD)}\nE"))
    assert "forbids reading" in await project.use(patch("*** Update File: old.txt", "*** Move to: open.txt"))
    assert "kept" not in await project.use(patch("*** Update File: old.txt", "-kepd", "+x"))
    assert "kept" not in await project.use(call("edit_file", file_path="old.txt", pattern="kepd", replacement="x"))
    assert "Edited" in await project.use(patch(*EDIT))


@pytest.mark.slow
async def test_hooks_run_once_for_each_file_and_see_the_call_that_they_were_written_for(project, model, tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    hooks = {
        "beforeTool": [
            {"tool": "Edit|Write", "command": f"cat >> {before}"},
            {"tool": "write_file", "command": 'case "$WAKELINE_FILE" in *.lock) echo No locks; exit 1; esac'},
        ],
        "afterTool": [{"tool": ["edit_file", "write_file"], "command": f'basename "$WAKELINE_FILE" >> {after}'}],
    }
    project.configure(hooks=hooks)
    model.will(patch(*WHOLE), "Done.")
    await project.ask()
    await project.answer(Approve)
    facts = [json.loads(line) for line in before.read_text().splitlines()]
    assert [(each["tool_name"], each["tool_input"]["file_path"]) for each in facts] == [
        ("Edit", "app.py"),
        ("Write", "pkg/new.py"),
        ("Edit", "old.txt"),
        ("Edit", "docs/moved.txt"),
        ("Edit", "empty.txt"),
    ]
    assert (facts[0]["tool_input"]["new_string"], facts[1]["arguments"]["content"]) == ("a = 2\n", "b = 1\n")
    assert after.read_text().split() == ["app.py", "new.py", "moved.txt"]
    assert "No locks" in await project.use(patch("*** Add File: fine", "+x", "*** Add File: uv.lock", "+x"))
    assert files_in(project.root) == AFTER


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        (("*** Update File: old.txt", "*** Move to: .git/hooks/pre-commit"), "controls git"),
        (("*** Update File: .env", "*** Move to: plain.txt"), "hold secrets"),
        (("*** Update File: old.txt", "*** Move to: lib/old.txt"), "in a mount"),
        (("*** Delete File: old.txt",), "1 line that the model has not read"),
        (("*** Update File: old.txt", "*** Move to: x", "*** Delete File: x"), "1 line that the model has not read"),
        (("*** Add File: old.txt", "+other"), "1 line that the model has not read"),
    ],
)
@pytest.mark.slow_variants(every=3)
async def test_any_one_file_makes_a_patch_ask_in_edits_mode(project, model, tmp_path, monkeypatch, last, reason):
    monkeypatch.setenv("WAKELINE_WORKSPACE_MOUNTS", f"lib={put(tmp_path / 'lib' / 'x', '').parent}")
    project.write(".env", "API_TOKEN=hunter2hunter2x9\n")
    await project.open(approvals="edits")
    model.will(patch(*ADD), patch(*EDIT, *last))
    await project.ask()
    assert (reason in project.state.pending.reason, project.has("pkg/new.py")) == (True, True)


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("/blacklist docs", "has blocked docs/moved.txt"),
        ("/plan on", "Plan mode allows only reading"),
        ("/tools disable edit_file", "no tool called 'apply_patch'"),
        ("/tools disable write_file", "no tool called 'apply_patch'"),
    ],
)
@pytest.mark.slow_variants(every=2)
async def test_what_the_user_has_switched_off_holds_for_a_patch(project, command, told):
    (project.root / "docs").mkdir()
    await project.open(approvals="auto")
    await project.slash(command)
    assert told in await project.use(patch(*WHOLE))
    assert files_in(project.root) == BEFORE


@pytest.mark.slow
async def test_an_interrupt_waits_for_the_whole_patch_and_it_is_recorded(project, model):
    (project.root / "pkg").mkdir()
    model.will(patch(*WHOLE))
    await project.open(approvals="auto")
    with folder_locked(project.root / "pkg"):
        await project.session.messages.send("Go")
        await until(lambda: project.events(e.CallStarted))
        stopping = asyncio.create_task(project.session.turns.stop())
        await asyncio.wait([stopping], timeout=0.1)
        assert (stopping.done(), files_in(project.root)) == (False, BEFORE)
    await stopping
    turn = project.state.turn
    assert (turn.status, turn.files_changed, files_in(project.root)) == ("interrupted", {*BEFORE, *AFTER}, AFTER)
    assert "old.txt (deleted)" in describe_work(project.session.journal.records, room_bytes=2000)


async def test_a_grant_covers_the_changes_that_its_tool_could_make(project, model):
    await project.open()
    project.session.runtime.controls.run_grants.append(Grant("tool", "edit_file", scope="run"))
    model.will(patch(*EDIT), patch(*ADD), patch(*MOVE, *DELETE), "Done.")
    await project.ask()
    assert project.state.pending.summary == "Create pkg/new.py (+1 -0)"
    assert (await project.answer(Approve, "session")).status == "completed"
    assert files_in(project.root) == AFTER


async def test_a_masked_secret_is_put_back_and_never_shown(project, model):
    secret = "sk-ant-api03-" + "x7Hq2" * 8
    project.write("app.py", f'key = "{secret}"\n')
    line = (await project.use(call("read_file", file_path="app.py"))).partition("\t")[2].strip()
    marker = line.split('"')[1]
    assert "not in this file" in await project.use(patch("*** Add File: leak", f"+{marker}"))
    await project.use(patch("*** Update File: app.py", "*** Move to: b.py", f"-{line}", f"+{line}  # rotate"))
    assert project.read("b.py") == f'key = "{secret}"  # rotate\n'
    assert secret not in model.last.text and secret.encode() not in project.stored_bytes(blobs=False)


@pytest.mark.parametrize(
    "sent",
    [
        run(f"apply_patch <<'EOF'\n{envelope(*WHOLE)}\nEOF\n"),
        call("apply_patch", input=envelope(*WHOLE)),
        run(f"cd ./\ncat <<'EOF' | apply_patch\n{envelope(*WHOLE)}\nEOF"),
        run(["apply_patch", envelope(*WHOLE)]),
        run(["bash", "-lc", f"cd . && applypatch <<EOF\n{envelope(*WHOLE)}\nEOF"]),
    ],
)
@pytest.mark.slow_variants
async def test_a_patch_sent_in_codexs_other_ways_is_an_edit(project, sent):
    await project.open(approvals="edits")
    await project.use(sent)
    assert files_in(project.root) == AFTER


async def test_a_patch_sent_after_cd_goes_to_that_folder_only_if_it_exists(project):
    command = run(f"cd my\\ docs && apply_patch <<EOF\n{envelope(*ADD)}\nEOF")
    assert "my docs is not a folder" in await project.use(command)
    (project.root / "my docs").mkdir()
    assert "Created my docs/pkg/new.py" in await project.use(command)


async def test_lines_that_a_patch_moves_elsewhere_are_not_said_to_be_lost(project):
    project.write("logo", b"\0\1")
    told = await project.use(patch(*MOVE, "*** Add File: old.txt", "+It has moved.", "*** Delete File: logo"))
    assert "had not read" not in told
    assert (project.read("docs/moved.txt"), project.read("old.txt")) == ("kept\nmore\n", "It has moved.\n")


@pytest.mark.slow
async def test_a_cell_and_a_subagent_can_patch(project, model):
    await project.open(approvals="auto", agent="codeact")
    command = f"apply_patch '{envelope(*ADD)}'"
    code = f"print(apply_patch({envelope(*EDIT)!r}), execute_command({command!r}))"
    assert "Edited app.py" in await project.use(call("execute_python", code=code))
    await project.open(approvals="auto")
    lead = [call("delegate", tasks=[{"task": "Tidy"}]), "Done."]
    model.will(*[by_purpose(turn=lead, subagent=[patch(*MOVE, *DELETE), "Tidied."])] * 4)
    await project.ask()
    assert "Files that it edited: docs/moved.txt, empty.txt, old.txt" in model.last.results[-1]
    assert files_in(project.root) == AFTER


@pytest.mark.parametrize("hard_linked", [False, True])
async def test_a_patch_that_runs_out_of_space_leaves_every_file_as_it_was(project, hard_linked):
    big = project.write("big", "old\n" + "x" * 300_000 + "\n")
    if hard_linked:
        (project.root / "big twin").hardlink_to(big)
        (project.root / "app twin").hardlink_to(project.root / "app.py")
    before = files_in(project.root)
    await project.open(approvals="auto", launch={"no_state": True})
    usual, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (big.stat().st_size + 100, usual[1]))
    try:
        told = await project.use(patch(*WHOLE, "*** Update File: big", "-old", "+" + "new" * 100))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        signal.signal(signal.SIGXFSZ, handler)
    assert "too large" in told and "No file was changed" in told
    assert (files_in(project.root), project.has("pkg"), project.state.turn.files_changed) == (before, False, set())


async def test_what_the_system_will_not_let_be_taken_back_is_named_and_recorded(project, monkeypatch):
    def refuse(path, **_):
        raise PermissionError(13, "Permission denied", str(path))

    await project.open(approvals="auto")
    monkeypatch.setattr(writer.Path, "unlink", refuse)
    told = await project.use(patch(*EDIT, *ADD, *DELETE))
    monkeypatch.undo()
    assert "made only to pkg/new.py" in told
    assert (files_in(project.root), project.state.turn.files_changed) == (
        BEFORE | {"pkg/new.py": b"b = 1\n"},
        {"pkg/new.py"},
    )


@pytest.mark.slow
@pytest.mark.wire
@pytest.mark.parametrize(
    ("provider", "name", "edit_tool"),
    [
        ("openai", "gpt-5.5", "apply_patch"),
        ("openai", "gpt-4.1-mini", "apply_patch"),
        ("openai", "gpt-5.3-codex", "apply_patch"),
        ("openai", "gpt-4o", "edit_file"),
        ("anthropic", "claude-sonnet-4-5", "edit_file"),
        ("gemini", "gemini-3.5-flash", "edit_file"),
    ],
)
async def test_each_family_is_told_of_its_own_edit_tool_in_a_small_request(project, model, provider, name, edit_tool):
    [spare] = {"apply_patch", "edit_file"} - {edit_tool}
    await project.open(provider, model=name, approvals="auto")
    model.will(patch(*EDIT), call("edit_file", file_path="old.txt", pattern="kept", replacement="new"), "Done.")
    assert (await project.ask()).error is None
    first = model.requests[0]
    assert (edit_tool in first.tools, spare in first.text) == (True, False)
    assert len(first.raw) <= FIRST_REQUEST_BYTES
    assert [result.outcome for result in project.events(e.CallFinished)] == ["ok", "ok"]
