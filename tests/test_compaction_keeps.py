"""What making room must not lose: the user's words, what was done, and the results that were dropped."""

import re
from itertools import pairwise

import pytest

from support.script import by_purpose, call, run, say, within
from wakeline.core import events as e
from wakeline.core.answers import Approve, Deny, EditArguments, Reply
from wakeline.core.fold import replay

FORGETFUL = "Nothing has been edited yet."


def sent(request):
    return "\n".join(str(message.get("content")) for message in request.messages)


def reads(project, how_many, size=3000):
    for number in range(how_many):
        project.write(f"f{number}", f"word{number}x " + "filler text " * (size // 12))
    return [call("read_file", file_path=f"f{number}") for number in range(how_many)]


async def compact_everything(project, model, times=1):
    """Give the text of the request that follows."""
    model.will(by_purpose(turn="Here.", summary=FORGETFUL))
    for _ in range(times):
        await project.slash("/compact --preserve 0")
        await project.settled()
        await project.ask()
    return sent(model.last)


async def test_all_that_the_user_said_outlasts_every_compaction(project, model):
    question = call("ask_user", question="Which database?", choices=["sqlite", "mysql"])
    model.will(question, run("touch a"), run("touch b"), "Done.")
    await project.ask("Set up storage.")
    await project.answer(Reply, "Neither: postgres 16")
    await project.answer(Deny, "a is taken by the importer")
    await project.answer(EditArguments, {"command": "touch better-name"})
    await project.answer(Approve)
    await project.session.turns.run_command("echo typed-by-me")
    await project.settled()
    await project.slash("/plan on")
    model.will(call("update_plan", todos=["Drop the table"]), "I see.")
    await project.ask("Now migrate.")
    await project.answer(Deny, "never drop a table")
    await project.reopen()
    text = await compact_everything(project, model, times=3)
    wanted = [
        *("Set up storage.", "Which database?", "Neither: postgres 16", "touch a", "a is taken by the importer"),
        *("touch better-name", "echo typed-by-me", "Now migrate.", "Drop the table", "never drop a table"),
    ]
    assert [words for words in wanted if words not in text] == []
    assert sorted(wanted, key=text.rindex) == wanted


async def test_many_messages_stay_whole_in_a_small_window(project, model):
    await project.open(max_tokens=8000)
    messages = [f"Rule {number}: " + "keep this in mind, " * 20 for number in range(16)]
    for message in messages:
        await project.ask(message)
    text = await compact_everything(project, model, times=2)
    assert [message[:8] for message in messages if message not in text] == []


async def test_words_beyond_the_window_lose_the_middle_of_the_longest_until_there_is_room_again(project, model):
    log = "".join(f"log line {number}\n" for number in range(3000))
    for message in ("First.", log, "Use tabs."):
        await project.ask(message)
    await project.slash("/max-tokens 8000")
    await project.ask()
    assert len(model.last.raw) // 4 < 8000
    assert all(words in sent(model.last) for words in ("First.", "log line 0\n", "characters left out", "Use tabs."))
    await project.slash("/max-tokens 100000")
    await project.ask()
    assert log in await compact_everything(project, model)


async def test_what_was_rewound_or_cleared_does_not_come_back(project, model):
    await project.ask("Cleared words.")
    await project.slash("/clear")
    await project.ask("Kept words.")
    await project.use(run("true"))
    await project.ask("Rewound words.")
    await project.slash("/rewind")
    text = await compact_everything(project, model)
    assert [words in text for words in ("Cleared words", "Kept words", "Rewound words")] == [False, True, False]


async def test_changed_files_and_commands_come_from_the_ledger(project, model):
    project.write("old.txt", "x")
    await project.use(call("write_file", file_path="new.py", content="x = 1\n"), run("rm old.txt"), run("exit 7"))
    text = await compact_everything(project, model, times=2)
    assert "new.py (created)" in text
    assert "old.txt (deleted)" in text
    assert "$ exit 7\n  exit code 7" in text


@pytest.mark.parametrize("finish", ["length", "content_filter"])
async def test_a_summary_that_was_cut_off_is_asked_for_again_and_never_used(project, model, finish):
    await project.ask()
    half = say("The edit was not", finish=finish)
    model.will(by_purpose(turn="Here.", summary=[half, half, half, "The whole of it."]))
    await project.slash("/compact --preserve 0")
    await project.session.work.idle()
    assert project.events(e.ConversationCompacted) == []
    assert "cut off" in project.session.work.failure
    await project.slash("/compact --preserve 0")
    await project.settled()
    assert project.events(e.ConversationCompacted)[0].summary == "The whole of it."


async def test_a_full_window_goes_on_without_a_summary_if_the_model_never_finishes_one(project, model):
    long_answer = " ".join(map(hex, range(6000)))
    model.will(by_purpose(turn=say(long_answer, piece=5000), summary=say("The edit was not", finish="length")))
    await project.open(max_tokens=8000)
    await project.ask("First.")
    assert (await project.ask("Second.")).status == "completed"
    text = sent(model.last)
    assert ["The edit was not" in text, "First." in text, "no summary" in text] == [False, True, True]


async def test_old_results_are_dropped_before_a_summary_is_paid_for(project, model):
    skill = call("use_skill", name="debugging")
    model.will(within(16000, by_purpose(turn=[skill, *reads(project, 30), "Done."], summary=FORGETFUL)))
    await project.open(max_tokens=16000)
    assert (await project.ask()).response == "Done."
    assert model.asked("summary") == []
    assert not any(request.refused for request in model.requests)
    results = model.last.results
    assert results[0] == model.requests[1].results[0]
    assert ["word0x" in results[1], "word29x" in results[-1]] == [False, True]
    breaks = [b for a, b in pairwise(model.requests) if b.messages[: len(a.messages)] != a.messages]
    assert 0 < len(breaks) == len(project.events(e.ResultsDropped)) <= 3
    assert replay(project.session.journal.records) == project.state

    before = model.last.messages
    await project.reopen()
    [query] = re.findall(r'recall_memory.*"(\w+)"', results[1])
    assert await project.use(call("recall_memory", query=query)) == model.requests[2].results[1]
    assert model.requests[-2].messages[1 : len(before)] == before[1:]
    assert "word2x" in await project.slash("/recall word2x")
    assert "word2x" in await project.slash("/expand 1")


@pytest.mark.slow
async def test_a_rewind_brings_dropped_results_back(project, model):
    steps = reads(project, 30)
    await project.open(max_tokens=16000, approvals="auto")
    await project.use(steps[0])
    await project.use(*steps[1:])
    assert "word0x" not in model.last.text
    await project.slash("/rewind")
    await project.ask()
    assert "word0x" in model.last.text


async def test_a_file_whose_text_was_dropped_no_longer_counts_as_seen(project, model):
    await project.open(max_tokens=16000, approvals="auto")
    await project.use(*reads(project, 30))
    project.write("f0", "changed by the user")
    result = await project.use(call("edit_file", file_path="f0", pattern="the user", replacement="both"))
    assert project.events(e.ResultsDropped)
    assert project.read("f0") == "changed by both", result


async def test_the_loop_guard_sees_through_dropped_results(project, model):
    [read] = reads(project, 1, size=11_000)
    model.will(by_purpose(turn=read, summary=FORGETFUL))
    await project.open(max_tokens=16000)
    turn = await project.ask()
    assert "repeated read_file 8 times" in turn.error
    assert model.asked("summary") == []


@pytest.mark.slow
async def test_a_sub_agent_drops_and_recalls_its_own_results(project, model):
    steps = [*reads(project, 30), call("recall_memory", query="word1x"), "Found."]
    lead = [call("delegate", tasks=[{"label": "reader", "task": "Read them."}]), "Done."]
    model.will(by_purpose(turn=lead, subagent=steps, summary=FORGETFUL))
    await project.open(max_tokens=16000, approvals="auto")
    await project.ask()
    assert model.asked("summary") == []
    last = model.asked("subagent")[-1]
    assert "word1x" in last.results[-1]
    assert "recall_memory" in [tool["function"]["name"] for tool in last.body["tools"]]
