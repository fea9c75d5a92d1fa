"""Crashes, damage, full disks and other processes."""

import json
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from support.project import cuts, is_gone, put, until
from support.script import call, refuse, run, say, together
from wakeline.core import events as e
from wakeline.core.answers import Approve, Deny, Reply
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.fold import replay
from wakeline.ledger.reader import read_ledger
from wakeline.ledger.store import Store

THREE = together(run("echo 1 >> log"), run("echo 2 >> log; echo $$ > pid; sleep 300"), run("echo 3 >> log"))


def assert_finished_then_doubtful_then_never(project):
    first, second, third = project.model.last.results
    assert (first.endswith("[Exit code 0]"), "may have run" in second, "never ran" in third) == (True, True, True)
    assert project.read("log") == "1\n2\n"


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
@pytest.mark.slow_variants
async def test_an_interrupt_in_the_second_of_three_calls(project, model, provider):
    model.will(THREE, "Done.")
    await project.open(provider, approvals="auto")
    await project.session.messages.send("Go")
    await until(lambda: project.has("pid"))
    await project.session.turns.stop()
    assert (await project.resume()).status == "completed"
    assert_finished_then_doubtful_then_never(project)


@pytest.mark.parametrize("then", ["resume", "new message"])
@pytest.mark.slow_variants
async def test_a_kill_in_the_second_of_three_calls(project, model, cli, then):
    model.will(THREE, "Done.")
    process = project.spawn(*project.model_arguments("anthropic"), "--auto-approve", "-p", "Go")
    await until(lambda: project.has("pid") and project.read("pid"))
    with pytest.raises(StorageError, match=f"in use by process {process.pid} on "):
        await project.reopen()
    assert " running " in (await cli("sessions", "list"))[1]
    process.kill()
    process.wait()
    assert " interrupted " in (await cli("sessions", "list"))[1]
    await project.open()
    assert (await project.host.stored.left_unfinished(project.root)).title == "Go"
    await project.reopen()
    assert ("still running" in project.told[-1], is_gone(project.read("pid"))) == (True, False)
    await project.reopen(agree=True)
    assert ("sleep 300" in project.offers[0].detail, is_gone(project.read("pid"))) == (True, True)
    assert project.offers[0].detail.endswith("Its session opens once you have chosen: Go")
    status = await project.slash("/status")
    for words in ("finished: Run echo 1", "may have run: Run echo 2", "never started: Run echo 3"):
        assert words in status
    assert (await (project.resume() if then == "resume" else project.ask("Never mind"))).status == "completed"
    assert_finished_then_doubtful_then_never(project)


async def test_a_new_message_settles_a_pending_call_without_running_it(project, model):
    model.will(run("touch x"), "Done.")
    await project.ask()
    await project.reopen()
    assert project.state.pending.arguments == {"command": "touch x"}
    await project.ask("Something else")
    assert (project.has("x"), model.last.results) == (
        False,
        ["This call never ran, because the user sent a new message instead."],
    )


async def cut_after(project, kind):
    await project.close()
    lines = project.ledger.read_bytes().splitlines(keepends=True)
    last = max(at for at, line in enumerate(lines) if json.loads(line)["type"] == kind)
    project.ledger.write_bytes(b"".join(lines[: last + 1]))


@pytest.mark.parametrize(
    ("on_disk", "finally_", "told"),
    [("a\n", "a\nb\n", "Edited"), ("a\nb\n", "a\nb\n", "was made before"), ("other\n", "other\n", "may have run")],
)
@pytest.mark.slow_variants(every=3)
async def test_an_edit_with_no_result_is_settled_by_its_hashes(project, model, on_disk, finally_, told):
    project.write("f", "a\n")
    await project.use(call("write_file", file_path="f", content="b\n", mode="a"))
    await cut_after(project, "call_started")
    project.write("f", on_disk)
    await project.reopen()
    await project.resume()
    assert (project.read("f"), told in model.last.results[0]) == (finally_, True)


