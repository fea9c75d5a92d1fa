"""Taking turns back: the files, the conversation, and what must stay."""

import json
import os
import random
import shlex
import shutil
import subprocess
from hashlib import sha256

import pytest

from support.project import WAKELINE, is_gone, put, until
from support.script import by_purpose, call, run, together
from support.trees import contents
from wakeline.core import events as e
from wakeline.core.diffs import merge
from wakeline.core.fold import replay
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Message
from wakeline.ledger import contents as reading
from wakeline.ledger import restorer, scanner

POEM = "one\ntwo\nthree\nfour\nfive\n"


def edit(name, old, new):
    return call("edit_file", file_path=name, pattern=old, replacement=new)


def write(name, content):
    return call("write_file", file_path=name, content=content)


async def turn(project, text, *replies):
    if not project.session:
        await project.open(approvals="auto")
    project.model.will(*replies, f"Did {text}.")
    assert (await project.ask(text)).status == "completed"


def said(project):
    return [record.event.text for record in project.state.history if isinstance(record.event, e.MessageSent)]


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.slow_variants
async def test_what_commands_changed_made_and_deleted_comes_back(project, in_git):
    project.write("changed.txt", "old\r\n")
    project.write("tools/gone.sh", b"\xff\0").chmod(0o750)
    (project.root / "link").symlink_to("changed.txt")
    (project.root / "empty").mkdir(0o700)
    project.write(".gitignore", "*.log\nbuild/\n")
    project.write("build/deep/out.o", "1")
    if in_git:
        project.git("init")
        project.git("add", "changed.txt")
        project.git("commit", "-m", "first")
        project.git("add", "tools")
    before, git = contents(project.root), contents(project.root / ".git")
    commands = "echo new > changed.txt; mkdir -p a/b; touch a/b/made", "rm -r tools empty; ln -sf a link"
    await turn(project, "it", *map(run, commands), run("echo x > run.log"), run("echo 22 > build/deep/out.o"))
    assert project.state.turn.files_changed == {"changed.txt", "a/b/made", "tools/gone.sh", "link", "run.log"}

    text = await project.slash("/rewind")

    assert "Not recorded, so not taken back: build (changed; ignored)\n" in text
    assert contents(project.root) == before | {"build/deep/out.o": (0o644, b"22\n")}
    assert contents(project.root / ".git") == git
    await turn(project, "something else")
    assert "Did it" not in project.model.last.text and "changed.txt" not in project.model.last.text


@pytest.mark.parametrize("agree", [None, False, True])
@pytest.mark.slow_variants(every=3)
async def test_a_file_that_both_touched_is_asked_about_and_the_users_version_is_never_lost(project, agree):
    project.write("a.py", POEM)
    await project.open(approvals="auto", agree=agree)
    await turn(project, "it", edit("a.py", "two", "2"), write("c.py", ""))
    project.write("a.py", mine := POEM.replace("two", "my 2"))
    project.write("b.py", "mine")

    text = await project.slash("/undo")

    assert (project.read("a.py"), project.read("b.py"), project.has("c.py")) == (POEM if agree else mine, "mine", False)
    assert [("-my 2" in offer.detail, offer.title) for offer in project.offers] == [
        (True, "Restore a.py, although you changed it too?")
    ] * (agree is not None)
    if agree:
        copy = text.partition("Your a.py is kept as ~/")[2].partition("\n")[0]
        assert (project.home.parent / copy).read_text() == mine
    else:
        assert "Left as it is: a.py (you changed it too)" in text
    await turn(project, "more")
    assert "a.py" in project.model.last.text
    assert "The conversation stays" in await project.slash("/redo")
    assert (project.read("a.py"), project.has("c.py"), said(project)) == (mine, True, ["more"])


@pytest.mark.parametrize("turn_between", [False, True])
async def test_an_edit_that_redo_brought_back_is_still_the_users(project, turn_between):
    await turn(project, "it", write("a", "the agent's"))
    project.write("a", "mine")
    await project.slash("/rewind --restore a")
    if turn_between:
        await turn(project, "more", write("b", "1"))
    await project.slash("/redo")
    text = await project.slash("/rewind")
    assert contents(project.root).keys() == {"a"} and project.read("a") == "mine"
    assert turn_between or "Left as it is: a (you changed it too)" in text


