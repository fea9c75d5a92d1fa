"""What is shown of a model's reasoning: none that is blank, and no secret, even where it is signed."""

import pytest

from support.script import call, in_order, say, think, together
from test_providers import streamed
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Reply

KEY = "made-up-9f8e7d6c5b4a39281706"


async def test_blank_reasoning_is_not_shown(project, model):
    model.will(together(call("list_files"), reasoning="\n\n"), say("<think>\n\n</think>\n\nDone."))
    assert (await project.ask()).response == "Done."
    replies = [item for item in Chat(project.session.journal.records).items if isinstance(item, Reply)]
    assert (streamed(project, "reasoning"), [reply.reasoning for reply in replies]) == ("", ["", ""])
    model.will(say("Yes.", reasoning="\nOne.\n\nTwo.", piece=1))
    await project.ask()
    assert streamed(project, "reasoning") == "One.\n\nTwo."


@pytest.mark.wire
@pytest.mark.slow
@pytest.mark.parametrize(("provider", "name"), [("openai", "gpt-5.5"), ("anthropic", "claude-sonnet-5-5")])
async def test_a_secret_in_signed_reasoning_goes_back_unaltered_and_is_shown_nowhere(
    project, model, cli, monkeypatch, provider, name
):
    monkeypatch.setenv("MY_API_KEY", KEY)
    model.will(in_order(think(f"It is {KEY} then.", "c2ln"), f"I use {KEY}.", call("list_files")), "Done.")
    shown = [project.command(*project.model_arguments(provider), "--model", name, "-p", "Hi", "--output=events").stdout]
    assert model.last.text.count(KEY) == 1
    for command in ("logs runtime last --json", "logs provider last", "sessions export last --format json"):
        shown.append((await cli(*command.split()))[1])
    await project.reopen()
    shown.append(str(await project.handle.lookups.model_call(project.session.journal.records[5].seq)))
    shown[-1] += str(await project.handle.lookups.model_call())
    for record in project.session.journal.records:
        shown[-1] += str(await project.handle.lookups.masked(record))
    assert [(KEY in text, "It is [secret:" in text) for text in shown] == [(False, True)] * 5
