"""Who changed it: two sessions and a user in one folder."""

import asyncio
import os
import random
import re
import shlex

import pytest

from support.project import Project, put, until
from support.script import call, run
from support.trees import contents
from wakeline.core import events as e
from wakeline.engine.rewind import attribution
from wakeline.engine.rewind.attribution import TIME_TO_SAVE_S
from wakeline.host.display.receipts import Receipts


def write(name, content):
    return call("write_file", file_path=name, content=content)


def receipt(project):
    receipts = Receipts()
    return [receipts.add(record) for record in project.session.journal.records][-1]


@pytest.fixture
async def other(project):
    """A second wakeline in the same folder. The two share the model, so they take turns to ask it."""
    second = Project(project.root, project.home, project.model, project.worker)
    yield second
    await second.close()


@pytest.fixture
def slow_commands(monkeypatch):
    """Every command counts as one during which a person had time to save."""
    monkeypatch.setattr(attribution, "TIME_TO_SAVE_S", 0)


class Held:
    """A turn whose command waits half way until it is let go."""

    def __init__(self, project, first="true", then="true", **arguments):
        self.project, self.signs = project, project.home.parent / f"signs-{os.urandom(4).hex()}"
        self.signs.mkdir()
        waits = f"echo > {self.signs}/begun; until test -e {self.signs}/go; do sleep 0.01; done"
        self.reply = run(f"{first}; {waits}; {then}", **arguments)

    async def __aenter__(self):
        if not self.project.session:
            await self.project.open(approvals="auto")
        self.project.model.will(self.reply, "Done.")
        await self.project.session.messages.send("Wait.")
        await until((self.signs / "begun").exists)
        return self

    async def __aexit__(self, *_):
        (self.signs / "go").touch()
        await self.project.settled()


async def test_what_another_session_wrote_during_a_command_is_not_this_ones(project, other):
    project.write("shared", "old\n")
    async with Held(project, "touch mine"):
        await other.use(
            write("new/by-tool", "theirs"), call("edit_file", file_path="shared", pattern="old", replacement="b")
        )
        await other.close()

    assert project.state.turn.files_changed == {"mine"}
    text = await project.slash("/rewind --restore *")
    assert set(contents(project.root)) == {"new", "new/by-tool", "shared"}
    assert (project.read("shared"), "Left" in text) == ("b\n", False)


async def test_what_changed_while_two_commands_overlapped_is_a_conflict(project, other):
    async with Held(project, then="touch mine"):
        await other.use(run("echo theirs > by-command"))

    doubt = f"it may be session {other.session.journal.id}'s"
    assert receipt(project).startswith("1 file changed") and "by-command  (may not be this turn's)" in receipt(project)
    assert f"Left as it is: by-command ({doubt})" in await project.slash("/rewind")
    assert set(contents(project.root)) == {"by-command"}


@pytest.mark.parametrize("how", ["still running", "job", "typed", "rewind", "beneath", "own state", "no state"])
@pytest.mark.slow_variants(every=4)
async def test_nothing_that_another_session_does_goes_with_a_rewind(project, other, tmp_path, how):
    project.write("sub/keep", "")
    launch = {"own state": {"state_file": str(tmp_path / "other.json")}, "no state": {"no_state": True}}.get(how)
    other.root = project.root / "sub" if how == "beneath" else project.root
    await other.open(approvals="auto", launch=launch)
    sign, theirs = tmp_path / "sign", other.root / "theirs"
    later = f"until test -e {sign}; do sleep 0.01; done; echo b > theirs"
    running = Held(other, first=f"({later}) & true")
    if how == "still running":
        await running.__aenter__()
    elif how == "job":
        await other.use(run(f"{later}; sleep 60", background=True))
    elif how == "rewind":
        theirs.write_text("b\n")
        await other.use(run("rm theirs"))

    async with Held(project):
        if how in ("still running", "job"):
            sign.touch()
            await until(lambda: theirs.exists() and theirs.read_text())
        elif how in ("typed", "rewind"):
            await other.slash("!echo b > theirs" if how == "typed" else "/rewind")
            await other.settled()
        else:
            await other.use(write("theirs", "b\n"))

    await project.slash("/rewind")
    assert theirs.exists()