async def test_a_read_with_no_result_is_repeated(project, model):
    project.write("f", "before")
    await project.use(call("read_file", file_path="f"))
    await cut_after(project, "call_started")
    project.write("f", "after")
    await project.reopen()
    await project.resume()
    assert model.last.results == ["1\tafter"]


def varied_task(pick):
    def step(number):
        return pick.choice(
            [
                run(f"echo ran{number} >> effects"),
                run(f"echo ran{number} >> effects; false"),
                call("write_file", file_path="appended", content=f"added{number}\n", mode="a"),
                call("search_files", pattern=str(number)),
                call("ask_user", question=f"Question {number}?"),
                run(f"echo forbidden{number} >> effects"),
                run(f"echo denied{number} >> effects"),
                call("no_such_tool", number=number),
            ]
        )

    numbers = iter(range(100))
    replies = (
        together(*(step(next(numbers)) for _ in range(pick.randint(1, 3))), text=pick.choice(["", "Next."]))
        for _ in range(5)
    )
    return [*replies, say("All done.")]


async def to_the_end(project):
    while project.state.status == "waiting":
        asked = project.state.pending
        if isinstance(asked, e.QuestionAsked):
            await project.answer(Reply, "Yes")
        else:
            await project.answer(Deny if "denied" in asked.preview else Approve)
    assert (project.state.status, project.state.turn.response, project.state.calls) == ("completed", "All done.", ())


@pytest.mark.parametrize(("seed", "provider"), [(1, "openai"), (2, "anthropic"), (3, "ollama")])
@pytest.mark.slow
async def test_a_ledger_cut_anywhere_resumes_to_a_valid_end_and_repeats_nothing(project, model, seed, provider):
    def files():
        return {path.name: path.read_bytes() for path in project.root.iterdir()}

    def next_step(request):
        return steps[sum(message["role"] == "assistant" for message in request.messages)]

    pick = random.Random(seed)
    steps = varied_task(pick)
    model.will(refuse(503), next_step)
    project.add_rule("forbidden")
    await project.open(provider)
    worlds = {}
    project.session.journal.listeners.append(
        lambda update, _: isinstance(update, e.Record) and worlds.update({update.seq: files()})
    )
    await project.ask()
    await to_the_end(project)
    await project.close()
    ledger, whole = project.ledger, files()
    lines = ledger.read_bytes().splitlines(keepends=True)
    assert whole
    for seq in cuts(min(worlds), len(lines), all_of_them=provider == "openai"):
        # Cut cleanly, with nothing more done; and inside the next record, with all done that came before it.
        for torn, world in (
            (b"", worlds[seq]),
            (lines[seq][: pick.randrange(1, len(lines[seq]) - 1)], worlds[seq + 1]),
        ):
            ledger.write_bytes(b"".join(lines[:seq]) + torn)
            shutil.rmtree(project.root)
            project.root.mkdir()
            for name, content in world.items():
                project.write(name, content)
            await project.reopen()
            await project.resume()
            await to_the_end(project)
            doubted = any(result.outcome == "may_have_run" for result in project.events(e.CallFinished))
            assert replay(read_ledger(ledger).records) == project.state
            await project.close()
            effects = b"".join(files().values()).split()
            assert len(effects) == len(set(effects)), (seq, torn)
            assert set(effects) <= set(b"".join(whole.values()).split())
            assert doubted or files() == whole, (seq, torn)


def zero(lines, index, *, newline):
    return [*lines[:index], b"\0" * (len(lines[index]) - 1) + (b"\0" if newline else b"\n"), *lines[index + 1 :]]


