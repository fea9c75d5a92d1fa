"""Real litellm, in the real worker, against each provider's wire format."""

import base64
import json
import os
import signal
import ssl
import threading

import pytest
import trustme

from support.project import MODELS, until
from support.script import Reply, call, refuse, run, say, together
from support.server import Server
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.live import ReplyGrew
from wakeline.host.display.reports import model_calls

pytestmark = pytest.mark.wire

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
FORMATS = ["openai", "anthropic", "ollama", "gemini"]


def streamed(project, part="text"):
    return "".join(getattr(update, part) for update in project.updates if isinstance(update, ReplyGrew))


@pytest.mark.parametrize("provider", MODELS)
async def test_each_provider_streams_calls_tools_and_has_its_requests_recorded(project, model, provider):
    project.write("a.txt", "apples\n")
    project.write("b.txt", "pears\n")
    reads = together(call("read_file", file_path="a.txt"), call("read_file", file_path="b.txt"))
    model.will(reads, say("Apples and pears, naïvely 🍐.", tokens=(300, 7)))
    await project.open(provider)
    turn = await project.ask("What fruit?")
    assert (turn.status, turn.response) == ("completed", "Apples and pears, naïvely 🍐.")
    assert streamed(project).startswith("Apples and pears,")
    assert model.last.results == ["1\tapples", "1\tpears"]
    assert (turn.usage.input_tokens, turn.usage.output_tokens, turn.usage.estimated) == (400, 27, False)
    recorded = model_calls(project.session.journal.records, project.session.journal.blobs)
    assert [each["request"] for each in recorded] == [request.body for request in model.requests]


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.slow_variants(every=3)
async def test_a_call_that_ends_with_stop_is_still_a_call(project, model, provider):
    model.will(together(run("echo hi > out.txt"), finish="stop"), "Done.")
    await project.open(provider)
    assert (await project.ask()).status == "waiting"
    assert (await project.answer(Approve)).status == "completed"
    assert project.read("out.txt") == "hi\n"
    assert model.last.results == ["(no output)\n[Exit code 0]"]


def fragments(heads, later):
    deltas = []
    for head, rest, name in zip(heads, later, "ab", strict=True):
        deltas.append(head | {"type": "function", "function": {"name": "read_file", "arguments": ""}})
        deltas += [rest | {"function": {"arguments": part}} for part in ('{"file_p', f'ath": "{name}.txt"}}')]
    return [{"tool_calls": [delta]} for delta in deltas]


def whole_calls(**fields):
    functions = ({"name": "read_file", "arguments": json.dumps({"file_path": f"{name}.txt"})} for name in "ab")
    return [{"tool_calls": [fields | {"type": "function", "function": function}]} for function in functions]


FRAGMENTED = {
    "no index on later fragments": fragments([{"index": 0, "id": "x"}, {"index": 1, "id": "y"}], [{}, {}]),
    "index 0 on both": fragments([{"index": 0, "id": "x"}, {"index": 0, "id": "y"}], [{"index": 0}] * 2),
    "no ids": fragments([{"index": 0}, {"index": 1}], [{"index": 0}, {"index": 1}]),
    "neither ids nor indexes": fragments([{}, {}], [{}, {}]),
    "the id on every fragment": fragments(*[[{"index": 0, "id": "x"}, {"index": 1, "id": "y"}]] * 2),
    "one id for both": whole_calls(index=0, id="x"),
    "interleaved": [
        fragments([{"index": 0, "id": "x"}, {"index": 1, "id": "y"}], [{"index": 0}, {"index": 1}])[at]
        for at in (0, 3, 1, 4, 2, 5)
    ],
}