@pytest.mark.parametrize(("first", "then"), [("echo a >> log", "true"), ("true", "echo a >> log")])
@pytest.mark.slow_variants
async def test_a_file_that_both_sessions_changed_keeps_the_others_lines(project, other, first, then):
    project.write("log", "0\n1\n2\n")
    async with Held(project, first, then):
        await other.use(call("edit_file", file_path="log", pattern="0", replacement="b"))
    await project.slash("/rewind --merge *")
    assert project.read("log") == "b\n1\n2\n"


@pytest.mark.slow
async def test_another_sessions_new_file_that_a_command_then_moved_is_a_conflict(project, other):
    async with Held(project, then="mv theirs moved"):
        await other.use(write("theirs", "b"))
    await project.slash("/rewind")
    assert project.has("moved")


async def test_an_edit_that_another_session_beat_is_not_recorded(project, other):
    project.write("f", "old\n")

    def write_first(update, _):
        if isinstance(update, e.Record) and isinstance(update.event, e.CallStarted):
            project.write("f", "theirs\n")

    await project.open(approvals="auto")
    project.session.journal.listeners.append(write_first)
    assert "changed by someone else" in await project.use(
        call("edit_file", file_path="f", pattern="old", replacement="a")
    )
    await project.slash("/rewind")
    assert project.read("f") == "theirs\n"


async def test_each_session_is_told_of_the_other_while_it_is_open(project, other):
    await project.use(run("true"))
    await other.open()
    await project.ask()
    for one, neighbour in ((project, other), (other, project)):
        assert sum(f"Session {neighbour.session.journal.id} is open in this folder" in each for each in one.told) == 1
    await other.close()
    project.told.clear()
    await project.open()
    await project.ask()
    assert project.told == []


async def test_taking_turns_in_one_folder_asks_nothing(project, other):
    await project.use(run("touch a"))
    await other.use(run("touch b"))
    await project.use(run("touch c"))
    assert "Left" not in await project.slash("/rewind 2")
    assert set(contents(project.root)) == {"b"}


async def test_after_a_kill_what_another_session_wrote_before_it_is_not_this_ones(project, other, model):
    model.will(run("echo $$ > ../pid; touch mine; exec sleep 60"))
    process = project.spawn(*project.model_arguments(), "--auto-approve", "-p", "Wait.")
    await until(lambda: project.has("mine"))
    [ledger] = project.home.glob("state.d/sessions/*/ledger.jsonl")
    await other.use(write("by-tool", "b"), run("touch by-command"))
    process.kill()
    await until((ledger.parent / "died").exists)
    os.kill(int(project.read("../pid")), 9)
    await project.open(launch={"resume": ledger.parent.name})
    await project.slash("/rewind")
    assert set(contents(project.root)) == {"by-tool", "by-command"}


@pytest.mark.slow
async def test_what_the_user_saves_during_a_command_of_some_seconds_is_kept(project, monkeypatch):
    monkeypatch.setattr(attribution, "TIME_TO_SAVE_S", TIME_TO_SAVE_S)
    async with Held(project, "sleep 2; touch made"):
        project.write("notes", "mine")
    await project.slash("/rewind")
    assert set(contents(project.root)) == {"notes"}


