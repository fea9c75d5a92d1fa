"""Trying a recorded request again: what is sent, where it goes, and that the conversation never notices."""

import asyncio
import json
import threading
from dataclasses import replace

import pytest

from support.project import until
from support.script import by_purpose, call, refuse, run, say
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.errors import UsageError, WakelineError
from wakeline.host.display.call_list import list_calls

PRICE = {"input": 1, "output": 10}


def calls(project):
    return list_calls(project.session.journal.records)


async def replayed(project, model="", *, number=None, **options):
    """Replay the conversation's latest call, or another, and return what came of it."""
    listed = calls(project)[number - 1] if number else [each for each in calls(project) if not each.thread][-1]
    await project.handle.replays.send(listed.seq, model, **options)
    return (await project.handle.lookups.attempts(listed.seq))[-1]


async def draft(project, model=""):
    return json.loads(await project.handle.replays.draft(calls(project)[0].seq, model))


def conversation_of(project):
    state = replace(project.state, seq=0, usage=None)
    return state, [vars_of(item) for item in project.handle.chat().items]


def vars_of(item):
    return {name: getattr(item, name) for name in item.__slots__}


@pytest.mark.wire
@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama", "gemini", "responses"])
@pytest.mark.slow_variants
async def test_a_request_is_sent_byte_for_byte_and_nothing_that_it_asks_for_runs(project, model, provider):
    if provider == "responses":
        provider = "openai"
        project.configure(providers={"openai": {"api": "responses"}})
    project.write("a.txt", "é\n")
    model.will(replace(call("read_file", file_path="a.txt"), reasoning="Hm.", signature="c2ln"), "First.")
    await project.open(provider, approvals="auto")
    await project.ask("Read it")
    original, before, spent = model.last, conversation_of(project), project.state.usage

    model.will(replace(run("touch ran"), text="Second."))
    attempt = await replayed(project)
    assert (model.last.raw, model.last.path) == (original.raw, original.path)
    assert model.last.headers.get("anthropic-beta") == original.headers.get("anthropic-beta")
    assert (attempt.form, attempt.text, attempt.tool_calls[0].name) == ("as it was", "Second.", "execute_command")
    assert not project.has("ran")
    assert conversation_of(project) == before
    assert project.state.usage == spent + attempt.usage != spent

    model.will("Third.")
    await project.reopen()
    await project.ask("Go on")
    assert "Second." not in model.last.raw.decode()


@pytest.mark.wire
async def test_another_model_at_the_same_server_gets_the_same_request(project, model):
    model.will(call("list_files"), "First.", "Second.")
    await project.ask("Look")
    original = model.last.body
    attempt = await replayed(project, "other")
    assert model.last.body == original | {"model": "other"}
    assert (attempt.call.model, project.state.settings.model) == ("openai/other", "scripted")


@pytest.mark.wire
async def test_a_model_that_refuses_the_options_of_another_gets_the_request_rebuilt(project, model):
    project.configure(providers={"openai": {"models": {"scripted": {"params": {"seed": 7}}}}})
    model.will(lambda sent: refuse(400, "No seed") if "seed" in sent.body and sent.model == "other" else say("Fine."))
    await project.ask("Look")
    attempt = await replayed(project, "other")
    assert (attempt.form, attempt.text, "No seed" in attempt.notices[0]) == ("rebuilt after a refusal", "Fine.", True)
    assert len(await project.handle.lookups.attempts(calls(project)[0].seq)) == 2


