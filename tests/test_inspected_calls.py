"""What the inspector knows of a call: whose its tokens are, why it missed the cache, and how curl would send it."""

import asyncio
import json
import os
import shutil
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from support.script import call, refuse, say, together
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.host.display.inspection import inspect_call
from wakeline.host.display.token_sources import largest_first

FORMATS = ["openai", "anthropic", "ollama", "gemini"]


def inspected(project, records=None, **options):
    journal = project.session.journal
    return inspect_call(records or journal.records, journal.blobs, journal.secrets, **options)


def lines(word, how_many):
    return "".join(f"{word} number {number} of this text\n" for number in range(how_many))


def start_of(latest, name):
    [source] = [source for source in largest_first(latest.stretches) if source.name == name]
    return latest.parts[source.part].text[source.start :]


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.slow_variants
async def test_tokens_go_to_the_calls_attachments_skills_and_instructions_that_brought_them(project, model, provider):
    project.write("src/make.py", lines("making", 400))
    project.write("notes.md", lines("noted", 200))
    project.write("AGENTS.md", "# Our own heading\n" + lines("rule", 100))
    project.write("one.txt", "same\n")
    project.write("two.txt", "same\n")
    (project.home / "skills/deploy").mkdir(parents=True)
    (project.home / "skills/deploy/SKILL.md").write_text(
        f"---\nname: deploy\ndescription: Ship\n---\n{lines('go', 80)}"
    )
    reads = [call("read_file", file_path=name) for name in ("one.txt", "src/make.py", "two.txt")]
    model.will(together(*reads, call("use_skill", name="deploy")), say("Read.", tokens=(9000, 9)))
    await project.open(provider)
    await project.ask("Look at @notes.md")

    latest = inspected(project)
    names = [name for name, _ in latest.tokens().by_source]
    assert names[:3] == ["read_file src/make.py", "attachment notes.md", "instructions from AGENTS.md"]
    assert {"use_skill deploy", "the list of skills", "read_file one.txt", "read_file two.txt"} <= set(names)
    whole_parts = {part.title: part.tokens for part in latest.parts}
    assert all(whole_parts.get(name, tokens) == tokens for name, tokens in latest.tokens().by_source)
    assert "making number 0" in start_of(latest, "read_file src/make.py")[:80]
    assert "noted number 0" in start_of(latest, "attachment notes.md")[:80]
    by_source = sum(tokens for _, tokens in latest.tokens().by_source)
    assert by_source == sum(part.tokens for part in latest.parts) == pytest.approx(9000, abs=15)


async def test_a_result_that_was_sent_as_text_is_named_too(project, model):
    project.write("big.py", lines("making", 400))
    project.configure(providers={"openai": {"nativeTools": False}})
    model.will('<tool_call>{"name": "read_file", "arguments": {"file_path": "big.py"}}</tool_call>', "Read.")
    await project.ask("Read it")
    assert inspected(project).tokens().by_source[0][0] == "read_file big.py"


async def test_the_tools_of_an_mcp_server_are_counted_together(project):
    tools = [{"name": name, "description": "x" * 400} for name in ("mcp__git__log", "mcp__git__show", "mcp__db__ask")]
    await project.open()
    project.session.journal.append_request("openai/scripted", "", json.dumps({"tools": tools}).encode())
    [(first, more), (second, fewer)] = inspected(project).tokens().by_source
    assert (first, second, round(more / fewer)) == ("the tools of MCP server git", "the tools of MCP server db", 2)


def after_a_pause(records, seconds):
    """The records as they would be if the user had waited before their last message."""
    last_message = max(record.seq for record in records if isinstance(record.event, e.MessageSent))

    def delayed(record):
        return replace(record, time=(datetime.fromisoformat(record.time) + timedelta(seconds=seconds)).isoformat())

    return [delayed(record) if record.seq >= last_message else record for record in records]


@pytest.mark.parametrize(
    ("between", "pause_s", "explanation"),
    [
        ("/status", 750, "changed nothing that call 2 had sent, 12 min 3"),
        ("/status", 0, "earlier. The provider does not say why."),
        ("/system Be brief.", 0, "The first change is in “1. system”, line 1"),
        ("/clear", 0, "Since call 2, the conversation was cleared (#"),
        ("/clear", 750, "What comes before that change missed too, though it is as call 2 had sent, 12 min"),
        ("/cache off", 0, "Caching was switched off for call 3"),
        ("/model openai/another", 0, "Call 2 went to openai/scripted"),
    ],
)
async def test_a_cache_miss_is_explained(project, model, between, pause_s, explanation):
    model.will(say("A", tokens=(8000, 5)), say("B", tokens=(8100, 5), cached=7936), say("C", tokens=(8200, 5)))
    await project.ask("First")
    await project.ask("Second")
    await project.slash(between)
    await project.ask("Third")
    latest = inspected(project, after_a_pause(project.session.journal.records, pause_s))
    assert [each.missed_tokens for each in latest.calls] == [0, 0, 8100]
    assert explanation in latest.explain_miss()


