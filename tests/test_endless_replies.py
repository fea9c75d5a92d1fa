"""A reply that repeats without end is stopped, and one that is rightly repetitive is not."""

import json
import random
import threading

import pytest

from support.flows import Flow
from support.flows import run as run_flow
from support.project import until
from support.script import Reply, by_purpose, call, say
from wakeline.core import events as e

SENTENCE = "Let me check the file once more. "
LINE = "I will not push to the main branch on a Friday afternoon.\n"


def shuffled():
    chooser = random.Random(1)
    return "".join(chooser.choice([SENTENCE, "Wait. ", "Hmm, no.\n", "That is not it! "]) for _ in range(9000))


LOOPS = {
    "a sentence": Reply("I begin. " + SENTENCE * 3000),
    "reasoning": Reply(reasoning=SENTENCE * 3000),
    "no punctuation": Reply("over and over and " * 5000),
    "a paragraph": Reply("".join(f"Then comes {letter * 9} here. " for letter in "abcdefghijklmnopqrstuvwxyz") * 200),
    "in any order": Reply(shuffled()),
    "with a counter": Reply("".join(f"Attempt {number}: {SENTENCE}\n" for number in range(4000))),
    "blank lines": Reply("Well." + "\n" * 90_000),
    "Chinese": Reply("让我再检查一下这个文件。" * 9000),
    "zeros": Reply("0, " * 60_000),
    "arguments": call("write_file", file_path="a.txt", content=f"{SENTENCE}\n" * 5000),
    "calls": Reply(calls=[("write_file", {"file_path": "a.txt", "content": SENTENCE * 9})] * 400),
}


@pytest.mark.parametrize("name", LOOPS)
@pytest.mark.slow_variants(every=4)
async def test_a_loop_ends_the_turn_and_is_not_sent_back(project, model, name):
    LOOPS[name].piece = 2000
    model.will(LOOPS[name], "Sorry.")
    await project.open(approvals="auto")
    turn = await project.ask("Look at port 8080 in build 123456.")
    assert turn.status == "limit"
    assert "repeat" in turn.error
    assert not project.has("a.txt")
    assert turn.usage.output_tokens > 0
    assert (await project.resume()).response == "Sorry."
    assert len(model.last.raw) - len(model.requests[0].raw) < 4000


@pytest.mark.wire
@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])
async def test_the_server_is_hung_up_on(project, model, provider):
    model.will(say("I begin. " + SENTENCE * 700, piece=12_000, hold=threading.Event()))
    await project.open(provider)
    await project.session.messages.send("Go on.")
    await until(model.hung_up.is_set)
    assert (await project.settled()).status == "limit"
    [reply] = project.events(e.ModelReplied)
    assert reply.text.strip() == f"I begin. {SENTENCE}".strip()
    assert reply.usage.output_tokens > 4000


async def test_a_short_loop_that_only_the_length_limit_ended_is_one_too(project, model):
    model.will(say(SENTENCE * 200, finish="length", piece=500))
    assert (await project.ask()).status == "limit"


RIGHTLY_REPETITIVE = {
    "a line 200 times": ("Go on.", LINE * 200),
    "a line as often as was asked": ("Write a vow 2,000 times.", LINE * 2000),
    "the user's line": (f"Schreib das tausendmal: {LINE}", LINE * 1000),
    "a table": ("Go on.", "| yes | yes | no | n/a |\n" * 2000),
    "a matrix": ("Go on.", ("0 " * 150 + "\n") * 150),
    "a large matrix": ("Print a 300x300 matrix of zeros.", ("0 " * 300 + "\n") * 300),
    "test data": ("Go on.", "".join(f"{number},user{number},active,Test account\n" for number in range(4000))),
    "a log in a block": ("Go on.", "```\n" + "connection refused by the server\n" * 1500 + "```"),
}


@pytest.mark.parametrize("name", RIGHTLY_REPETITIVE)
@pytest.mark.slow_variants(every=4)
async def test_an_answer_that_is_rightly_repetitive_is_left_alone(project, model, name):
    request, answer = RIGHTLY_REPETITIVE[name]
    model.will(say(answer, piece=5000))
    turn = await project.ask(request)
    assert (turn.status, len(turn.response)) == ("completed", len(answer))


async def test_a_repetitive_file_is_written(project, model):
    arguments = json.dumps({"file_path": "a.txt", "content": LINE * 1000})
    await project.use(Reply(calls=[("write_file", arguments)], piece=5000))
    assert project.read("a.txt") == LINE * 1000


async def test_a_loop_is_no_summary(project, model):
    model.will(by_purpose(turn="Done.", summary=say(SENTENCE * 1000, piece=5000)))
    await project.ask()
    await project.slash("/compact --preserve 0")
    await project.session.work.idle()
    assert project.events(e.ConversationCompacted) == []


@pytest.mark.parametrize("node", ["llm_call", "agent"])
async def test_a_loop_is_no_result_for_a_flow(project, model, node):
    model.will(say(SENTENCE * 1000, piece=5000), "Fine.")
    flow = Flow()
    asked = flow.start >> flow(node, prompt="Well?")
    asked >> flow.end(response=asked.o("response"))
    await project.open()
    turn = await run_flow(project, flow)
    assert turn.status != "completed"
    assert "repeat" in turn.error
    assert (await project.resume()).response == "Fine."


@pytest.mark.wire
async def test_many_equal_chunks_in_a_row_are_not_a_failure(project, model):
    model.will(say("0, " * 300, piece=3))
    assert (await project.ask()).response == "0, " * 300
