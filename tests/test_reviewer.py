"""What a reviewer may read, and what `/review now` covers."""

import json
import threading

import pytest

from support.project import until
from support.script import by_purpose, call, refuse, run, say, together, verdict, within
from wakeline.core import events as e
from wakeline.core.fold import replay
from wakeline.host.display import reports
from wakeline.ledger.reader import read_ledger

READ = call("read_file", file_path="caller.py")
WRITE = call("write_file", file_path="a.txt", content="new words\n")


@pytest.fixture(autouse=True)
def caller(project):
    project.write("caller.py", "total = add(1)\n")


def outcomes(project):
    records = project.session.journal.records
    return [each.event.outcome for each in records if each.thread and isinstance(each.event, e.CallFinished)]


async def review_now(project, words=""):
    """Give the review's report, or why there was none."""
    await project.slash(f"/review now {words}")
    work = await project.handle.idle()
    return work.failure or work.report


async def test_the_reviewer_reads_and_searches_and_none_of_that_joins_the_conversation(project, model):
    looks = together(READ, call("search_files", pattern="add"))
    model.will(by_purpose(turn=[WRITE, "Done.", "Mended."], review=[looks, verdict("A caller breaks."), verdict()]))
    await project.open(review=True, approvals="edits")
    assert (await project.ask()).response == "Mended."
    first, second, next_round = model.asked("review")
    assert sorted(first.tools) == ["find_symbol", "list_files", "read_file", "search_files"]
    assert ["total = add(1)" in result for result in second.results] == [True, True]
    assert second.messages[: len(first.messages)] == first.messages
    assert ("caller.py" in model.asked("turn")[-1].text, "caller.py" in next_round.text) == (False, False)
    assert "Reviewer: Read caller.py" in reports.conversation(project.session.journal.records)
    assert replay(read_ledger(project.ledger).records) == project.state


async def test_even_in_auto_mode_the_reviewer_changes_nothing_sees_no_secret_file_and_asks_nobody(project, model):
    project.write(".env", "PLAIN=hidden-words\n")
    project.write("private.txt", "hidden-words")
    outside = project.write("../outside.txt", "hidden-words")
    project.add_rule("private", tool="read_file")
    attempts = together(
        WRITE,
        run("touch b.txt"),
        call("ask_user", question="May I?"),
        *(call("read_file", file_path=path) for path in (".env", "private.txt", str(outside))),
        call("search_files", pattern="hidden.words"),
    )
    model.will(by_purpose(turn="Done.", review=[attempts, verdict()]))
    await project.open(review=True, approvals="auto", agree=True)
    assert (await project.ask()).status == "completed"
    assert outcomes(project) == ["failed"] * 3 + ["blocked"] * 3 + ["ok"]
    assert (project.has("a.txt"), project.has("b.txt"), "hidden-words" in model.last.text) == (False, False, False)
    assert project.events(e.ApprovalRequested | e.QuestionAsked) == []


@pytest.mark.parametrize(
    ("flags", "tools"),
    [
        ({"approvals": "strict"}, []),
        ({"approvals": "strict", "launch": {"allow": ("read_file",)}}, ["read_file"]),
        ({"max_tokens": 8192}, []),
    ],
)
async def test_a_review_is_made_with_only_the_tools_that_could_be_used(project, model, flags, tools):
    model.will(by_purpose(turn="Done.", review=verdict()))
    await project.open(review=True, **flags)
    await project.ask()
    assert (model.last.purpose, list(model.last.tools), project.state.review.doubt) == ("review", tools, "")


@pytest.mark.parametrize("window", [8192, 32_000])
async def test_a_model_without_native_calls_reviews_and_if_it_has_the_room_reads(project, model, window):
    def review(request):
        if "<tools>" in request.text and "total = add(1)" not in request.text:
            return '<tool_call>[{"name": "read_file", "arguments": {"file_path": "caller.py"}}]</tool_call>'
        return verdict("A flaw.")

    project.configure(providers={"openai": {"nativeTools": False}})
    project.git("init")
    project.write(".git/info/exclude", "caller.py")
    project.write("new.txt", "new")
    model.will(by_purpose(review=review))
    await project.open(max_tokens=window)
    assert (await review_now(project)).endswith("1. A flaw.")
    assert outcomes(project) == (["ok"] if window > 8192 else [])