async def test_a_failed_attempt_does_not_hide_what_changed(project, model):
    model.will(say("A", tokens=(8000, 5)), refuse(503, retry_after="0"), say("B", tokens=(8000, 5)))
    await project.ask("First")
    await project.slash("/system Be brief.")
    await project.ask("Second")
    latest = inspected(project)
    assert [each.ending for each in latest.calls] == ["answered", "failed", "answered"]
    assert "The first change is in “1. system”" in latest.explain_miss()


@pytest.mark.parametrize(("provider", "tokens"), [("ollama", 8000), ("openai", 900)])
async def test_no_miss_is_claimed_for_a_free_server_or_a_request_too_short_to_cache(project, model, provider, tokens):
    model.will(say("A", tokens=(tokens, 5)), say("B", tokens=(tokens + 50, 5)))
    await project.open(provider)
    await project.ask("First")
    await project.ask("Second")
    assert (inspected(project).number, inspected(project).explain_miss()) == (2, "")


async def test_a_cost_caps_limit_on_the_reply_is_not_taken_for_a_change(project, model):
    price = {"models": {"scripted": {"price": {"input": 10, "output": 100}}}}
    project.configure(providers={"openai": price}, budgets={"turnCostUsd": 0.3})
    model.will(call("list_files"), "Listed.")
    await project.ask("List")
    limits = [request.body.get("max_tokens") or request.body["max_completion_tokens"] for request in model.requests]
    assert limits[0] != limits[1]
    assert inspected(project).compare().verdict.startswith("Only appends 2 messages")


async def test_any_two_requests_can_be_compared(project, model):
    for text in ("First", "Second", "Third"):
        await project.ask(text)
    assert inspected(project, against=1).compare().verdict == "Only appends 4 messages."
    backwards = inspected(project, seq=inspected(project).requests[0], against=3).compare()
    assert {"-Second", "-Third"} <= set(backwards.lines)


async def test_the_time_to_the_first_token_is_recorded_for_text_and_for_calls(project, model):
    model.will(call("list_files"), say("A reply in several pieces.", delay_s=0.02))
    await project.ask("List")
    calling, answering = project.events(e.ModelReplied)
    assert 0 <= calling.first_token_s <= calling.duration_s
    assert 0 <= answering.first_token_s < answering.duration_s


async def curl_for(project):
    return await project.handle.lookups.curl(await project.handle.lookups.model_call())


@pytest.mark.skipif(not shutil.which("curl") and not os.environ.get("CI"), reason="curl is not installed")
@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.slow_variants
async def test_curl_sends_the_same_request_with_the_key_from_a_variable(project, model, provider, monkeypatch):
    key = "key-of-this-server-1234"
    flags = project.flags(provider)
    project.configure(providers={provider: {"baseURL": flags["base_url"], "apiKeyEnv": "OUR_KEY"}})
    if provider != "ollama":
        monkeypatch.setenv("OUR_KEY", key)
    await project.open(provider)
    await project.ask("It's `touch ran` $(touch ran) \\ é\nEND_OF_BODY\ntouch ran")
    ours = model.last
    command = await curl_for(project)
    assert key not in command + project.ledger.read_text()

    shell = await asyncio.create_subprocess_exec("sh", stdin=-1, stdout=-1, stderr=-1, cwd=project.root)
    await shell.communicate(command.encode())
    curls = model.last
    assert (len(model.requests), curls.raw.rstrip(b"\n"), project.has("ran")) == (2, ours.raw, False)
    assert curls.path == ours.path
    for name in ("x-api-key", "x-goog-api-key", "authorization", "anthropic-version", "anthropic-beta"):
        assert curls.headers.get(name) == ours.headers.get(name)
    assert (key in str(curls.headers)) == (provider != "ollama")


@pytest.mark.parametrize("url", ["https://elsewhere.example/v1/chat", "{own}.elsewhere.example/v1", "{own}@x.example/"])
async def test_curl_never_names_the_key_of_another_address(project, model, monkeypatch, url):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-this-server-1234")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    await project.ask("Hello")
    assert "$OPENAI_API_KEY" in await curl_for(project)
    envelope = e.Envelope(headers={"@/etc/passwd": ""}, key_header="authorization")
    project.session.journal.append_request("openai/scripted", url.format(own=model.url), b"{}", envelope=envelope)
    command = await curl_for(project)
    assert ("$KEY_FOR_THIS_SERVER" in command, "OPENAI" in command, "passwd" in command) == (True, False, False)


async def test_the_embedded_model_has_no_curl(project):
    await project.open()
    project.session.journal.append_request("local/tiny", "local:tiny", b"{}")
    with pytest.raises(UsageError, match="no address"):
        await curl_for(project)
