"""Rewinding around what has no copy: ignored files, nested repositories, git's own state, the outside."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.project import WAKELINE, put
from support.script import call, run
from support.trees import contents
from wakeline.core import events as e
from wakeline.host.display.receipts import Receipts

COMMIT = "git -c user.name=a -c user.email=a@example.com commit -q"
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def receipt(project):
    receipts = Receipts()
    return [receipts.add(record) for record in project.session.journal.records][-1]


def without_root_rights(project, *arguments):
    command = [*UNPRIVILEGED, *WAKELINE, *arguments]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize(
    "commands",
    [
        ["cp data/n.txt copy && rm data/n.txt"],
        ["cp data/n.txt copy && echo something else > data/n.txt"],
        ["cat data/n.txt >> copy && rm -r data"],
        ["python3 -c \"import shutil; shutil.copy('data/n.txt', 'copy'); shutil.rmtree('da' + 'ta')\""],
        ["cp data/n.txt copy", "rm data/n.txt"],
        ["cp data/n.txt copy", "echo something else > data/n.txt"],
        ["cp data/n.txt first", "rm data/n.txt", "mv first copy"],
        ["cp ../outside/n.txt copy && rm ../outside/*.txt"],
        ['cd .. && mv outside/n.txt "$OLDPWD/copy"'],
        ["cp data/z599/n.txt copy && rm data/z599/n.txt"],
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_what_was_made_while_something_unrecorded_was_destroyed_is_a_conflict(project, commands):
    project.write(".gitignore", "data/")
    for name in ("data/n.txt", "../outside/n.txt"):
        project.write(name, "the only copy")
    if "z599" in commands[0]:
        for number in range(599):
            (project.root / f"data/z{number:03}").mkdir()
        project.write("data/z599/n.txt", "the only copy")
    await project.use(call("write_file", file_path="source", content="1"), *map(run, commands))
    assert "Left as it is: copy (it may be the only copy" in await project.slash("/rewind")
    assert (project.read("copy"), project.has("source")) == ("the only copy", False)


@pytest.mark.parametrize(
    "steps",
    [
        [run("cat data/n.txt >> copy"), run("rm -r data")],
        [
            call("read_file", file_path="data/n.txt"),
            call("write_file", file_path="new", content="only"),
            run("rm data/*"),
        ],
    ],
)
async def test_what_an_earlier_step_took_from_something_now_deleted_is_a_conflict(project, steps):
    for name, text in {".gitignore": "data/", "data/n.txt": "only", "copy": "0"}.items():
        project.write(name, text)
    await project.use(*steps)
    assert "it may be the only copy" in await project.slash("/rewind")
    assert any(b"only" in data for _, data in contents(project.root).values() if data)


@pytest.mark.slow
@pytest.mark.parametrize("commands", [["mv .git old && git init -q"], ["cp -r .git old", "rm -rf .git; git init -q"]])
async def test_the_only_copy_of_a_repositorys_history_is_not_removed(project, commands):
    project.git("init", "--template=")
    project.git("commit", "--allow-empty", "-m", "dear")
    project.git("gc", "-q")
    await project.use(*map(run, commands))
    await project.slash("/rewind")
    assert project.has("old/HEAD") and b"dear" in project.git("--git-dir=old", "log")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("commands", "left"), [(["git stash pop"], "mine"), (["echo 2 > a", "git stash", "git stash pop"], "1")]
)
async def test_only_the_users_own_stash_is_a_conflict_once_popped(project, commands, left):
    project.write("a", "1")
    project.git("init", "--template=")
    project.git("config", "user.name", "a")
    project.git("config", "user.email", "a@example.com")
    project.git("add", ".")
    project.git("commit", "-m", "first")
    project.write("a", "mine")
    project.git("stash")
    await project.use(*map(run, commands))
    await project.slash("/rewind")
    assert project.read("a") == left


@pytest.mark.slow
@pytest.mark.parametrize("last", ["rm -rf build && mkdir build", "sed -i s/1/2/ a && rm -r build", "rm -r data"])
async def test_cleaning_up_casts_no_doubt_on_the_turns_other_work(project, last):
    for name, text in {".gitignore": "build/\ndata/", "build/old.o": "1", "a": "1"}.items():
        project.write(name, text)
    await project.use(run("echo 1 > new"), run("mkdir data; echo 1 > data/scratch"), run(last))
    await project.slash("/rewind")
    assert (project.has("new"), project.read("a")) == (False, "1")


async def test_adding_to_an_ignored_folder_makes_no_conflict(project):
    project.write(".gitignore", "build/")
    project.write("build/old.o", "1")
    await project.use(run("echo 1 > build/new.o; echo 2 > backup.tar; cp -p ../home/../desktop/wl-copy old"))
    await project.slash("/rewind")
    assert set(contents(project.root)) == {".gitignore", "build", "build/old.o", "build/new.o"}


@pytest.mark.parametrize(
    "commands",
    [
        ["mv app service"],
        ["mv app service", "mkdir lib; mv service lib/deep"],
        ["mv app service && touch app"],
        ["mv app service && echo 2 > service/m.py"],
        ["mv app service", "echo 2 >> service/data/rows; touch service/data/new", "mv service last"],
        [call("edit_file", file_path="app/data/rows", pattern="rows", replacement="2"), "mv app service"],
        ["mv app/data data && mv app/node_modules modules"],
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_a_moved_folder_goes_back_whole(project, commands):
    project.write(".gitignore", ".env\n*.bin\n/app/data/\n")
    for name in ("m.py", ".env", "data/rows", "node_modules/x/index.js", "vendor/lib.c"):
        project.write(f"app/{name}", name)
    project.write("app/weights.bin", b"\0" * 1_100_000)
    project.git("init", "-q", "--template=", "app/vendor")
    before = contents(project.root)
    await project.use(*(run(each) if isinstance(each, str) else each for each in commands))
    after = contents(project.root)
    assert "beyond rewinding" not in receipt(project)

    for command, expected in (("/rewind", before), ("/redo", after), ("/rewind", before)):
        text = await project.slash(command)
        now = contents(project.root)
        assert sorted(now) == sorted(expected), text
        assert [name for name in now if now[name] != expected[name]] == []
        assert "Not recorded" not in text and "Moved back: " in text


async def test_a_snapshot_moves_a_folder_back_whole(project):
    project.write("app/node_modules/x", "1")
    before = contents(project.root)
    await project.slash("/snapshot save s")
    await project.open(approvals="auto")
    await project.use(run("mv app service"))
    await project.slash("/snapshot load s --files")
    assert contents(project.root) == before


async def test_moving_back_never_overwrites_what_has_taken_the_place(project):
    project.write("app/node_modules/x", "moved")
    await project.use(run("mv app service"))
    project.write("app/node_modules/x", "the user's")
    assert "something else is now at app/node_modules" in await project.slash("/rewind")
    assert (project.read("app/node_modules/x"), project.read("service/node_modules/x")) == ("the user's", "moved")


@pytest.mark.parametrize("command", ["cp .env.example .env", "rm .env local/settings.local", "git clean -fdxq"])
async def test_small_ignored_files_come_back(project, command):
    project.write(".gitignore", ".env\n*.local\n")
    for name in (".env", ".env.example", "local/settings.local", "local/tracked"):
        project.write(name, f"in {name}")
    project.git("init")
    project.git("add", ".")
    before = contents(project.root)
    await project.use(run(command))
    await project.slash("/rewind")
    assert contents(project.root) == before


@pytest.mark.slow
async def test_what_a_command_made_unreadable_comes_back(project, model):
    for name in ("a", "b", "closed/c", "closed/deep/d"):
        project.write(name, name)
    before = contents(project.root)
    model.will(run("echo 2 | tee b closed/c; chmod 000 a b closed"), "Done.")
    assert without_root_rights(project, *project.model_arguments(), "--auto-approve", "-p", "Go").returncode == 0
    done = without_root_rights(project, "-c", "-p", "/rewind")
    assert (done.returncode, "Not recorded" in done.stdout) == (0, False)
    assert contents(project.root) == before


@pytest.fixture(params=["top", "linked worktree", "subfolder"])
def repository(request, project):
    project.write("sub/a", "1")
    project.write("a", "1")
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "first")
    put(project.root / ".git/info/exclude", "scratch/\n")
    if request.param == "linked worktree":
        project.git("worktree", "add", "-b", "work", "../linked")
        project.root = project.root.parent / "linked"
    elif request.param == "subfolder":
        project.root /= "sub"
    return project


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("git mv a b", ".git"),
        (f"echo 2 > a; {COMMIT} -am second", "HEAD was"),
        (f"git switch -qc other; git mv a b; {COMMIT} -m second", "and stays other"),
    ],
)
async def test_what_git_still_holds_is_named_with_a_command_that_undoes_it(repository, command, named):
    def state():
        return repository.git("status", "--porcelain=v2", "--branch")

    before = state()
    await repository.use(run(command))
    assert named in receipt(repository).partition("Changed beyond rewinding: ")[2]
    text = await repository.slash("/rewind")
    assert named in text and state() != before
    advice = re.search(r": (git .*)", text)[1]
    subprocess.run(advice, shell=True, cwd=repository.root, check=True)
    assert state() == before


async def test_no_command_is_advised_that_would_undo_the_users_later_commit(project):
    project.git("init")
    project.git("commit", "--allow-empty", "-m", "first")
    await project.use(run(f"touch a; git add a; {COMMIT} -m second"))
    project.git("commit", "--allow-empty", "-m", "the user's")
    assert "git reset" not in await project.slash("/rewind")


async def test_what_the_repository_excludes_is_ignored(repository):
    repository.write("scratch/notes", "private")
    assert "notes" not in await repository.use(call("list_files", recursive=True))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["/rewind", "/redo", "/snapshot load s"])
async def test_a_rewind_that_fails_exits_1_and_the_same_command_finishes_it(project, command):
    """A limit on the size of files makes real writes fail half way, as a full disk does."""
    large = "".join(f"{number}\n" for number in range(100_000))
    project.write("big", large)
    await project.use(run("touch first"))
    await project.slash("/snapshot save s")
    await project.use(run("touch second; rm big"))
    if command == "/redo":
        await project.use(run("seq 0 99999 > big"))
        await project.slash("/rewind")
    await project.close()

    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 400; exec "$@"', "sh", *WAKELINE, "-c", "-p", command]
    for _ in range(2 if command == "/rewind" else 1):
        failed = subprocess.run(limited, cwd=project.root, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert (failed.returncode, "big (file too large)" in failed.stderr) == (1, True)
        assert failed.stdout == ""
    assert project.command("-c", "-p", command).returncode == 0
    assert set(os.listdir(project.root)) == {"big", "first", *(["second"] if command == "/redo" else [])}  # noqa: PTH208
    assert len(project.read("big")) == len(large)


async def test_a_rewind_that_cannot_be_finished_gives_way_to_the_next_message(project, model, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    project.write("a", "old")
    await project.use(run("echo new > a; touch b"))
    monkeypatch.setattr("wakeline.ledger.restorer.write_new", refuse)
    with pytest.raises(Exception, match=r"could not be restored: a \(permission denied\)"):
        await project.slash("/rewind")
    assert (await project.ask()).status == "completed"
    assert "These could not be put back: a." in model.last.text and not project.has("b")


async def test_every_copy_is_on_the_disk_before_a_command_can_destroy_its_original(project, monkeypatch):
    synced, real = set(), os.fsync

    def fsync(descriptor):
        if project.has("notes.txt"):
            synced.add(os.fstat(descriptor).st_ino)
        real(descriptor)

    project.write("notes.txt", "the only copy")
    monkeypatch.setattr(os, "fsync", fsync)
    await project.use(run("rm notes.txt"))
    blobs = project.session.journal.blobs
    needed = [hashlib.sha256(b"the only copy").hexdigest(), project.events(e.CallStarted)[-1].checkpoint]
    assert {Path(blobs.path(digest)).stat().st_ino for digest in needed} <= synced