@pytest.mark.parametrize("obeys", [True, False])
async def test_a_reviewer_that_reads_on_is_stopped_at_its_limit(project, model, obeys):
    model.will(
        by_purpose(turn="Done.", review=lambda sent: verdict() if obeys and "no more tools" in sent.text else READ)
    )
    await project.open(review=True)
    assert (await project.ask()).status == "completed"
    assert outcomes(project) == ["ok"] * 12 + ([] if obeys else ["not_run"] * 2)
    assert bool(project.state.review.doubt) != obeys


async def test_what_the_reviewer_reads_is_cut_to_its_window(project, model):
    project.write("caller.py", "".join(f"value_{number} = {number}\n" for number in range(9000)))
    reviewer = by_purpose(turn="Done.", review=lambda sent: verdict() if "no more tools" in sent.text else READ)
    model.will(within(16_000, reviewer))
    await project.open(review=True, max_tokens=16_000)
    await project.ask()
    assert (project.state.review.doubt, any(request.refused for request in model.requests)) == ("", False)
    assert 1 < len(outcomes(project)) < 12


async def test_the_turns_budget_stops_the_reviewer_and_does_not_hold_for_a_later_review(project, model):
    project.configure(budgets={"turnHardInputTokens": 50_000})
    costly = together(READ, tokens=(60_000, 20))
    model.will(by_purpose(turn=[WRITE, "Done."], review=[costly, READ, verdict()]))
    await project.open(review=True, approvals="edits")
    assert ((await project.ask()).status, outcomes(project)) == ("limit", ["not_run"])
    assert await review_now(project) == "Review of the last turn's changes found nothing."
    assert outcomes(project) == ["not_run", "ok"]


async def test_a_review_that_is_interrupted_fails_or_is_cut_off_by_a_crash_is_made_afresh(project, model):
    script = [READ, say("Hm", hold=threading.Event()), READ, refuse(401), verdict()]
    model.will(by_purpose(turn="Done.", review=script))
    await project.open(review=True)
    await project.session.messages.send("Go")
    await until(lambda: len(model.asked("review")) == 2)
    await project.session.turns.stop()
    assert (await project.resume()).status == "failed"
    await project.close()
    lines = project.ledger.read_bytes().splitlines(keepends=True)
    started = max(index for index, line in enumerate(lines) if json.loads(line)["type"] == "call_started")
    project.ledger.write_bytes(b"".join(lines[: started + 1]))
    await project.reopen()
    assert ((await project.resume()).status, outcomes(project)) == ("completed", ["ok", "interrupted"])
    assert (len(model.asked("turn")), model.last.results) == (1, [])


@pytest.fixture
def repository(project, model):
    """Commit two files on main, and one more on a branch."""
    model.will(by_purpose(review=verdict()))
    project.git("init")
    project.write("doomed.txt", "last words\n")
    project.git("add", ".")
    project.git("commit", "-m", "First")
    project.git("checkout", "-b", "feature")
    project.write("committed.txt", "on the branch\n")
    project.git("add", ".")
    project.git("commit", "-m", "Second")
    return project


async def test_a_review_of_what_is_staged_sees_the_index_and_not_the_disk(repository, model):
    project = repository
    project.write("untracked.txt", "never added\n")
    assert await review_now(project, "--staged") == "There are no staged changes to review."
    project.write("caller.py", "staged words\n")
    project.write(".env", "PLAIN=hidden-words\n")
    project.git("add", "caller.py", ".env")
    project.git("rm", "--cached", "doomed.txt")
    project.write("caller.py", "later words\n")
    index = (project.root / ".git/index").read_bytes()
    assert await review_now(project, "--staged") == "Review of the staged changes found nothing."
    assert all(words in model.last.text for words in ("+staged words", "doomed.txt was deleted", ".env was created"))
    assert not any(words in model.last.text for words in ("later words", "never added", "hidden-words", "the branch"))
    await review_now(project, "main --staged")
    assert ("+on the branch" in model.last.text, (project.root / ".git/index").read_bytes()) == (True, index)


async def test_the_words_after_the_base_say_what_to_look_for_and_a_mistaken_base_is_refused(repository, model):
    repository.write("caller.py", "changed\n")
    subjects = {
        "security": 'the working tree for "security"',
        "main what isn't tested": 'the working tree against main for "what isn\'t tested"',
        '"main loop bugs"': 'the working tree for "main loop bugs"',
    }
    for words, subject in subjects.items():
        assert await review_now(repository, words) == f"Review of {subject} found nothing."
    assert "look for this: main loop bugs" in model.last.text
    for words in ("mian", "master", "origin/main races", "release/2", "--stagd"):
        assert "knows no branch" in await review_now(repository, words), words
