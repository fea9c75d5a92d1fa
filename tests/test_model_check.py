"""`wakeline models check`, against a model that behaves and against a server that does not."""

import json
import signal
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from support.chatgpt import ChatGpt
from support.checked_model import SIGNATURE, checked_model, step_of
from support.project import until
from support.screen import opened
from support.script import Reply, call, refuse, say, together
from wakeline.core.commands import Interrupt, Submit
from wakeline.core.live import ReplyGrew
from wakeline.engine.context import messages
from wakeline.host.models.check import reply_checks

CHECKS = ["streaming", "call", "parallel", "reasoning", "cache", "image", "interrupt", "tools"]
ALL_PASSED = dict.fromkeys(CHECKS, "passed")
FORMATS = [
    ("openai", "scripted", "/chat/completions"),
    ("openai", "gpt-5.5", "/responses"),
    ("anthropic", "claude-sonnet-4-5", "/v1/messages"),
    ("gemini", "gemini-3.5-flash", ":streamGenerateContent"),
    ("ollama", "scripted", "/api/chat"),
    ("bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "/converse-stream"),
]


@pytest.fixture
def check(cli, project, monkeypatch):
    """Runs the command on the test's server, and gives its exit code and its JSON."""
    monkeypatch.setattr(reply_checks, "CACHE_WRITE_S", 0)

    async def run(*arguments, provider="openai"):
        if provider == "bedrock":
            keys = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up", "aws_region_name": "us-east-1"}
            project.configure(providers={"bedrock": {"baseURL": project.model.url, "params": keys}})
            arguments = (*arguments, "--base-url", project.model.url)
        code, out, _ = await cli("models", "check", "--json", *project.model_arguments(provider), *arguments)
        return code, json.loads(out)

    return run


def verdicts(summary):
    return {row["check"]: row["verdict"] for row in summary["checks"]}


def row_of(summary, name):
    return next(row for row in summary["checks"] if row["check"] == name)


def saved(summary):
    return json.loads(Path(summary["report"]).read_text())


@pytest.mark.wire
@pytest.mark.slow
@pytest.mark.parametrize(("provider", "name", "path"), FORMATS)
async def test_a_model_that_behaves_passes_in_each_format(check, model, provider, name, path):
    is_ollama = provider == "ollama"
    if is_ollama:
        model.be_ollama("scripted", capabilities=("completion", "tools", "vision", "thinking"))
    model.will(checked_model(signs=not is_ollama, has_cache_minimum=provider in ("anthropic", "gemini", "bedrock")))
    code, summary = await check("--model", name, provider=provider)
    expected = ALL_PASSED | {"cache": "skipped"} if is_ollama else ALL_PASSED  # Ollama has no count of cached tokens.
    assert (code, verdicts(summary)) == (0, expected), summary["checks"]
    assert all(path in request.path for request in model.requests)
    await until(model.hung_up.is_set)

    recorded = [request for row in saved(summary)["checks"] for request in row["requests"]]
    assert [each["request"] for each in recorded] == [request.body for request in model.requests]
    *short, real_turn = model.requests
    assert all(any(name in request.text for name in ("_tokens", "maxTokens", "num_predict")) for request in short)
    assert {"read_file", "execute_command", "use_skill"} < set(real_turn.tools)
    assert "# How to work" in real_turn.system


@pytest.mark.wire
@pytest.mark.slow
async def test_a_chatgpt_plan_passes_though_it_takes_no_limit_and_its_token_is_not_reported(
    cli, project, model, monkeypatch
):
    monkeypatch.setattr(reply_checks, "CACHE_WRITE_S", 0)
    service = ChatGpt(model)
    monkeypatch.setenv("CHATGPT_API_BASE", f"{model.url}/v1")
    monkeypatch.setenv("WAKELINE_CHATGPT_AUTH_URL", service.url)
    service.signed_in(project.home / "chatgpt-auth.json")
    model.will(checked_model(has_cache_minimum=True))
    code, out, _ = await cli("models", "check", "chatgpt/gpt-5.5", "--json")
    service.server.close()
    summary = json.loads(out)
    assert (code, verdicts(summary), service.faults) == (0, ALL_PASSED, [])
    assert model.last.headers["authorization"].removeprefix("Bearer ") not in json.dumps(saved(summary))


def changed(**changes):
    return lambda reply: replace(reply, **changes)


def with_text(change):
    return lambda reply: replace(reply, text=change(reply.text))


FAULTS = {
    "a piece of the stream is lost": ("streaming", with_text(lambda text: text[1:]), "unclear"),
    "nothing streams": ("streaming", changed(piece=1000), "garbled"),
    "the stream is cut": ("streaming", changed(breaks="close"), "request"),
    "the stream ends in an error": ("streaming", changed(breaks="error"), "request"),
    "the model makes no call": ("call", say("I would rather not."), "model"),
    "a call is announced and lost": ("call", say("", finish="tool_calls"), "garbled"),
    "a call is left broken in the text": ("call", say("Now <tool_call>read_file notes"), "garbled"),
    "the arguments are cut": ("call", Reply(calls=[("read_file", '{"file_path": "no')]), "garbled"),
    "the arguments are lost": ("call", call("read_file"), "unclear"),
    "the name is doubled": ("call", call("read_fileread_file", file_path="notes.txt"), "unclear"),
    "a result is refused": ("call again", refuse(400, "Unknown role tool"), "request"),
    "a result is lost": ("call again", say("It is 1."), "unclear"),
    "the model keeps calling": ("call again", call("read_file", file_path="notes.txt"), "unclear"),
    "the model declines": ("parallel", say("No.", finish="content_filter"), "model"),
    "only the reasoning comes apart": ("streaming", changed(reasoning="Hm", piece=1000), "garbled"),
    "two calls are merged": ("parallel", Reply(calls=[("read_file", '{"file_path":"a.txt"}{"fi')]), "garbled"),
    "one call comes twice": ("parallel", together(*[call("read_file", file_path="a.txt")] * 2), "unclear"),
    "one of two results is lost": ("parallel again", with_text(lambda text: text[:5]), "unclear"),
    "two results change places": ("parallel again", with_text(lambda text: f"{text[-5:]} {text[:5]}"), "unclear"),
    "a signature is refused": ("reasoning again", refuse(400, "Invalid `signature` in `thinking` block"), "request"),
    "the cache holds little": ("cache again", changed(cached=3), "unclear"),
    "the cache holds another prompt": ("cache again", changed(text="I know of no order."), "unclear"),
    "an image is refused": ("image again", refuse(400, "Could not process image"), "request"),
    "an image is dropped": ("image again", say("Red, green and blue."), "unclear"),
    "a cut conversation is refused": ("interrupt again", refuse(400, "Roles must alternate"), "request"),
    "the old reply goes on": ("interrupt again", say("five, six"), "unclear"),
    "a schema is refused": ("tools", refuse(400, "Invalid schema for function 'edit_file'"), "request"),
    "the server is overloaded": ("tools", refuse(503), "request"),
}


@pytest.mark.wire
@pytest.mark.slow
@pytest.mark.parametrize(("provider", "name"), [each[:2] for each in FORMATS[1:]])
async def test_faults_show_in_their_own_rows_in_the_other_formats(check, model, provider, name):
    if provider == "ollama":
        model.be_ollama("scripted", capabilities=("completion", "tools", "vision", "thinking"))
    faults = {
        "parallel": changed(breaks="error"),
        "reasoning again": refuse(400, "Invalid `signature` in `thinking` block"),
        "image again": refuse(400, "Could not process image"),
        "tools": changed(breaks="close"),
    }
    model.will(checked_model(faults, signs=provider != "ollama"))
    code, summary = await check("--model", name, provider=provider)
    failures = [row["check"] for row in summary["checks"] if row["verdict"] == "failed"]
    assert (code, failures) == (1, ["parallel", "reasoning", "image", "tools"])


@pytest.mark.slow_variants(every=6)
@pytest.mark.parametrize("fault", FAULTS)
async def test_each_fault_fails_its_own_row_and_no_recovery_hides_it(check, project, model, web, fault):
    step, wrong, cause = FAULTS[fault]
    name = step.removesuffix(" again")
    project.configure(roles={"fallback": f"openai/other@{web.url}/v1"})
    model.will(checked_model({step: wrong}))
    code, summary = await check()
    expected = ALL_PASSED | {name: "failed"}
    if step == "call" or fault == "a result is refused":
        expected |= dict.fromkeys(["parallel", "reasoning", "tools"], "skipped")
    assert (code, summary["status"], verdicts(summary)) == (1, "failed", expected)
    assert row_of(summary, name)["cause"] == cause
    assert len({request.raw for request in model.requests}) == len(model.requests), "a request was sent again"
    if cause == "request":
        assert [step_of(request) for request in model.requests].count(step) == 1
    assert web.requests == web.visits == []


SKIPS = {
    "one call at a time": ("parallel", call("read_file", file_path="a.txt"), "model"),
    "no reasoning": ("reasoning", changed(reasoning="", signature=""), "model"),
    "blank reasoning": ("reasoning", changed(reasoning="\n\n", signature=""), "model"),
    "no effort": ("reasoning", refuse(400, "This model does not support thinking"), "unsupported"),
    "all its tokens spent": ("reasoning", Reply(reasoning="Hm", finish="length"), "model"),
    "no cache counts": ("cache again", changed(cached=0), "unsupported"),
    "no counts at all": ("cache", changed(tokens=None), "unsupported"),
    "no vision": ("image again", refuse(400, "This model does not support image input"), "unsupported"),
    "no native calls": ("call", refuse(400, "This model does not support tools"), "unsupported"),
    "no end": ("tools", say(" ".join(map(hex, range(7, 400_000, 97))), piece=500), "model"),
    "a short count": ("interrupt", say(""), "model"),
}


@pytest.mark.slow_variants(every=5)
@pytest.mark.parametrize("lack", SKIPS)
async def test_what_a_model_lacks_or_declines_is_skipped_with_the_reason(check, model, lack):
    step, reply, cause = SKIPS[lack]
    model.will(checked_model({step: reply}))
    code, summary = await check("--only", step.removesuffix(" again"))
    [row] = summary["checks"]
    assert (code, row["verdict"], row["cause"]) == (0, "skipped", cause)


async def test_what_is_known_to_be_lacking_costs_no_request(check, project, model):
    project.configure(providers={"openai": {"nativeTools": False, "vision": False}})
    code, summary = await check(
        "--only", "call,parallel,reasoning,image", "--only", "tools,cache", "--prompt-cache=off"
    )
    assert (code, set(verdicts(summary).values()), len(summary["checks"]), model.requests) == (0, {"skipped"}, 6, [])


async def test_a_signature_that_wakeline_drops_fails_though_the_server_does_not_mind(check, model, monkeypatch):
    native_call = messages._Builder._native_call
    monkeypatch.setattr(
        messages._Builder, "_native_call", lambda builder, call, **_: native_call(builder, call, is_same_model=False)
    )
    model.will(checked_model())
    code, summary = await check("--only", "reasoning")
    assert SIGNATURE not in model.last.text
    assert (code, row_of(summary, "reasoning")["cause"]) == (1, "garbled")


@pytest.mark.wire
@pytest.mark.slow
async def test_claude_must_sign_its_reasoning_and_hit_its_cache(check, project, model):
    project.configure(providers={"openai": {"baseURL": f"{model.url}/v1", "price": {"input": 3, "output": 15}}})
    model.will(checked_model({"cache again": changed(cached=0)}, signs=False))
    code, summary = await check("--only", "reasoning,cache", "--model", "claude-sonnet-4-5")
    assert (code, verdicts(summary)) == (1, {"reasoning": "failed", "cache": "failed"})
    assert [row["cause"] for row in summary["checks"]] == ["garbled", "unclear"]
    assert summary["usage"]["cost_usd"] > 0


async def test_a_model_that_calls_again_is_answered_again_as_in_a_turn(check, model):
    behaving = checked_model()
    model.will(behaving, call("read_file", file_path="notes.txt"), behaving)
    code, summary = await check("--only", "call")
    assert (code, verdicts(summary), len(model.last.results)) == (0, {"call": "passed"}, 2)


async def test_a_call_left_in_the_text_passes_and_is_named(check, model):
    as_text = say('<tool_call>{"name": "read_file", "arguments": {"file_path": "notes.txt"}}</tool_call>')
    model.will(checked_model({"call": as_text}))
    code, summary = await check("--only", "call")
    assert (code, "in the text" in row_of(summary, "call")["detail"]) == (0, True)


async def test_a_wait_that_the_server_asks_for_is_kept_and_reported(check, model):
    model.will(refuse(429, "Slow down", Retry_After="0"), checked_model())
    code, summary = await check("--only", "streaming")
    refused, answered = saved(summary)["checks"][0]["requests"]
    assert (code, "Slow down" in refused["error"]["message"], answered["error"]) == (0, True, None)


async def test_an_effort_that_is_refused_is_named_and_left_out_as_in_a_turn(check, model):
    model.will(refuse(400, "This model does not support thinking"), checked_model())
    code, summary = await check("--only", "streaming,reasoning", "--effort", "high")
    assert (code, verdicts(summary)) == (0, {"streaming": "passed", "reasoning": "skipped"})
    assert "refused an effort" in row_of(summary, "streaming")["detail"]
    assert ["reasoning_effort" in request.body for request in model.requests] == [True, False]


@pytest.mark.wire
@pytest.mark.slow
async def test_a_request_that_the_worker_corrects_is_named_and_reported(check, model):
    model.will(refuse(404, "Not Found"), checked_model())
    code, summary = await check("--only", "streaming", "--model", "gpt-5.5")
    refused, answered = saved(summary)["checks"][0]["requests"]
    assert (code, "404" in refused["error"]["message"], answered["error"]) == (0, True, None)
    assert [refused["request"], answered["request"]] == [request.body for request in model.requests]
    assert "gpt-5.5" in row_of(summary, "streaming")["detail"]


async def test_an_interrupt_leaves_the_history_that_a_turn_would_send(check, project, model):
    model.will(checked_model())
    assert (await check("--only", "interrupt"))[0] == 0
    in_check = [message["role"] for message in model.last.messages]

    model.will(Reply("One, two, three", hold=threading.Event()), "Stopped.")
    await project.open()
    await project.handle.send(Submit("Count."))
    await until(lambda: any(isinstance(update, ReplyGrew) and update.text for update in project.updates))
    await project.handle.send(Interrupt())
    await project.settled()
    await project.ask("Stop.")
    assert in_check == [message["role"] for message in model.last.messages]


async def test_an_image_goes_with_the_message_where_the_server_refuses_tools(check, model):
    model.will(refuse(400, "This model does not support tools"), checked_model())
    code, summary = await check("--only", "image")
    assert (code, model.last.tools) == (0, [])
    assert "in a message. The server refused tools" in row_of(summary, "image")["detail"]


async def test_a_wrong_key_stops_at_the_first_row(cli, project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key-1234")
    model.will(refuse(401, "Incorrect API key"))
    code, out, _ = await cli("models", "check", "openai/scripted")
    assert (code, len(model.requests)) == (1, 1)
    assert all(words in out for words in ("streaming  failed", "OPENAI_API_KEY", "1 failed, 7 not run."))


@pytest.mark.wire
@pytest.mark.slow
async def test_a_dead_server_stops_at_the_first_row(check, nowhere):
    code, summary = await check("--base-url", nowhere, provider="ollama")
    assert (code, verdicts(summary)) == (1, {"streaming": "failed"})
    assert "ollama serve" in summary["checks"][0]["detail"]


@pytest.mark.slow
async def test_a_slow_server_is_waited_for_and_a_silent_one_is_not(check, model):
    slow = changed(piece=1, delay_s=0.1)
    model.will(checked_model({"streaming": slow, "call": changed(hold=threading.Event())}))
    code, summary = await check("--timeout", "1")
    assert (code, verdicts(summary)) == (1, {"streaming": "passed", "call": "failed"})
    assert "sent nothing for 1 s" in row_of(summary, "call")["detail"]


async def test_nothing_of_the_users_is_sent_stored_or_reported(cli, project, model, home):
    secrets = ["made-up-key-1234", "team-7f3a9c21e5"]
    office = {"baseURL": f"{model.url}/v1", "apiKey": secrets[0], "headers": {"X-Team": secrets[1]}}
    project.configure(providers={"office": office}, roles={"orchestrator": "office/scripted"}, systemPrompt="Private.")
    project.write("AGENTS.md", "Private.")
    project.write("notes.txt", "Private.")
    (home / "AGENTS.md").write_text("Private.")
    echo = refuse(400, f"No use for {secrets[0]} or {secrets[1]} in {project.root} or {home}")
    model.will(checked_model({"image": echo}))
    code, out, _ = await cli("models", "check")

    [report] = (home / "checks").iterdir()
    assert (code, out.splitlines()[0]) == (1, "Checking office/scripted")
    assert "7 passed, 1 failed. It used 1,100 tokens in and 220 out, at a price that is not known." in out
    assert f"~/.wakeline/checks/{report.name}" in out
    assert not any(secret in out for secret in secrets)
    assert "in WORKSPACE or ~/.wakeline" in report.read_text()
    for text in (report.read_text(), *(request.text for request in model.requests)):
        assert not any(private in text for private in (*secrets, "Private.", str(project.root.parent)))
    assert {path.name for path in home.iterdir()} == {"config.json", "AGENTS.md", "checks"}


@pytest.mark.wire
@pytest.mark.slow
async def test_credentials_in_an_address_stay_out_of_the_report(check, model):
    token = "t0ken-in-the-path-12345678"
    model.will(checked_model())
    code, summary = await check("--only", "streaming", "--base-url", f"{model.url}/{token}/v1")
    report = Path(summary["report"]).read_text()
    assert (code, "/v1/chat/completions" in report) == (0, True)
    assert token not in report


@pytest.mark.wire
@pytest.mark.slow
async def test_ctrl_c_leaves_the_rows_so_far_and_their_report(project, model):
    model.will(checked_model({"parallel": changed(hold=threading.Event())}))
    process = project.spawn("models", "check", *project.model_arguments(), "--report", "report.json")
    await until(lambda: len(model.requests) == 4)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=project.patience_s)
    assert (process.returncode, err) == (130, "")
    assert all(words in out for words in ("streaming  passed", "call       passed", "2 passed, 6 not run."))
    report = json.loads(project.read("report.json"))
    assert report["status"] == "interrupted"
    assert verdicts(report) == {"streaming": "passed", "call": "passed", "parallel": None}


async def test_flags_count_on_either_side_of_the_verb(cli, project, model):
    model.will(checked_model())
    code, out, _ = await cli("models", "--json", *project.model_arguments(), "check", "--only", "call")
    assert (code, verdicts(json.loads(out))) == (0, {"call": "passed"})


async def test_wrong_usage_exits_2_and_asks_no_model(cli, project, model):
    mistakes = {
        ("--only", "colour"): "the checks are streaming, call",
        ("--timeout", "nan"): "seconds above 0",
        ("--report", "missing/report.json"): "a folder that exists",
        ("openai/another",): "Name one model",
    }
    for arguments, advice in mistakes.items():
        code, out, err = await cli("models", "check", *project.model_arguments(), *arguments)
        assert (code, out, advice in err) == (2, "", True), err
    assert model.requests == []
    assert (await cli("schema", "--json"))[0] == 2


@pytest.mark.slow
async def test_the_settings_screen_tests_its_model_and_closing_stops_the_test(project, model):
    project.configure(roles={"orchestrator": f"openai/scripted@{model.url}/v1"})
    model.will(checked_model({"call": say("[/red] I \x1b[2J will not.")}))
    async with opened(project) as screen:
        await screen.send("/settings")
        await screen.shows("Close")
        await screen.click("^r Test")
        await screen.shows("✓ streaming", "✗ call", "[/red] I", "wakeline models check")
        assert "\x1b" not in screen.text
        await screen.keys("escape")

        model.will(checked_model({"call": changed(hold=threading.Event())}))
        await screen.keys("ctrl+r")
        await screen.shows("✓ streaming", "… call")
        await until(lambda: len(model.requests) == 4)
        await screen.keys("escape")
        await until(model.hung_up.is_set)

        await screen.click("Keys")
        await screen.click("none", 0)
        await screen.type("a-key")
        await screen.keys("ctrl+r")
        await screen.shows("Save what you have typed first")
