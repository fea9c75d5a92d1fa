"""Characters that providers refuse never reach one, wherever they came from."""

import json

import pytest

from support.script import Reply, call, run, say
from wakeline.core import events as e


def strings_in(value):
    """Every string in a body, and in the JSON that a call's arguments are written as."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from strings_in(json.loads(item) if key == "arguments" and isinstance(item, str) else item)
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)
    elif isinstance(value, str):
        yield value


def refusable(model):
    return [text for request in model.requests for text in strings_in(request.body) if "\0" in text]


@pytest.mark.wire
@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama", "gemini"])
@pytest.mark.slow_variants
async def test_no_nul_is_sent_from_any_source(project, model, provider):
    project.write("AGENTS.md", "Be " + "very " * 2000 + "care\0ful.")
    own = Reply("my\0text", calls=[("search_files", {"pattern": "my\0pattern", "odd\0key": 1})])
    model.will(run(r"printf 'out\0put'"), own, "Done.")
    await project.open(provider, approvals="auto")
    assert (await project.ask("user\0words")).status == "completed"
    assert refusable(model) == []
    sent = " ".join(strings_in(model.last.body))
    assert all(words in sent for words in ("out␀put", "my␀text", "my␀pattern", "user␀words"))


async def test_a_stored_nul_stays_in_the_ledger_and_out_of_requests_and_summaries(project, model):
    model.will(say("Hm.", reasoning="so\0so"))
    await project.ask("user\0words")
    await project.reopen()
    await project.ask()
    await project.slash("/compact --preserve 0")
    await project.settled()
    assert model.asked("summary")
    assert refusable(model) == []
    assert project.events(e.MessageSent)[0].text == "user\0words"


async def test_code_that_spells_out_a_nul_is_sent_as_it_was_written(project, model):
    source = r'x = "\u0000 \\u0000 \0"'
    await project.use(call("write_file", file_path="a.py", content=source))
    assert source in strings_in(model.last.body)
