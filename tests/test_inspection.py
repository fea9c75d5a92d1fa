"""What the inspector shows, on requests that went through litellm; and the commands that share or copy."""

import json
import threading

import pytest

from support.project import until
from support.script import call, say
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.host.display.inspection import inspect_call


def inspected(project, seq=None):
    journal = project.session.journal
    return inspect_call(journal.records, journal.blobs, journal.secrets, seq)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama", "gemini"])
@pytest.mark.slow_variants
async def test_a_request_is_exact_readable_and_compared_with_the_one_before(project, model, provider):
    project.write("a.txt", "first line\nsecond line\n")
    model.will(call("read_file", file_path="a.txt"), say("Read it.", tokens=(5000, 9)))
    await project.open(provider)
    await project.ask("Read a.txt")
    latest = inspected(project)
    assert (latest.raw.encode(), latest.number, latest.response["text"]) == (model.last.raw, 2, "Read it.")
    kinds = {part.kind: part.text for part in latest.parts}
    assert list(kinds) == ["parameters", "tools", "system", "user", "assistant", "results"]
    assert ("\n# How to work\n" in kinds["system"], kinds["user"], "a.txt" in kinds["assistant"]) == (
        True,
        "Read a.txt",
        True,
    )
    assert "first line\n2\tsecond line" in kinds["results"]
    assert sum(tokens for _, tokens in latest.tokens()[0]) == pytest.approx(5000, abs=3)
    assert latest.compare().verdict.startswith("Only appends 2 messages")
    assert inspected(project, latest.requests[0]).raw.encode() == model.requests[0].raw

    await project.slash("/clear")
    await project.ask("Afresh")
    comparison = inspected(project).compare()
    assert (comparison.appends_only, "the conversation was cleared" in comparison.verdict) == (False, True)
    assert "user”, line 1" in comparison.verdict
    assert {"-Read a.txt", "+Afresh"} <= set(comparison.lines)
    assert sum(line.startswith("@@ dropped") for line in comparison.lines) == 2


async def test_a_key_that_became_known_later_never_appears(project, monkeypatch):
    await project.ask("It is late-key-12345678")
    monkeypatch.setenv("OPENAI_API_KEY", "late-key-12345678")
    await project.session.preparation.reload()
    assert "late-key" not in inspected(project).raw + await project.slash("/logs provider")


async def test_logs_and_copy_answer_in_text_where_there_are_no_screens(project, model):
    model.will("One.", "Two.")
    await project.ask("First")
    await project.ask("Second")
    assert json.loads(await project.slash("/logs wire --last"))["request"] == model.last.body
    await project.slash("/logs runtime --save 'my log'")
    assert json.loads(project.read("my log").splitlines()[0])["type"] == "session_started"
    texts = [await project.slash(f"/copy {which}") for which in ("", "user", "assistant 1", "turn 1")]
    assert texts == ["Two.", "Second", "One.", "You: First\n\nwakeline: One."]
    for wrong in ("/logs runtime --save 'my log'", "/logs provider --save", "/logs x", "/copy turn 3", "/copy x"):
        with pytest.raises(UsageError):
            await project.slash(wrong)


async def test_a_typed_command_passes_the_rules_but_is_not_asked_about(project, model):
    project.add_rule("touch no")
    await project.open(approvals="strict")
    for command in ("!touch yes", "!touch no"):
        await project.slash(command)
        await project.settled()
    assert (project.has("yes"), project.has("no"), model.requests) == (True, False, [])
    assert [(each.allowed, each.by) for each in project.events(e.CallDecided)] == [(True, "user"), (False, "rule")]


async def test_a_typed_command_cut_by_a_crash_is_not_run_again(project, model):
    await project.slash("!echo once >> log")
    await project.settled()
    await project.close()
    project.ledger.write_text("".join(project.ledger.read_text().splitlines(keepends=True)[:-1]))
    await project.reopen()
    await project.ask()
    assert (project.read("log"), "may have run" in model.last.text) == ("once\n", True)


async def test_a_queued_message_gets_its_answer_in_the_same_turn_and_survives_a_restart(project, model):
    finish = threading.Event()
    model.will(say("First.", hold=finish), "Second.", say("Cut", hold=threading.Event()), "Third.")
    await project.open()
    await project.session.messages.send("Go")
    await until(lambda: model.requests)
    await project.session.messages.send("And this")
    finish.set()
    assert ((await project.settled()).response, project.state.turns) == ("Second.", 1)
    await project.session.messages.send("More")
    await until(lambda: len(model.requests) == 3)
    await project.session.messages.send("Kept")
    await project.reopen()
    assert ((await project.resume()).response, model.last.messages[-1]["content"]) == ("Third.", "Kept")


async def test_a_message_sent_during_a_typed_command_follows_it(project, model):
    await project.slash("!until [ -e go ]; do sleep 0.01; done; echo went")
    await project.session.messages.send("What did it say?")
    project.write("go", "")
    assert ((await project.settled()).response, project.state.queued) == ("Done.", ())
    assert ["went" in model.last.messages[1]["content"], model.last.messages[2]["content"]] == [
        True,
        "What did it say?",
    ]


async def test_init_asks_for_an_agents_file(project, model):
    await project.slash("/init Mention the Makefile.")
    await project.settled()
    assert all(words in model.last.messages[-1]["content"] for words in ("Write an AGENTS.md", "the Makefile."))