DAMAGE = {
    "the last record cut short": lambda lines: [*lines[:-1], lines[-1][:30]],
    "a middle record zeroed": lambda lines: zero(lines, 100, newline=False),
    "a middle record zeroed with its newline": lambda lines: zero(lines, 101, newline=True),
    "rubbish over a record and its newline": lambda lines: [*lines[:102], b"\xff{[" * 9, *lines[103:]],
    "the first record zeroed": lambda lines: zero(lines, 0, newline=True),
    "the settings zeroed": lambda lines: zero(lines, 1, newline=True),
    "a line taken out": lambda lines: [*lines[:103], *lines[104:]],
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_damaged_ledger_gives_up_every_intact_record(project, model, cli, damage):
    await project.use(*(run(f"echo step{number}") for number in range(40)))
    await project.close()
    lines = project.ledger.read_bytes().splitlines(keepends=True)
    assert len(lines) >= 200
    project.ledger.write_bytes(b"".join(DAMAGE[damage](lines)))
    assert "Go on." in (await cli("sessions", "list"))[1]
    assert "ledger is damaged" in (await cli("sessions", "show", "last"))[2]
    await project.reopen()
    [lost] = project.events(e.RecordsLost)
    assert (len(lost.seqs), f"The other {len(lines) - 1} are intact" in lost.text) == (1, True)
    assert (await project.ask("After the damage")).status == "completed"
    assert all(f"step{number}" in model.last.text for number in range(40))
    await project.reopen()
    assert (len(project.events(e.RecordsLost)), project.events(e.MessageSent)[-1].text) == (1, "After the damage")
    assert json.loads((await cli("logs", "provider", "--json"))[1].splitlines()[-1])["request"] == model.last.body


@pytest.mark.slow
async def test_whichever_record_is_lost_the_request_is_valid_and_nothing_runs_again(project, model):
    await project.open("anthropic", approvals="auto")
    await project.use(together(run("echo a >> log"), run("echo b >> log")))
    await project.use(run("echo c >> log"))
    await cut_after(project, "call_started")
    lines = project.ledger.read_bytes().splitlines(keepends=True)
    for index in range(len(lines)):
        project.ledger.write_bytes(b"".join(zero(lines, index, newline=False)))
        await project.reopen("anthropic")
        turn = await (project.resume() if project.state.turn.unfinished else project.ask())
        assert (turn.status, project.read("log")) == ("completed", "a\nb\nc\n"), index
        await project.close()


@pytest.mark.parametrize("damage", [None, b"", b'{"meta": {"1": {"appl', b"\0" * 50])
async def test_a_lost_or_damaged_state_file_is_rebuilt(project, cli, damage):
    await project.ask("Remember me")
    await project.close()
    await cli("sessions", "rename", "last", "named")
    state, before = project.home / "state.json", (await cli("sessions", "list", "--json"))[1]
    state.unlink() if damage is None else state.write_bytes(damage)
    _, after, notice = await cli("sessions", "list", "--json")
    assert (after, b"named" in state.read_bytes()) == (before, True)
    assert [each.read_bytes() for each in project.home.glob("state.json.damaged-*")] == ([damage] if damage else [])
    assert ("rebuilt from the ledgers" in notice) == bool(damage)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("my notes", "it is not JSON"),
        ({"run_id": "1"}, "another program's file"),
        ({"meta": {"1": {"application": "wakeline", "format": 3}}}, "newer wakeline"),
    ],
)
async def test_a_state_file_that_is_not_ours_is_refused_and_left(project, content, words):
    file = put(project.home / "state.json", content)
    before = file.read_bytes()
    with pytest.raises(UsageError, match=words):
        await project.ask()
    assert (file.read_bytes(), list(project.home.iterdir())) == (before, [file])


async def test_a_ledger_from_a_newer_format_is_refused_and_left(project):
    await project.ask()
    await project.close()
    project.ledger.write_bytes(project.ledger.read_bytes() + b'{"seq":99,"time":"","type":"future","v":3}\n')
    before = project.ledger.read_bytes()
    with pytest.raises(UsageError, match="newer wakeline"):
        await project.reopen()
    assert project.ledger.read_bytes() == before