async def test_a_merge_keeps_the_users_edits_from_between_turns_and_since(project):
    project.write("a.py", POEM)
    await turn(project, "first", run("sed -i s/one/1/ a.py"))
    project.write("a.py", project.read("a.py").replace("three", "THREE"))
    await turn(project, "second", run("sed -i s/five/5/ a.py; chmod +x a.py"))
    project.write("a.py", project.read("a.py") + "six\n")
    await project.slash("/rewind 2 --merge a.py")
    assert contents(project.root) == {"a.py": (0o644, b"one\ntwo\nTHREE\nfour\nfive\nsix\n")}


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("A\nb\n", "a\nB\n", "A\nB\n"),
        ("A\nb\n", "A\nb\n", "A\nb\n"),
        ("A\nb\n", "Z\nb\n", None),
        ("a\nb\nc\n", "a\nb\nd\n", None),
        ("a\nb\nc\n", "a\nB", None),
        ("a\nB\n", "", None),
    ],
)
def test_only_changes_to_different_lines_are_merged(ours, theirs, merged):
    assert merge("a\nb\n", ours, theirs) == merge("a\nb\n", theirs, ours) == merged


async def test_the_users_own_commands_and_edits_between_turns_are_kept(project):
    await turn(project, "first", run("echo 1 > one"))
    await project.slash("!echo mine > typed")
    await project.settled()
    project.write("by-hand", "mine")
    await turn(project, "second", run("echo 2 > two"))
    await project.slash("/rewind 2")
    assert set(contents(project.root)) == {"typed", "by-hand"}


async def test_files_and_conversation_can_go_back_apart(project):
    await turn(project, "first", write("one", "1"))
    await turn(project, "second", write("two", "2"))
    await project.slash("/rewind --files")
    assert (project.has("two"), said(project)) == (False, ["first", "second"])
    assert "nothing has changed" in await project.slash("/rewind --files")
    await turn(project, "third", write("three", "3"))
    assert "put these files back as they were earlier: two" in project.model.last.text
    assert "The files stay as they are: three" in await project.slash("/rewind --chat")
    assert (project.has("three"), said(project)) == (True, ["first", "second"])
    assert "three (you kept it when its turn was rewound)" in await project.slash("/rewind 2")
    assert (set(contents(project.root)), said(project)) == ({"three"}, [])


async def test_rewinds_and_redos_stack_and_outlast_the_process(project):
    seen = [{}]
    for text in "abc":
        await turn(project, text, run(f"echo {text} >> log"))
        seen.append(contents(project.root))
    spent = project.state.usage
    for command, turns in [("/rewind", 2), ("/rewind 2", 0), ("/redo", 2), ("/redo", 3), ("/rewind 2", 1)]:
        await project.slash(command)
        live = project.state
        await project.reopen(approvals="auto")
        assert project.state == live
        assert (contents(project.root), said(project), project.state.usage) == (seen[turns], list("abc")[:turns], spent)
        assert [item.text for item in Chat(project.session.journal.records).items if isinstance(item, Message)] == said(
            project
        )


async def test_a_step_can_be_taken_back_and_the_turn_carried_on_from_there(project):
    await turn(project, "it", write("good", "1"), write("bad", "2"))
    step = [each.seq for each in project.session.journal.records if isinstance(each.event, e.ModelReplied)][1]
    assert "Rewound 2 steps, into turn 1" in await project.slash(f"/rewind --to {step}")
    project.model.will("Stopped in time.")
    assert (await project.resume()).files_changed == set(contents(project.root)) == {"good"}
    assert len(project.model.last.results) == 1


async def test_a_rewind_goes_back_through_compaction_and_clear_and_takes_the_plan_along(project, model):
    await turn(project, "first", call("update_plan", todos=["Early"]))
    await turn(project, "second", call("update_plan", todos=["Late"]))
    model.will(by_purpose(summary="A summary."))
    await project.slash("/compact --preserve 1")
    await project.settled()
    await project.slash("/clear")
    await project.slash("/undo")
    assert project.state.plan[0].content == "Late"
    await project.slash("/clear")
    await project.slash("/rewind 1")
    assert (said(project), project.state.spans, project.state.plan[0].content) == (["first"], 0, "Early")