@pytest.mark.parametrize(
    "command",
    [
        "true",
        "cat src/app.py; ls src; grep -rl mine .",
        "python3 src/app.py",
        "timeout 60 python3 -u src/app.py",
        "python3 -c 0; find . -type f",
        "sh -c 'cat src/app.py'",
        "echo 'echo FAILED src/app.py' > ../test_all.sh; sh ../test_all.sh src/app.py",
        "python3 -c \"print('src/' + 'app.py:3: error')\"",
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_a_slow_command_that_only_reads_or_reports_a_file_does_not_own_it(project, slow_commands, command):
    project.write("src/app.py", "")
    project.write("deleted", "by the user")
    async with Held(project, then=command):
        project.write("src/app.py", "mine = 1")
        project.write("src/new.py", "mine = 2")
        (project.root / "deleted").unlink()
    text = await project.slash("/rewind")
    assert (project.read("src/app.py"), project.has("src/new.py"), project.has("deleted")) == ("mine = 1", True, False)
    assert "src/app.py (it may be yours, saved while a command ran)" in text


@pytest.mark.parametrize(
    "command",
    [
        "echo 2 > src/app.py",
        "sed -i s/1/2/ src/*.py",
        "cd src && rm app.py 'my notes'",
        "cp -r src copy",
        "mv src lib",
        "python3 -c \"open('src/app.py', 'w')\"",
        "sh format.sh",
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_what_a_slow_command_names_goes_back_unasked(project, slow_commands, command):
    project.write("src/app.py", "1")
    project.write("src/my notes", "1")
    project.write("format.sh", 'for f in "$PWD"/src/*; do echo 2 > "$f"; echo "reformatted $f"; done')
    before = contents(project.root)
    await project.use(run(command))
    assert contents(project.root) != before
    await project.slash("/rewind")
    assert contents(project.root) == before


async def test_a_slow_package_managers_own_files_go_back_unasked(project, slow_commands, desktop):
    put(desktop / "npm", "#!/bin/sh\necho 2 | tee package.json package-lock.json").chmod(0o755)
    project.write("package.json", "1")
    await project.use(run("npm install left-pad"))
    await project.slash("/rewind")
    assert contents(project.root) == {"package.json": (0o644, b"1")}


async def test_a_slow_commit_is_the_agents_own(project, slow_commands):
    project.git("init", "--template=")
    project.git("commit", "--allow-empty", "-m", "first")
    await project.use(run("git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m second"))
    assert "git reset --soft" in await project.slash("/rewind")


async def test_a_merge_keeps_what_the_user_saved_during_a_command_to_a_file_of_the_agents(project, slow_commands):
    project.write("a", "1\n2\n3\n")
    await project.use(call("edit_file", file_path="a", pattern="1", replacement="agent"))
    async with Held(project):
        project.write("a", "agent\n2\nmine\n")
    await project.slash("/rewind 2 --merge a")
    assert project.read("a") == "1\n2\nmine\n"


async def test_a_slow_builds_ignored_files_stay_and_nothing_is_asked(project, slow_commands):
    project.write(".gitignore", "*.o\n")
    project.write("build.sh", "touch a.o")
    await project.open(approvals="auto", agree=False)
    await project.use(run("sh build.sh"))
    assert "a.o (created; ignored)" in await project.slash("/rewind")
    assert (project.offers, project.has("a.o")) == ([], True)


async def test_a_slow_formatter_hook_owns_the_file_that_it_was_given(project, slow_commands):
    project.configure(hooks={"afterTool": [{"tool": "write_file", "command": 'echo 2 >> "$WAKELINE_FILE"'}]})
    await project.use(write("a", "1\n"))
    assert project.read("a") == "1\n2\n"
    await project.slash("/rewind")
    assert not project.has("a")


async def test_loading_a_snapshot_keeps_the_users_later_work_unless_told_otherwise(project):
    project.write("a", "1")
    await project.slash("/snapshot save first")
    await project.open(approvals="auto")
    await project.use(run("touch agents"))
    project.write("a", "mine")
    project.write("notes", "mine")
    assert "Left as it is: a (it may hold changes of yours), notes" in await project.slash(
        "/snapshot load first --files"
    )
    assert contents(project.root) == {"a": (0o644, b"mine"), "notes": (0o644, b"mine")}
    await project.slash("/snapshot load first --files --restore *")
    assert contents(project.root) == {"a": (0o644, b"1")}


FILES = ("a", "b", "d/c", "d/e", "f g")


class Writer:
    """One of the two sessions. Every line that anyone writes is unique, and says who wrote it."""

    def __init__(self, project, name, pick):
        self.project, self.name, self.pick = project, name, pick
        self.held, self.lines = None, 0

    def line(self):
        self.lines += 1
        return f"{self.name}-{self.lines}"

    def command(self):
        one, two = map(shlex.quote, self.pick.sample(FILES, 2))
        forms = ["echo {line} >> {one}", "echo {line} > {one}", "rm -f {one}", "mv {one} {two}", "rm -rf d"]
        return "mkdir -p d; " + self.pick.choice(forms).format(line=self.line(), one=one, two=two)

    async def edit(self):
        await self.project.use(
            call("write_file", file_path=self.pick.choice(FILES), content=f"{self.line()}\n", mode="a")
        )

    async def begin(self):
        self.held = await Held(self.project, self.command(), self.command()).__aenter__()

    async def finish(self):
        held, self.held = self.held, None
        await held.__aexit__()

    async def kill(self):
        """The real command is killed in the middle of a shell line, and its session is opened again."""
        project, session_id = self.project, self.project.session.journal.id
        await project.close()
        held = Held(project, f"echo $$ > ../pid; {self.command()}")
        project.model.will(held.reply, "Done.")
        died = project.home / "state.d/sessions" / session_id / "died"
        died.unlink(missing_ok=True)
        process = project.spawn("--resume", session_id, "--auto-approve", "-p", "Wait.")
        await until((held.signs / "begun").exists)
        yield
        process.kill()
        process.wait()
        os.kill(int(project.read("../pid")), 9)
        await until(died.exists)
        yield
        await project.open(approvals="auto", launch={"resume": session_id})


def lines_in(root):
    return set(re.findall(r"\w+-\d+", " ".join(path.read_text() for path in root.rglob("*") if path.is_file())))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6 * int(os.environ.get("FUZZ", 1))))
async def test_no_rewind_takes_a_line_that_someone_else_wrote(project, other, slow_commands, seed):
    pick, root = random.Random(seed), project.root
    writers, user = [Writer(project, "one", pick), Writer(other, "two", pick)], Writer(project, "user", pick)
    for writer in writers:
        await writer.edit()
    rewinds = 0

    def user_saves():
        """During a command, it is to a file that no command names: otherwise nothing can tell who wrote."""
        path = root / ("notes" if any(each.held for each in writers) else pick.choice(FILES))
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            file.write(f"{user.line()}\n")

    for _ in range(50):
        writer, neighbour = pick.sample(writers, 2)
        step = pick.choice(
            ["edit", "command", "begin", "user", "rewind"] * 4 + ["begin"] * 2 + ["redo", "redo", "kill"]
        )
        if writer.held:
            if pick.random() < 0.3:
                await writer.finish()
        elif step == "edit":
            await writer.edit()
        elif step == "command":
            await writer.project.use(run(writer.command()))
        elif step == "begin":
            await writer.begin()
        elif step == "user":
            user_saves()
        elif step == "kill":
            stages = writer.kill()
            await anext(stages)
            if not neighbour.held:
                await (neighbour.edit() if pick.random() < 0.5 else neighbour.project.use(run(neighbour.command())))
            await anext(stages)
            await asyncio.sleep(0.02)  # A file's time moves in ticks.
            user_saves()
            await anext(stages, None)
        elif step == "rewind" and (turns := writer.project.state.turns):
            theirs = {line for line in lines_in(root) if not line.startswith(writer.name)}
            await writer.project.slash(f"/rewind {pick.randint(1, min(turns, 3))}")
            assert theirs <= lines_in(root)
            rewinds += 1
        elif (
            step == "redo"
            and writer.project.events(e.Rewound)[-1:]
            and not writer.project.events(e.Rewound)[-1].reverses
        ):
            await writer.project.slash("/redo")
    for writer in writers:
        if writer.held:
            await writer.finish()
    assert rewinds