@pytest.mark.slow
async def test_a_disk_that_fills_at_any_moment_stops_the_turn_and_repeats_nothing(project, model):
    """A limit on the size of files makes real writes fail half way, as a full disk does."""
    usual, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    model.will(lambda request: say("Done.") if request.results else run("echo ran >> log"))
    stopped = 0
    for room in range(0, 14_000, 450):
        project.write("log", "")
        await project.open(approvals="auto")
        await project.session.messages.send("Go" + "." * 20_000)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000 + room * 2 + 10_000, usual[1]))
        try:
            await project.session.work.idle()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        if failure := project.session.work.failure:
            stopped += 1
            assert "Free some space" in failure
            await project.reopen()
            assert (await project.resume()).status == "completed"
        assert (project.read("log") in ("", "ran\n"), project.events(e.RecordsLost)) == (True, [])
    signal.signal(signal.SIGXFSZ, handler)
    assert stopped > 3


@pytest.mark.slow
def test_eight_processes_on_one_state_file_lose_nothing(project):
    script = """if True:
        import sys
        from pathlib import Path
        from wakeline.core import events, secrets
        from wakeline.ledger import journal, store
        sys.stdin.read()
        for number in range(15):
            one = journal.Journal.create(store.Store.at(), secrets.Secrets(), Path.cwd())
            one.append(events.MessageSent(f"{sys.argv[1]}-{number}"))
            one.close()
            store.Store.at().sessions()
    """
    writers = [subprocess.Popen([sys.executable, "-c", script, str(n)], cwd=project.root, stdin=-1) for n in range(8)]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 8
    expected = sorted(f"{writer}-{number}" for writer in range(8) for number in range(15))
    rows = json.loads((project.home / "state.json").read_text())["sessions"].values()
    assert sorted(row["title"] for row in rows) == sorted(each.title for each in Store.at().sessions()) == expected


async def test_pause_waits_for_the_step_and_lasts_past_a_restart(project, model):
    model.will(together(run("touch begun; until [ -e go ]; do sleep 0.02; done"), run("touch second")), "Done.")
    await project.open(approvals="auto")
    await project.slash("/task Go")
    await until(lambda: project.has("begun"))
    await project.slash("/pause")
    project.write("go", "")
    assert ((await project.settled()).status, project.has("second")) == ("paused", False)
    await project.open()
    await project.switch("/resume")
    assert ((await project.settled()).status, project.has("second")) == ("completed", True)


async def test_cancel_ends_the_turn_for_good(project, model):
    model.will(say("Half", hold=threading.Event()), "Done.")
    await project.slash("/task Go")
    await until(lambda: model.requests)
    await project.slash("/cancel")
    await project.reopen()
    with pytest.raises(UsageError, match="no unfinished turn"):
        await project.slash("/resume")
    assert (await project.ask()).status == "completed"


async def test_clear_starts_the_model_afresh_and_the_ledger_keeps_everything(project, model):
    await project.ask("First")
    await project.ask("Second")
    assert await project.slash("/history 2") == "You: Second\n\nwakeline: Done."
    await project.slash("/clear")
    await project.reopen()
    await project.ask("Third")
    assert [message["content"] for message in model.last.messages[1:]] == ["Third"]
    assert [each.text for each in project.events(e.MessageSent)] == ["First", "Second", "Third"]


async def test_a_session_follows_its_folder_when_told_where_it_went(project, model):
    await project.ask()
    session_id = project.state.id
    project.root = project.root.rename(project.root.with_name("moved"))
    with pytest.raises(UsageError, match=r"is gone\. Say where it is now with --workspace"):
        await project.open(launch={"resume": session_id})
    await project.open(launch={"resume": session_id, "workspace_given": True})
    await project.ask()
    assert f"Folder: {project.root}" in model.last.messages[0]["content"]