@pytest.mark.parametrize("variant", FRAGMENTED)
@pytest.mark.slow_variants(every=3)
async def test_calls_streamed_in_fragments_stay_apart(project, model, variant):
    project.write("a.txt", "apples")
    project.write("b.txt", "pears")
    model.will(Reply(deltas=FRAGMENTED[variant], finish="tool_calls"), "Done.")
    await project.ask()
    asked, first, second = model.last.messages[-3:]
    assert [json.loads(each["function"]["arguments"])["file_path"] for each in asked["tool_calls"]] == [
        "a.txt",
        "b.txt",
    ]
    assert [each["id"] for each in asked["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert (first["content"], second["content"]) == ("1\tapples", "1\tpears")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_empty_arguments_are_none_and_broken_ones_do_not_run(project, model, provider):
    project.write("a.txt", "")
    model.will(Reply(calls=[("list_files", ""), ("execute_command", '{"command": "touch ran')]), "Done.")
    await project.open(provider, approvals="auto")
    await project.ask()
    listed, refused = model.last.results
    assert listed == "a.txt"
    assert "not a valid JSON object" in refused
    assert not project.has("ran")


async def test_a_call_cut_by_the_length_limit_says_so(project, model):
    assert "smaller pieces" in await project.use(
        Reply(calls=[("write_file", '{"file_path": "a", "con')], finish="length")
    )


@pytest.mark.parametrize(
    ("provider", "options", "flags"),
    [
        ("openai", {"reasoning": "I should run it.\n"}, {}),
        ("openai", {"signature": "c2lnbmVk"}, {}),
        ("openai", {"signature": "c2lnbmVk"}, {"model": "gpt-5.5", "effort": "high"}),
        ("anthropic", {"reasoning": "I should run it.\n", "signature": "c2lnbmVk"}, {"effort": "low"}),
        ("gemini", {"signature": "c2lnbmVk"}, {}),
        ("ollama", {"reasoning": "I should run it.\n"}, {}),
    ],
)
@pytest.mark.slow_variants(every=2)
async def test_reasoning_goes_back_unchanged_even_after_quitting(project, model, provider, options, flags):
    model.will(together(run("touch x"), **options), "Done.")
    await project.open(provider, **flags)
    assert (await project.ask()).status == "waiting"
    await project.reopen()
    assert (await project.answer(Approve)).status == "completed"
    assert all(json.dumps(value) in model.last.text for value in options.values())


async def test_openrouter_reasoning_details_go_back_whole(project, model):
    details = [{"type": "reasoning.text", "index": 0, "text": text} for text in ("Let me ", "look.")]
    details.append({"type": "reasoning.text", "index": 0, "signature": "sig"})
    deltas = [{"reasoning": each.get("text"), "reasoning_details": [each]} for each in details]
    model.will(together(call("list_files"), deltas=deltas), "Done.")
    await project.open("openrouter")
    await project.ask()
    expected = {"type": "reasoning.text", "index": 0, "text": "Let me look.", "signature": "sig"}
    assert model.last.messages[2]["reasoning_details"] == [expected]


@pytest.mark.parametrize("piece", [1, 2, 3, 5, 7, 11, 100])
@pytest.mark.parametrize("provider", ["openai", "ollama"])
@pytest.mark.slow_variants(every=4)
async def test_think_tags_are_reasoning_however_they_are_split(project, model, provider, piece):
    model.will(say("<think>Is a < b?</think>\n\nYes. A <think> tag is text here.", piece=piece))
    await project.open(provider)
    turn = await project.ask()
    assert turn.response == "Yes. A <think> tag is text here."
    assert project.events(e.ModelReplied)[0].reasoning == streamed(project, "reasoning") == "Is a < b?"
    await project.ask()
    assert "Is a" not in model.last.text


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.slow_variants
async def test_a_busy_provider_is_retried_in_the_open_and_answers_once(project, model, provider):
    model.will(refuse(429, "Slow down", Retry_After="2"), say("Half an ans", breaks="error"), "The answer.")
    await project.open(provider)
    turn = await project.ask()
    assert (turn.status, turn.response) == ("completed", "The answer.")
    assert model.requests[1].arrived - model.requests[0].arrived >= 2
    limited, overloaded = project.events(e.ModelFailed)
    assert ("Slow down" in limited.error, limited.retry_in_s) == (True, 2)
    assert "Overloaded" in overloaded.error
    assert [reply.text for reply in project.events(e.ModelReplied)] == ["The answer."]
    assert len(model.requests) == 3
    assert "Half" not in model.last.text


async def test_the_wait_for_a_retry_can_be_interrupted(project, model):
    model.will(refuse(429, Retry_After="250"))
    await project.open()
    await project.session.messages.send("Hi")
    await until(lambda: project.events(e.ModelFailed))
    await project.session.turns.stop()
    assert (project.state.status, len(model.requests)) == ("interrupted", 1)


async def test_retries_end_and_the_turn_can_be_resumed(project, model):
    model.will(refuse(503, "Down for now"))
    turn = await project.ask("Keep this")
    assert (turn.status, len(model.requests)) == ("failed", 5)
    assert turn.error == "The server answered 503 (Down for now). It was tried 5 times. Try again later."
    model.will("Back.")
    assert (await project.resume()).response == "Back."
    assert model.last.messages[1:] == [{"role": "user", "content": "Keep this"}]


@pytest.mark.parametrize("provider", FORMATS)
async def test_a_stream_that_just_stops_is_no_reply(project, model, provider):
    model.will(together(run("touch ran"), text="Half", breaks="close"), "Whole.")
    await project.open(provider, approvals="auto")
    assert (await project.ask()).response == "Whole."
    assert not project.has("ran")
    assert len(project.events(e.ModelReplied)) == 1


@pytest.mark.parametrize("provider", FORMATS)
async def test_an_interrupted_reply_stays_as_cut_and_the_server_is_hung_up_on(project, model, provider):
    model.will(say("The first words ", hold=threading.Event()), "Fine.")
    await project.open(provider)
    await project.session.messages.send("Hi")
    await until(lambda: "words" in streamed(project))
    await project.session.turns.stop()
    assert [cut.text for cut in project.events(e.ReplyCut)] == ["The first words "]
    assert (project.state.status, project.events(e.ModelReplied)) == ("interrupted", [])
    await until(model.hung_up.is_set)
    assert (await project.resume()).response == "Fine."


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.slow_variants(every=3)
async def test_a_wrong_key_is_not_retried_and_names_where_it_is(project, model, provider, monkeypatch):
    project.configure(providers={provider: {"apiKeyEnv": "MY_KEY", "baseURL": model.url}})
    monkeypatch.setenv("MY_KEY", "made-up-key-0001")
    model.will(refuse(401, "Incorrect API key provided: made-up-key-0001"))
    await project.open(provider)
    turn = await project.ask()
    assert (turn.status, len(model.requests)) == ("failed", 1)
    assert turn.error.endswith("rejected the key (Incorrect API key provided: the key). Check MY_KEY.")
    assert b"made-up-key" not in project.stored_bytes()


async def test_a_missing_key_is_named_before_any_request(project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    await project.open(None, model="anthropic/claude-sonnet-5-5")
    assert (await project.ask()).error.startswith(
        "Anthropic needs a key. Set ANTHROPIC_API_KEY, or providers.anthropic"
    )


async def test_an_unknown_ollama_model_gives_the_pull_command(project, model):
    model.will(refuse(404, "model 'nope:1b' not found"))
    await project.open("ollama", model="nope:1b")
    assert (await project.ask()).error == (
        "Ollama has no model called 'nope:1b' (model 'nope:1b' not found). Get it with `ollama pull nope:1b`."
    )


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.slow_variants(every=3)
async def test_an_unreachable_server_is_said_at_once_and_the_message_is_kept(project, provider, nowhere):
    await project.open(provider, base_url=nowhere)
    turn = await project.ask("Keep this")
    assert f"cannot be reached at {nowhere}" in turn.error
    assert ("ollama serve" in turn.error) == (provider == "ollama")
    assert len(project.events(e.ModelFailed)) == 1
    await project.reopen(provider)
    assert (await project.resume()).status == "completed"
    assert "Keep this" in project.model.last.text


async def test_a_web_page_is_not_taken_for_a_model(project, model):
    model.page("/v1/chat/completions", "<html>Welcome</html>")
    assert "is a web page" in (await project.ask()).error


@pytest.mark.parametrize(("own", "flag", "expected"), [(131072, -1, 32768), (16384, -1, 16384), (131072, 65536, 65536)])
async def test_ollama_is_told_the_window(project, model, own, flag, expected):
    model.be_ollama("scripted", window=own)
    await project.open("ollama", max_tokens=flag)
    await project.ask("word " * 9000)
    assert model.last.body["options"]["num_ctx"] == project.state.prepared.profile.window == expected
    assert project.events(e.NoticeShown) == []


async def test_a_window_that_ollama_cannot_give_is_warned_of(project, model):
    model.be_ollama("scripted", window=8192)
    await project.open("ollama", max_tokens=100_000)
    await project.ask("word " * 12_000)
    assert model.last.body["options"]["num_ctx"] == 8192
    too_large, outgrown = project.events(e.NoticeShown)
    assert ("at most 8,192" in too_large.text, "over the window of 8,192" in outgrown.text) == (True, True)


async def test_a_compatible_server_can_say_its_window(project, model):
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "max_model_len": 12345}]}
    await project.ask()
    assert project.state.prepared.profile.window == 12345