async def test_what_the_model_memorised_in_a_turn_goes_with_it(project):
    await project.open(approvals="auto", agent="memact")
    await turn(project, "first", call("update_memory", block="current_context", added=["Tabs are used."]))
    await turn(
        project, "second", call("update_memory", block="current_context", added=["Wrong."], removed=["Tabs are used."])
    )
    await project.slash("/memory add references Mine.")
    await project.slash("/rewind")
    await project.open()
    text = await project.slash("/memory")
    assert [words in text for words in ("Tabs", "Mine.", "Wrong", "second")] == [True, True, False, False]


async def test_a_turn_that_waits_for_approval_can_be_rewound_and_its_call_never_runs(project, model):
    model.will(run("touch never"))
    await project.ask("it")
    await project.slash("/rewind")
    assert (project.state.pending, project.state.turn) == (None, None)
    await project.slash("/redo")
    assert (project.state.pending, project.state.status, project.has("never")) == (None, "interrupted", False)


async def test_retry_sends_the_same_message_on_the_files_as_they_were(project, model):
    await turn(project, "first")
    await turn(project, "second", run("echo 1 >> log"))
    for commands in (["/retry"], ["/rewind", "/retry"]):
        model.will(run("echo 2 >> log"), "Again.")
        for command in commands:
            await project.slash(command)
        await project.settled()
        assert (project.read("log"), said(project)) == ("2\n", ["first", "second"])


async def test_a_fork_goes_its_own_way_and_outlives_its_parent(project, cli):
    await turn(project, "first", write("one", "1"))
    await turn(project, "second", write("two", "2"))
    parent = project.session
    await project.switch("/fork 1")
    await turn(project, "other")
    assert (said(project), parent.state.turns, project.has("two")) == (["first", "other"], 2, True)
    await project.close()
    await cli("sessions", "delete", parent.journal.id)
    await cli("sessions", "prune")
    assert all(json.loads(line)["request"] for line in (await cli("logs", "provider", "--json"))[1].splitlines())
    await project.reopen()
    await project.slash("/rewind 2")
    assert set(contents(project.root)) == {"two"}


async def test_what_a_file_tool_changes_comes_back_even_if_ignored_large_or_in_a_mount(project, tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "LARGEST_KEPT_BYTES", 100)
    project.write(".gitignore", "local/\n")
    for name in ("local/settings", "big", "other-big"):
        project.write(name, "old\n" + "." * 200)
    shared = put(tmp_path / "lib/shared.py", "old\n")
    before = contents(project.root)
    await project.open(approvals="auto")
    await project.slash(f"/whitelist lib={shared.parent}")
    edits = (edit(name, "old", "new") for name in ("local/settings", "big", "lib/shared.py"))
    await turn(project, "it", *edits, run("echo more | tee -a local/settings big other-big"))
    assert project.state.turn.files_changed == {"local/settings", "big", "other-big", "lib/shared.py"}
    await project.reopen()
    assert "other-big (changed; too large)" in await project.slash("/rewind")
    assert {name for name, held in contents(project.root).items() if held != before[name]} == {"other-big"}
    assert shared.read_text() == "old\n"


@pytest.mark.parametrize(
    "command",
    ["rm .gitignore", "echo src >> .gitignore; echo 2 > src/a", "mv .env moved", "mv out moved", "mv out/* ."],
)
@pytest.mark.slow_variants(every=4)
async def test_a_command_that_changes_what_is_ignored_costs_no_file(project, command):
    for name, text in {".gitignore": ".env\nout/\n", ".env": "only copy", "out/data": "hours", "src/a": "1"}.items():
        os.utime(project.write(name, text), (1, 1))
    before = set(contents(project.root).values())
    await turn(project, "it", run(command))
    await project.slash("/rewind")
    assert {held for _, held in before} <= {held for _, held in contents(project.root).values()}


@pytest.mark.parametrize(
    ("command", "stays"),
    [
        ("mv ../report .", "report"),
        ("tar czf data.tgz data && rm -r data", "data.tgz"),
        ("cp -r data set && rm -r data", "set/same"),
    ],
)
@pytest.mark.slow_variants(every=3)
async def test_what_may_be_the_only_copy_is_not_removed_unasked(project, command, stays):
    for name, text in {".gitignore": "data/", "data/same": "1", "twin": "1", "tracked": "3", "../report": "2"}.items():
        os.utime(project.write(name, text), (1, 1))
    await turn(project, "it", run(f"{command}; mv tracked renamed; touch new"))
    assert f"Left as it is: {stays} (it may be" in await project.slash("/rewind")
    assert [project.has(name) for name in (stays, "tracked", "renamed", "new")] == [True, True, False, False]