@pytest.mark.wire
async def test_another_provider_gets_the_request_of_that_time_with_its_own_key(project, model, web, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{web.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-second-provider-0123")
    project.write("a.txt", "the file's text\n")
    model.will(replace(call("read_file", file_path="a.txt"), reasoning="Hm.", signature="c2ln"), "First.", "Later.")
    web.will("Elsewhere.")
    await project.open("anthropic")
    await project.ask("Read it")
    await project.ask("A later message")
    attempt = await replayed(project, "openai/other", number=2)
    sent = web.last
    assert (attempt.form, attempt.text) == ("rebuilt", "Elsewhere.")
    assert sent.headers["authorization"] == "Bearer sk-of-the-second-provider-0123"
    assert [message["role"] for message in sent.messages] == ["system", "user", "assistant", "tool"]
    assert sent.messages[0]["content"] == project.state.prepared.system
    assert ("the file's text" in sent.results[-1], b"c2ln" in sent.raw, len(sent.body["tools"]) > 5) == (
        True,
        False,
        True,
    )


@pytest.mark.wire
async def test_a_model_without_native_calls_is_told_of_the_tools_in_its_prompt(project, model):
    project.configure(providers={"openai": {"models": {"plain": {"nativeTools": False}}}})
    model.will("First.", '<tool_call>{"name": "list_files", "arguments": {}}</tool_call>')
    await project.ask("Look")
    attempt = await replayed(project, "plain")
    assert ("tools" in model.last.body, "list_files" in model.last.messages[0]["content"]) == (False, True)
    assert [made.name for made in attempt.tool_calls] == ["list_files"]
    assert len(project.events(e.ModelPrepared)) == 1


@pytest.mark.wire
async def test_a_subagents_request_is_rebuilt_from_its_own_conversation(project, model, web):
    lead = [call("delegate", tasks=[{"task": "Count the files"}]), "All done."]
    model.will(by_purpose(turn=lead, subagent=[call("list_files"), "None."]))
    await project.ask("A task for the lead")
    second_of_subagent = [each for each in calls(project) if each.thread][-1]
    await replayed(project, f"anthropic/claude-sonnet-4-5@{web.url}", number=second_of_subagent.number)
    assert (web.last.purpose, len(web.last.results)) == ("subagent", 1)
    assert (b"Count the files" in web.last.raw, b"A task for the lead" in web.last.raw) == (True, False)


@pytest.mark.wire
async def test_a_summary_can_go_to_another_provider(project, model, web):
    for number in range(4):
        await project.ask(f"Message {number} " + "word " * 500)
    await project.slash("/compact")
    await project.handle.idle()
    summary = calls(project)[-1]
    assert summary.thread
    await replayed(project, f"anthropic/claude-sonnet-4-5@{web.url}", number=summary.number)
    assert "Message 0" in json.dumps(web.last.messages)


@pytest.mark.wire
async def test_an_edited_request_is_masked_and_counts_as_the_model_that_it_names(project, model):
    await project.ask("Say red")
    body = await draft(project)
    body["messages"][-1]["content"] = "Say blue, ghp_" + "a1B2" * 9
    attempt = await replayed(project, edited=json.dumps(body | {"model": "other", "stream": False}))
    assert model.last.messages[-1]["content"].startswith("Say blue, [secret:")
    assert (attempt.form, attempt.call.model, attempt.text) == ("edited", "openai/other", "Done.")


@pytest.mark.parametrize(
    ("text", "words"), [('{"model": "scripted",\n"messages": [}', "line 2"), ("[]", "one JSON object"), ("{}", "model")]
)
async def test_a_broken_edit_is_refused_with_its_cause(project, model, text, words):
    await project.ask("Say red")
    with pytest.raises(UsageError, match=words):
        await replayed(project, edited=text)
    assert (len(model.requests), project.events(e.RequestReplayed)) == (1, [])


@pytest.mark.wire
async def test_a_rebuilt_request_can_be_edited_but_not_sent_elsewhere(project, model, web):
    await project.ask("Say red")
    other = f"anthropic/claude-sonnet-4-5@{web.url}"
    body = await draft(project, other)
    body["messages"][-1]["content"] = "Say blue"
    with pytest.raises(UsageError, match="api_base"):
        await replayed(project, other, edited=json.dumps(body | {"api_base": model.url}))
    await replayed(project, other, edited=json.dumps(body | {"max_tokens": 77}))
    assert ("Say blue" in json.dumps(web.last.messages), web.last.body["max_tokens"]) == (True, 77)


@pytest.mark.wire
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_secret_that_was_learnt_later_is_masked_and_no_signed_reasoning_is_altered(project, model, provider):
    secret = "plum-Tree-83-quartz-Kite"
    model.will(say("Done.", reasoning=f"So {secret}.", signature="c2ln" if provider == "anthropic" else ""))
    await project.open(provider)
    await project.ask(f"The word is {secret}")
    await project.ask("Again")
    project.write(".env", f"DB_PASSWORD={secret}\n")
    attempt = await replayed(project)
    assert secret not in model.last.raw.decode()
    assert ("The word is [secret:" in model.last.raw.decode(), b"c2ln" in model.last.raw) == (True, False)
    assert attempt.form == ("rebuilt" if provider == "anthropic" else "as it was")


@pytest.mark.wire
async def test_a_request_that_another_model_cannot_hold_is_not_sent(project, model):
    project.configure(providers={"openai": {"models": {"tiny": {"window": 20_000}}}})
    model.will(say("Done.", tokens=(25_000, 5)))
    await project.ask("Hello")
    with pytest.raises(UsageError, match="25,000 tokens"):
        await replayed(project, "tiny")


async def test_the_address_in_the_record_is_never_used(project, model, web):
    await project.ask("Hello")
    records = project.session.journal.records
    index = next(index for index, record in enumerate(records) if isinstance(record.event, e.ModelRequested))
    records[index] = replace(records[index], event=replace(records[index].event, url=f"{web.url}/v1/chat/completions"))
    await replayed(project)
    assert (len(model.requests), web.requests) == (2, [])


@pytest.mark.wire
async def test_a_call_to_a_server_that_the_session_has_left_goes_there_and_not_to_the_provider(project, model, web):
    await project.ask("Hello")
    await project.slash(f"/model anthropic/claude-sonnet-4-5@{web.url}")
    await replayed(project)
    assert (len(model.requests), web.requests) == (2, [])
    await project.slash(f"/model openai/second@{web.url}/v1")
    with pytest.raises(UsageError, match="today's settings do not lead"):
        await replayed(project)


@pytest.mark.wire
@pytest.mark.parametrize("setting", ["turnCostUsd", "dailyCostUsd"])
async def test_budgets_hold(project, model, setting):
    await project.ask("Hello")
    project.configure(providers={"openai": {"price": PRICE}}, budgets={setting: 0.0001})
    with pytest.raises(WakelineError, match=setting) as refusal:
        await replayed(project)
    assert (refusal.value.exit_code, len(model.requests)) == (4, 1)
    project.configure(providers={"openai": {"price": PRICE}}, budgets={setting: 0.01})
    await replayed(project)
    assert 16 < model.last.body["max_tokens"] < 1000
    assert model.last.messages == model.requests[0].messages


@pytest.mark.wire
async def test_a_cap_lowers_the_budget_for_thinking_with_the_limit(project, model):
    await project.open("anthropic", effort="high")
    await project.ask("Hello")
    project.configure(budgets={"turnCostUsd": 0.06})
    assert (await replayed(project)).text == "Done."
    assert model.last.body["thinking"]["budget_tokens"] < model.requests[0].body["thinking"]["budget_tokens"]


async def test_it_leaves_a_waiting_turn_waiting_and_is_not_charged_to_it(project, model):
    model.will(run("touch asked"), "Replayed.", "Done.")
    turn = await project.ask("Go")
    position = project.session.position
    await replayed(project)
    assert (project.state.turn, project.session.position) == (turn, position)
    assert (await project.answer(Approve)).usage.input_tokens == 200
    assert project.state.usage.input_tokens == 300


async def test_one_that_is_stopped_keeps_what_had_come(project, model):
    await project.ask("Hello")
    model.will(say("So far so good", hold=threading.Event()))
    pieces = []
    sending = asyncio.create_task(replayed(project, on_update=pieces.append))
    await until(lambda: pieces)
    with pytest.raises(UsageError, match="Another replay"):
        await replayed(project)
    await project.close()
    with pytest.raises(WakelineError):
        await sending
    await project.reopen()
    [_, attempt] = await project.handle.lookups.attempts(calls(project)[0].seq)
    assert (attempt.text.startswith("So far"), attempt.error, project.state.status) == (
        True,
        "The reply was cut off.",
        "completed",
    )


@pytest.mark.slow
def test_the_command_lists_the_original_first_and_changes_neither_the_model_nor_what_is_last(project, model):
    model.will("First.", "Newer session.", "On one.", "On two.", refuse(400, "Not today"), "Edited.")
    older = json.loads(project.prompt("Hello", "--output", "json").stdout)["session_id"]
    project.prompt("Another")
    done = project.command("replay", older, "--call", "1", "--model", "one", "--model", "two", "--json")
    listed = json.loads(done.stdout)
    assert [(each["model"], each["response"], each["usage"]["input_tokens"]) for each in listed] == [
        ("openai/scripted", "First.", 100),
        ("openai/one", "On one.", 100),
        ("openai/two", "On two.", 100),
    ]
    assert len(project.command("logs", "provider", older, "--json").stdout.splitlines()) == 3

    failed = project.command("replay", "last")
    assert (failed.returncode, "Newer session." in failed.stdout, "Not today" in failed.stdout) == (1, True, True)
    assert project.command("replay", "last", "--call", "9").returncode == 2

    drafted = project.command("replay", older, "--draft").stdout
    project.write("request.json", b"\xef\xbb\xbf" + drafted.replace("Hello", "Goodbye").encode())
    assert "Edited." in project.command("replay", older, "--request", "request.json").stdout
    assert (model.last.model, model.last.messages[-1]["content"]) == ("scripted", "Goodbye")
    project.command("replay", older, "--request", "request.json", "--model", "named")
    assert (model.last.model, model.last.messages[-1]["content"]) == ("named", "Goodbye")
    assert project.command("replay", older, "--request", "").returncode == 2


@pytest.mark.slow
def test_a_session_whose_folder_is_gone_is_replayed_in_the_one_that_is_named(project, model):
    old = project.write("old/a.txt", "").parent
    session_id = json.loads(project.prompt("Hello", "--workspace", "old", "--output", "json").stdout)["session_id"]
    old.rename(project.root / "new")
    assert "--workspace" in project.command("replay", session_id).stderr
    assert project.command("replay", session_id, "--workspace", "new").returncode == 0