@pytest.mark.parametrize(
    ("provider", "effort", "path", "expected"),
    [
        ("openai", "high", ["reasoning_effort"], "high"),
        ("lmstudio", "low", ["reasoning_effort"], "low"),
        ("anthropic", "medium", ["thinking", "type"], "enabled"),
        ("ollama", "high", ["think"], True),
        ("ollama", "off", ["think"], False),
        ("gemini", "high", ["generationConfig", "thinkingConfig", "thinkingLevel"], "high"),
    ],
)
@pytest.mark.slow_variants(every=3)
async def test_effort_reaches_the_wire(project, model, provider, effort, path, expected):
    await project.open(provider)
    await project.ask()
    assert path[-1] not in model.last.body
    assert await project.slash(f"/effort {effort}") == f"Effort: {effort}"
    await project.ask()
    value = model.last.body
    for key in path:
        value = value[key]
    assert value == expected


async def test_effort_is_given_up_where_the_server_refuses_it(project, model):
    model.will(lambda request: refuse(400, '"m" does not support thinking') if "think" in request.body else say("Hi."))
    await project.open("ollama", effort="high")
    assert (await project.ask()).response == "Hi."


async def test_cost_follows_the_catalogue_with_cached_tokens_cheaper(project, model):
    model.will(say("Hi.", tokens=(10_000, 1000), cached=8000))
    await project.open("anthropic")
    usage = (await project.ask()).usage
    assert (usage.input_tokens, usage.cached_tokens) == (10_000, 8000)
    assert usage.cost_usd == pytest.approx((2000 * 3 + 8000 * 0.3 + 1000 * 15) / 1e6)