async def test_any_file_can_be_kept_by_its_whole_path(project):
    await turn(project, "it", run("touch a b"))
    await project.slash(f"/rewind --keep {shlex.quote(str(project.root / 'a'))}")
    assert set(contents(project.root)) == {"a"}


async def test_a_change_of_branch_and_a_deleted_pipe_are_named(project):
    project.git("init")
    os.mkfifo(project.root / "pipe")
    await turn(project, "it", run("git checkout -qb other; rm pipe"))
    assert "the branch was main and stays other), pipe (deleted; unreadable)" in await project.slash("/rewind")


@pytest.mark.slow
async def test_a_file_in_a_read_only_folder_comes_back(project):
    project.write("closed/a", "old").parent.chmod(0o555)
    before = contents(project.root)
    await turn(project, "it", run("chmod u+w closed; rm closed/a; touch closed/b; chmod u-w closed"))
    await project.close()
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    subprocess.run([*unprivileged, *WAKELINE, "-c", "-p", "/rewind"], cwd=project.root, check=True, capture_output=True)
    assert contents(project.root) == before


async def test_a_rewind_never_writes_through_a_link_that_has_taken_a_folders_place(project, tmp_path):
    project.write("src/a", "old")
    elsewhere = put(tmp_path / "elsewhere/a", "new\n")
    await turn(project, "it", run("echo new > src/a"))
    shutil.rmtree(project.root / "src")
    (project.root / "src").symlink_to(elsewhere.parent)
    assert "src/a (a link now stands where its folder was)" in await project.slash("/rewind --restore *")
    assert elsewhere.read_text() == "new\n"


async def test_what_lies_beyond_the_files_is_named(project, web):
    project.git("init")
    web.pages["/hook"] = "ok"
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x"
    others = (run(f"test {number}") for number in range(8))
    await turn(
        project, "it", run("ls"), *others, run(commit), run("git push"), call("fetch_url", url=f"{web.url}/hook")
    )
    text = await project.slash("/rewind")
    assert "outside the workspace: `git push`, " in text and "/hook" in text and "`ls`" not in text
    assert ".git (changed; commits and the index stay)" in text


@pytest.mark.parametrize("why", ["many", "home"])
async def test_a_huge_folder_gets_a_notice_and_only_the_file_tools_are_recorded(project, monkeypatch, why):
    for name in "abc":
        project.write(name, f"private {name}")
    if why == "many":
        monkeypatch.setattr(scanner, "MOST_FILES", 3)
    else:
        monkeypatch.setenv("WAKELINE_HOME", str(project.home))
        monkeypatch.setenv("HOME", str(project.root))
    await turn(project, "it", run("touch by-command"), write("by-tool", "x"), run("true; touch again"))
    [notice] = project.events(e.NoticeShown)
    assert "commands' cannot" in notice.text and b"private" not in project.stored_bytes()
    assert "the workspace was not recorded" in await project.slash("/rewind")
    assert (project.has("by-command"), project.has("by-tool")) == (True, False)


@pytest.mark.slow
async def test_sub_agents_and_python_cells_are_taken_back_too(project, model):
    def subagent(request):
        own = "a" if "Make a" in request.text else "b"
        steps = run(f"echo {own} > {own}1; sleep 0.2; echo {own} > {own}2"), write(f"{own}1", "edited")
        return steps[len(request.results)] if len(request.results) < 2 else "Made."

    await project.open(approvals="auto", agent="codeact")
    cell = call("execute_python", code="open('c', 'w').write('1'); edit_file('c', '1', '2'); open('c', 'a').write('3')")
    model.will(
        by_purpose(
            turn=[call("delegate", tasks=[{"task": "Make a"}, {"task": "Make b"}]), cell, "Done."], subagent=subagent
        )
    )
    assert (await project.ask()).files_changed == {"a1", "a2", "b1", "b2", "c"}
    await project.slash("/rewind")
    assert (contents(project.root), project.session.runtime.services.interpreter.alive) == ({}, False)


async def test_an_interrupted_commands_changes_are_recorded(project, model):
    await project.open(approvals="auto")
    model.will(run("touch made; sleep 60"))
    await project.session.messages.send("it")
    await until(lambda: project.has("made"))
    await project.session.turns.stop()
    await project.slash("/rewind")
    assert contents(project.root) == {}


async def test_after_a_kill_in_mid_command_its_changes_go_back_and_later_ones_are_asked_about(project, model):
    project.write("a", "old")
    deleted = project.write("d/deleted", "later, by the user")
    model.will(run("echo new > a; echo $$ > pid; exec sleep 60"))
    process = project.spawn(*project.model_arguments(), "--auto-approve", "-p", "it")
    pid = int(await until(lambda: project.has("pid") and project.read("pid")))
    process.kill()
    [died] = await until(lambda: list(project.home.glob("state.d/sessions/*/died")))
    await until(lambda: project.write("later", "mine").stat().st_ctime_ns > died.stat().st_mtime_ns)
    deleted.unlink()
    os.kill(pid, 9)
    await until(lambda: is_gone(pid))
    done = project.command("-c", "-p", "/rewind")
    assert "Left as it is: d/deleted (it may be yours), later (it may be yours)" in done.stdout
    assert contents(project.root) == {"a": (0o644, b"old"), "d": (0o755, None), "later": (0o644, b"mine")}


async def test_an_edit_whose_record_a_crash_cut_off_can_be_taken_back(project):
    project.write("a", "old\n")
    await turn(project, "it", edit("a", "old", "new"))
    await project.close()
    project.ledger.write_text(
        project.ledger.read_text().partition('"type":"files_changed"')[0].rpartition("\n")[0] + "\n"
    )
    await project.reopen()
    await project.slash("/rewind")
    assert project.read("a") == "old\n"


@pytest.mark.parametrize("looks", range(7))
@pytest.mark.slow_variants(every=3)
async def test_a_rewind_that_dies_half_way_is_finished_by_the_next_start(project, monkeypatch, looks):
    for name in ("a", "d/b", "e"):
        project.write(name, name)
    before = contents(project.root)
    await turn(project, "it", run("echo 2 > a; rm -r d e; touch d; mkdir e; touch e/f"))
    after, left = contents(project.root), iter(range(looks))

    def dying(*arguments):
        if next(left, None) is None:
            raise RuntimeError("killed")
        return reading.read_version(*arguments)

    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(restorer, "read_version", dying)
        await project.slash("/rewind")
    await project.reopen()
    assert (contents(project.root), said(project)) == (before, [])
    assert "is now finished" in project.told[-1]
    await project.slash("/redo")
    assert contents(project.root) == after


async def test_a_lost_blob_leaves_the_file_and_says_so(project):
    project.write("a", "old")
    await turn(project, "it", run("echo new > a"))
    [blob] = (path for path in project.home.glob("state.d/blobs/??/*") if path.read_bytes() == b"old")
    blob.write_bytes(b"rot")
    assert "a (its earlier contents have been lost" in await project.slash("/rewind")
    assert project.read("a") == "new\n"