@pytest.mark.parametrize("provider", ["openai", "ollama"])
async def test_tokens_are_estimated_and_marked_when_the_server_sends_none(project, model, provider):
    model.will(say("Hello there.", tokens=None))
    await project.open(provider)
    usage = (await project.ask("word " * 4000)).usage
    assert usage.estimated
    assert 4000 < usage.input_tokens < 8000


async def test_a_named_endpoint_has_its_own_headers_window_price_and_parameters(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai-1")
    monkeypatch.setenv("TEAM", "blue")
    office = {
        "baseURL": model.url + "/v1",
        "headers": {"X-Team": "${TEAM}"},
        "params": {"temperature": 0.3, "top_k": 5},
    }
    office |= {"window": 9000, "models": {"big/one": {"window": 50_000, "price": {"input": 2, "output": 10}}}}
    project.configure(providers={"office": office})
    await project.open(None, model="office/big/one")
    turn = await project.ask()
    assert [model.last.body[name] for name in ("model", "temperature", "top_k")] == ["big/one", 0.3, 5]
    assert (model.last.headers["x-team"], model.last.headers["authorization"]) == ("blue", "Bearer none")
    assert project.state.prepared.profile.window == 50_000
    assert turn.usage.cost_usd == pytest.approx((100 * 2 + 20 * 10) / 1e6)


@pytest.mark.parametrize(("name", "path"), [("azure/mine", "/openai/deployments/mine/chat"), ("groq/some", "/chat")])
async def test_other_litellm_providers_pass_through(project, model, name, path):
    provider = name.partition("/")[0]
    entry = {"type": provider, "baseURL": model.url, "apiKey": "made-up-key-0002", "params": {}}
    project.configure(providers={provider: entry})
    await project.open(None, model=name)
    assert (await project.ask()).response == "Done."
    assert model.last.path.startswith(path)
    assert len(project.events(e.ModelRequested)) == 1


async def test_bedrock_requests_are_signed_and_recorded(project, model):
    credentials = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up", "aws_region_name": "us-east-1"}
    project.configure(providers={"bedrock": {"baseURL": model.url, "params": credentials}})
    await project.open(None, model="bedrock/amazon.nova-pro-v1:0")
    await project.ask("Hello Bedrock")
    assert model.last.headers["authorization"].startswith("AWS4-HMAC-SHA256")
    [recorded] = model_calls(project.session.journal.records, project.session.journal.blobs)
    assert recorded["request"] == model.last.body


def without_markers(value):
    if isinstance(value, dict):
        return {key: without_markers(item) for key, item in value.items() if key != "cache_control"}
    return [without_markers(item) for item in value] if isinstance(value, list) else value


async def test_anthropic_gets_cache_markers_and_each_request_only_appends(project, model):
    model.will(call("list_files"), call("list_files", recursive=True), "Done.")
    await project.open("anthropic")
    await project.ask()
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert "cache_control" in after.body["system"][-1]
        assert "cache_control" in after.messages[-1]["content"][-1]
        assert without_markers(after.messages)[: len(before.messages)] == without_markers(before.messages)
    await project.slash("/cache off")
    await project.ask()
    assert "cache_control" not in model.last.text


@pytest.mark.parametrize("provider", FORMATS)
async def test_the_native_task_budget_reaches_anthropic_only(project, model, provider):
    project.configure(budgets={"nativeTaskBudgetTokens": 64_000})
    await project.open(provider, effort="high", **({"model": "claude-opus-5"} if provider == "anthropic" else {}))
    await project.ask()
    if provider == "anthropic":
        assert model.last.body["output_config"] == {
            "effort": "high",
            "task_budget": {"type": "tokens", "total": 64_000},
        }
        assert "task-budgets-2026-03-13" in model.last.headers["anthropic-beta"]
    else:
        assert '"task_budget"' not in model.last.text
        assert "anthropic-beta" not in model.last.headers


@pytest.mark.parametrize("provider", FORMATS)
async def test_an_image_that_is_read_reaches_a_model_that_sees(project, model, provider):
    project.write("dot.png", PNG)
    model.will(together(call("read_file", file_path="dot.png"), call("list_files")), "A dot.")
    await project.open(provider)
    assert (await project.ask()).response == "A dot."
    assert base64.b64encode(PNG).decode() in model.last.text


async def test_a_model_that_cannot_see_is_told_so(project, model):
    project.write("dot.png", PNG)
    model.be_ollama("scripted")
    await project.open("ollama")
    assert "cannot see images" in await project.use(call("read_file", file_path="dot.png"))


async def test_images_are_left_out_once_the_server_refuses_them(project, model):
    project.write("dot.png", PNG)
    blind = refuse(400, "This model does not support image input")
    model.will(
        call("read_file", file_path="dot.png"), lambda request: blind if "image_url" in request.text else say("No.")
    )
    assert (await project.ask()).response == "No."
    assert "dot.png cannot be shown" in model.last.text


@pytest.mark.parametrize("second", FORMATS)
@pytest.mark.parametrize("first", ["anthropic", "gemini", "openai"])
@pytest.mark.slow_variants(every=5)
async def test_a_switch_of_provider_in_mid_turn_gives_a_valid_request(project, model, first, second):
    odd = together(call("list_files"), run("touch x"), text="Looking.", reasoning="Hm.", signature="c2lnbmVk")
    model.will(odd, "Done.")
    await project.open(first)
    await project.ask()
    if second != first:
        model.owed.clear()
    await project.reopen(second)
    assert (await project.answer(Approve)).status == "completed"
    assert len(model.last.results) == 2
    assert ("c2lnbmVk" in model.last.text) == (second == first)


async def test_a_worker_that_dies_is_replaced_in_mid_reply(project, model):
    model.will(say("Half ", hold=threading.Event()), "Whole.")
    await project.open()
    await project.session.messages.send("Hi")
    await until(lambda: streamed(project))
    dead = project.worker.pid
    os.kill(dead, signal.SIGKILL)
    assert (await project.settled()).response == "Whole."
    assert project.worker.pid != dead


def test_a_proxy_is_used_except_for_this_machine(project, model, web):
    web.will("By proxy.")
    through = project.prompt("Hi", "--base-url", "http://model.invalid/v1", env={"HTTP_PROXY": web.url})
    assert (through.stdout, web.last.path) == ("By proxy.\n", "http://model.invalid/v1/chat/completions")
    assert project.prompt("Hi", env={"HTTP_PROXY": web.url}).stdout == "Done.\n"


@pytest.mark.slow
def test_a_private_certificate_authority_is_trusted_when_named(project, tmp_path, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = Server(tls)
    server.will("Safe.")
    try:
        address = ["--provider", "anthropic", "--base-url", server.url]
        assert "is not trusted. Point SSL_CERT_FILE" in project.prompt("Hi", *address).stderr
        assert project.prompt("Hi", *address, env={"REQUESTS_CA_BUNDLE": str(tmp_path / "ca.pem")}).stdout == "Safe.\n"
    finally:
        server.close()


async def test_going_back_to_a_provider_brings_its_address_back(project, web, monkeypatch):
    web.be_ollama("small")
    monkeypatch.setenv("OLLAMA_HOST", web.url)
    before = (await project.open()).state.settings.base_url
    await project.slash("/model ollama/small")
    assert project.state.settings.base_url == web.url
    await project.slash("/model openai/scripted")
    assert project.state.settings.base_url == before


async def test_reasoning_whose_signature_a_compaction_has_voided_is_left_out_from_then_on(project, model):
    def thinking(signature):
        return together(call("list_files"), reasoning="Hm.", signature=signature)

    model.will("First.", thinking("b2xk"), "Second.", "A summary.")
    await project.open("anthropic", effort="low")
    await project.ask()
    await project.ask()
    await project.slash("/compact --preserve 4")
    await project.settled()
    model.owed.clear()
    void = refuse(400, "messages.3.content.0: Invalid `signature` in `thinking` block.")
    model.will(lambda request: void if "b2xk" in request.text else say("Too soon."), thinking("bmV3"), "Done.")
    assert (await project.ask()).response == "Done."
    await project.reopen()
    await project.ask()
    assert ("b2xk" in model.last.text, "bmV3" in model.last.text) == (False, True)


async def test_an_image_that_the_provider_refuses_does_not_end_the_conversation(project, model):
    project.write("tall.png", PNG + b"tall")
    project.write("small.png", PNG)
    refusal = refuse(400, "messages.2: At least one of the image dimensions exceed max allowed size: 8000 pixels")
    model.will(call("read_file", file_path="tall.png"), refusal, call("read_file", file_path="small.png"), "Seen.")
    await project.open("anthropic")
    assert (await project.ask()).response == "Seen."
    assert (model.last.text.count('"type": "image"'), "provider refused an image" in model.last.text) == (1, True)
    model.will(refusal)
    assert "8000 pixels" in (await project.ask()).error
    assert len(project.events(e.ContentWithheld)) == 2


_QUOTA = "You exceeded your current quota, please check your plan and billing details. For more information, see …"


@pytest.mark.parametrize(
    ("provider", "status", "error", "words"),
    [
        ("gemini", 429, {"message": _QUOTA, "details": [{"retryDelay": "3600s"}]}, "a wait of 60 minutes"),
        ("openai", 429, {"message": _QUOTA, "code": "insufficient_quota"}, "lack of credit"),
        ("openai", 429, {"message": "Limit reached", "resets_in_seconds": 7200}, "a wait of 120 minutes"),
        ("openai", 429, {"message": "Request too large for gpt-5.5 on tokens per min"}, "too long"),
        (
            "openrouter",
            400,
            {"message": "Provider returned error", "metadata": {"raw": '{"error": {"message": "Bad seed"}}'}},
            "(Bad seed)",
        ),
    ],
)
@pytest.mark.slow_variants(every=3)
async def test_a_refusal_is_read_in_its_providers_own_terms(project, model, provider, status, error, words):
    model.will(refuse(status, {"error": error}))
    await project.open(provider)
    assert words in (await project.ask()).error
    assert len(model.requests) == 1


async def test_optional_arguments_stay_optional_on_the_responses_api(project, model):
    await project.open(model="gpt-5.5", effort="high")
    await project.ask()
    assert {tool["strict"] for tool in model.last.body["tools"]} == {False}


@pytest.mark.parametrize(
    ("provider", "flags"),
    [*((provider, {}) for provider in FORMATS), ("openai", {"model": "gpt-5.5"})],
    ids=[*FORMATS, "responses"],
)
@pytest.mark.slow_variants
async def test_the_steps_of_a_turn_share_one_connection(project, model, provider, flags):
    handlers = set()  # The server has a thread for each connection.

    def reply(request):
        handlers.add(threading.current_thread())
        return call("list_files") if len(model.requests) < 3 else say("Done.")

    model.will(reply)
    await project.open(provider, **flags)
    assert (await project.ask()).status == "completed"
    assert len(handlers) == 1


@pytest.mark.parametrize(("provider", "flags"), [("openai", {"model": "gpt-5.5"}), ("anthropic", {}), ("openai", {})])
@pytest.mark.slow_variants
async def test_a_stream_that_stays_open_after_a_whole_reply_is_hung_up_on(project, model, provider, flags):
    model.will(Reply("Done.", stays_open=True))
    await project.open(provider, **flags)
    assert (await project.ask()).status == "completed"
    await until(model.hung_up.is_set)