async def test_a_name_that_looks_like_a_secret_is_masked_and_still_restored(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres16")
    project.write("postgres16/a", "old")
    await turn(project, "it", run("rm -r post*"))
    assert "postgres16" not in await project.slash("/rewind") + project.ledger.read_text()
    assert project.read("postgres16/a") == "old"


async def test_with_no_state_a_rewind_works_and_nothing_is_stored(project):
    project.write("a", "old")
    await project.open(approvals="auto", launch={"no_state": True})
    await turn(project, "it", run("rm a"))
    await project.slash("/rewind")
    assert (project.read("a"), project.home.exists()) == ("old", False)


async def test_a_change_that_keeps_size_and_time_is_seen(project):
    os.utime(project.write("a", "old"), (5, 5))
    await turn(project, "it", together(run("true; :"), run("printf new > a; touch -d @5 a")))
    assert project.state.turn.files_changed == {"a"}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("/rewind 2", "only 1 turn"),
        ("/rewind 0", "1 or more"),
        ("/rewind --file", "not an option"),
        ("/rewind --to 1", "no message or step"),
        ("/rewind --restore 'a", "quot"),
        ("/rewind --keep nosuch", "not among the files"),
        ("/redo", "no rewind"),
        ("/fork 5", "only 1 turn"),
        ("/diff 9", "only 1 turn"),
        ("/diff all of it", "Use /diff"),
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_a_wrong_command_says_why_and_changes_nothing(project, cli, command, complaint):
    await turn(project, "it", write("a", "1"))
    await project.close()
    code, _, error = await cli("-c", "-p", command)
    assert (code, complaint in error, project.has("a")) == (2, True, True)


NAMES = (
    *("a.txt", "-rf", "sp ace", "new\nline", "é*?[x]", "bad\udcff", ".gitattributes"),
    *("d", "d/a.txt", "d/e", "d/e/deep", "nested/tracked", "link", "link/a.txt"),
)


class Mixer:
    """Takes random steps as the agent and as the user. Everything that the user writes is unique."""

    def __init__(self, project, seed):
        self.project, self.random, self.root = project, random.Random(seed), project.root
        self.written = 0

    def data(self, who):
        self.written += 1
        return self.random.choice([b"%s %d\n", b"%s\r\n%d\r\n", b"\0\xff%s%d", b"%s %d"]) % (who, self.written)

    def command(self):
        one, other = (shlex.quote(f"./{self.random.choice(NAMES)}").replace("\udcff", "'$'\\xff''") for _ in "12")
        octal = "".join(f"\\{byte:03o}" for byte in self.data(b"agent"))
        forms = ["printf '{2}' > {0}", "printf '{2}' >> {0}", "rm -rf {0}", "mv {0} {1}", "mkdir -p {0}"]
        forms += ["chmod u+x,o-r {0}", "ln -sfn d {0}", "rm -rf {0}; mkdir -p {0}", "cp -r {0} {1}"]
        return "; ".join(self.random.choice(forms).format(one, other, octal) for _ in range(3))

    async def agent(self):
        name = self.random.choice([name for name in NAMES if name.isprintable()])
        await turn(self.project, f"turn {self.written}", run(self.command()), write(name, f"tool {self.written}\n"))

    def user(self):
        path = self.root / self.random.choice(NAMES)
        if path.parent.is_dir() and not path.is_dir() and not path.is_symlink():
            path.write_bytes(self.data(b"user"))


@pytest.mark.parametrize("seed", range(6 * int(os.environ.get("FUZZ", 1))))
@pytest.mark.slow
async def test_whatever_is_mixed_no_byte_of_the_users_is_lost(project, seed):
    mixer, root = Mixer(project, seed), project.root
    project.write(".gitattributes", "* text=auto eol=crlf\n")
    project.write("d/e/deep", "user deep\r\n")
    project.write("nested/tracked", "user nested")
    project.git("init", "-q", "nested")
    (root / "link").symlink_to("d")
    starts, undo = [], []  # the tree before each turn, or None once the user has been at it; and before each rewind
    await project.open(approvals="auto")
    for _ in range(22):
        before, step = contents(root), mixer.random.choice(["agent"] * 3 + ["user", "rewind", "rewind", "redo", "open"])
        if step == "agent":
            await mixer.agent()
            starts, undo = [*starts, before], []
        elif step == "user":
            mixer.user()
            starts, undo = [None] * len(starts), []
        elif step == "open" and project.session.journal.stored:
            await project.reopen(approvals="auto")
        elif step == "redo" and undo:
            await project.slash("/redo")
            expected, starts = undo.pop()
            assert contents(root) == expected
        elif step == "rewind" and starts:
            turns, forced = mixer.random.randint(1, min(len(starts), 3)), mixer.random.random() < 0.3
            await project.slash(f"/rewind {turns}" + " --restore *" * forced)
            undo.append((before, starts))
            now, expected, starts = contents(root), starts[-turns], starts[:-turns]
            assert expected is None or now == expected
            # Unless it was told to, it removes nothing that the user wrote and the agent left alone.
            made = {delta.after[-64:] for each in project.events(e.FilesChanged) for delta in each.changes}
            theirs = {
                name: held
                for name, held in before.items()
                if b"user" in ((isinstance(held[1], bytes) and held[1]) or b"")
            }
            untouched = {name: held for name, held in theirs.items() if sha256(held[1]).hexdigest() not in made}
            assert forced or untouched.items() <= now.items()
            assert all(
                project.session.journal.blobs.get(sha256(held[1]).hexdigest()) or now.get(name) == held
                for name, held in theirs.items()
            )
            starts = [None] * len(starts) if expected is None else starts
        assert project.state == replay(project.session.journal.records)
