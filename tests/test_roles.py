"""The models that config names for outages, reviews and summaries."""

import json
import threading
from types import SimpleNamespace

import pytest

from support.flows import Flow, output_of
from support.project import until
from support.script import by_purpose, call, in_order, refuse, run, say, think, verdict, within
from support.server import Server
from wakeline.config.config import load_config
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.errors import UsageError
from wakeline.core.values import Settings
from wakeline.host.display import reports
from wakeline.host.display.model_text import model_label
from wakeline.host.session.destination import at_earlier_address
from wakeline.providers.roles import find_role_model

OVERLOADED = refuse(529, "Overloaded")
NO_QUOTA = {
    "error": {"message": "You exceeded your current quota.", "type": "insufficient_quota", "code": "insufficient_quota"}
}
ATTEMPTS = 5


@pytest.fixture
def spare(model):
    yield from _server("From the spare.")


@pytest.fixture
def third(model):
    yield from _server("From the third.")


def _server(answer):
    server = Server()
    server.will(answer)
    yield server
    server.close()
    assert server.rejections == []


def at(server, **fields):
    return {"baseURL": f"{server.url}/v1", **fields}


def name_spare(project, spare, role="fallback", **fields):
    project.configure(providers={"spare": at(spare, **fields)}, roles={role: "spare/scripted"})


def shown(project):
    return reports.conversation(project.session.journal.records)


def result(project):
    return reports.turn_result(project.session.id, project.state)


# Falling back


async def test_an_overloaded_model_hands_the_turn_on_and_the_next_message_tries_it_again(project, model, spare):
    name_spare(project, spare, apiKey="spare-key")
    model.will(call("list_files"), OVERLOADED)
    spare.will(call("list_files"), "From the spare.")
    turn = await project.ask("Look around")
    assert (turn.status, turn.response) == ("completed", "From the spare.")
    assert len(model.requests) == 1 + ATTEMPTS
    assert len(spare.last.results) == 2 and spare.last.headers["authorization"] == "Bearer spare-key"
    assert all("spare-key" not in str(request.headers) for request in model.requests)

    assert shown(project).count("Fell back from openai/scripted to spare/scripted") == 2  # The notice and the receipt.
    assert model_label(project.state) == "fallback spare/scripted"
    assert result(project)["model"] == "spare/scripted"
    [move] = result(project)["fallbacks"]
    assert (move["from"], move["to"]) == ("openai/scripted", "spare/scripted") and "Overloaded" in move["error"]
    assert all(event.settings.provider == "openai" for event in project.events(e.SettingsChanged))

    model.will("Back again.")
    assert (await project.ask()).response == "Back again."
    assert model_label(project.state) == result(project)["model"] == "openai/scripted"
    assert "fallbacks" not in result(project)


@pytest.mark.parametrize(
    "failure", [refuse(401, "Incorrect API key"), refuse(400, "Bad request"), refuse(404, "No such model")]
)
async def test_a_failure_that_is_no_outage_goes_nowhere_else(project, model, spare, failure):
    name_spare(project, spare)
    model.will(failure)
    assert (await project.ask()).status == "failed"
    assert not spare.requests


async def test_a_fallbacks_refusal_is_not_taken_to_the_next_model(project, model, spare, third):
    providers = {"spare": at(spare), "third": at(third)}
    project.configure(providers=providers, roles={"fallback": ["spare/scripted", "third/scripted"]})
    model.will(OVERLOADED)
    spare.will(say("No.", finish="content_filter"))
    assert (await project.ask()).status == "failed"
    assert spare.requests and not third.requests


async def test_a_fallbacks_address_is_not_taken_for_the_sessions(project, model, spare):
    project.configure(roles={"fallback": f"openai/scripted@{spare.url}/v1"})
    model.will(OVERLOADED)
    assert (await project.ask()).response == "From the spare."
    records = [record for record in project.session.journal.records if not isinstance(record.event, e.SettingsChanged)]
    assert at_earlier_address(Settings("openai"), SimpleNamespace(records=records)).base_url != f"{spare.url}/v1"


@pytest.mark.wire
@pytest.mark.slow
async def test_the_same_model_elsewhere_goes_on_without_reasoning_that_it_cannot_read(project, model, spare):
    undecryptable = refuse(400, {"error": {"message": "Not ours.", "code": "invalid_encrypted_content"}})
    model.will(in_order(think("Hm.", "c2lnbmVk"), call("list_files")), OVERLOADED)
    spare.will(lambda request: undecryptable if "c2lnbmVk" in request.text else say("From the spare."))
    project.configure(roles={"fallback": f"openai/gpt-5.5@{spare.url}/v1"})
    await project.open(model="gpt-5.5")
    assert ((await project.ask()).response, len(spare.requests)) == ("From the spare.", 2)
    assert "ry again later" not in shown(project)


@pytest.mark.parametrize("failure", [refuse(429, "Slow down", Retry_After="3600"), refuse(429, NO_QUOTA)])
async def test_no_retry_is_waited_for_when_it_would_be_pointless(project, model, spare, failure):
    name_spare(project, spare)
    model.will(failure)
    assert (await project.ask()).response == "From the spare."
    assert len(model.requests) == 1


@pytest.mark.slow
async def test_a_server_that_is_gone_from_the_start_is_an_outage(project, spare, nowhere):
    name_spare(project, spare)
    for provider in ("openai", "ollama"):
        await project.open(provider, base_url=nowhere)
        assert (await project.ask()).response == "From the spare."


async def test_each_fallback_is_tried_in_order_and_the_last_error_names_every_cause(project, model, spare, third):
    providers = {"spare": at(spare), "third": at(third), "keyless": {"type": "chatgpt"}}
    project.configure(providers=providers, roles={"fallback": ["keyless/gpt", "spare/scripted", "third/scripted"]})
    model.will(OVERLOADED)
    spare.will(refuse(404, "The model is misspelt"))
    third.will(refuse(503, "Down for repairs"))
    error = (await project.ask()).error
    for cause in ("openai/scripted: ", "Overloaded", "keyless/gpt: ", "spare/scripted: ", "Down for repairs"):
        assert cause in error
    kinds = [type(event) for event in project.events((e.NoticeShown, e.ModelRequested))]
    assert kinds[0] is e.NoticeShown and "keyless/gpt, which cannot be used" in shown(project)

    third.will("From the third.")
    assert (await project.resume()).response == "From the third."
    assert len(model.requests) == 2 * ATTEMPTS  # Resuming a failed turn began with the first model.


async def test_a_fallback_that_has_answered_fails_like_any_model(project, model, spare, third):
    project.configure(
        providers={"spare": at(spare), "third": at(third)}, roles={"fallback": ["spare/scripted", "third/scripted"]}
    )
    model.will(OVERLOADED)
    spare.will(call("list_files"), refuse(400, "Bad request"))
    assert (await project.ask()).status == "failed"
    assert not third.requests


async def test_the_fallback_holds_through_an_approval_and_a_restart(project, model, spare):
    name_spare(project, spare)
    model.will(OVERLOADED)
    spare.will(run("touch made"), "From the spare.")
    assert (await project.ask()).status == "waiting"
    await project.reopen()
    assert (await project.answer(Approve)).response == "From the spare."
    assert len(model.requests) == ATTEMPTS


@pytest.mark.slow
async def test_a_ledger_cut_after_any_event_of_a_fallback_resumes(project, model, spare):
    name_spare(project, spare)
    model.will(refuse(429, "Slow down", Retry_After="3600"))
    spare.will(lambda request: say("From the spare.") if request.results else call("list_files"))
    await project.ask()
    records = list(project.session.journal.records)
    [began] = [record.seq for record in records if isinstance(record.event, e.MessageSent)]
    [moved] = [record.seq for record in records if isinstance(record.event, e.ModelFellBack)]
    await project.close()
    lines = project.ledger.read_bytes().splitlines(keepends=True)
    for seq in range(began, len(lines)):
        project.ledger.write_bytes(b"".join(lines[:seq]))
        model.requests.clear()
        await project.reopen()
        assert (await project.resume()).response == "From the spare."
        assert bool(model.requests) == (seq < moved)
        await project.close()


async def test_a_smaller_fallback_gets_a_summary_its_own_call_style_and_no_foreign_reasoning(project, model, spare):
    name_spare(project, spare, window=12_000, nativeTools=False)
    await project.open(max_tokens=200_000)
    for number in range(6):
        model.will(say(f"Answer {number}. " + " ".join(map(str, range(2000))), reasoning="Private thoughts"))
        await project.ask()
    model.will(OVERLOADED)
    spare.will(within(12_000, by_purpose(summary="They counted.", turn="From the spare.")))
    assert (await project.ask()).response == "From the spare."
    assert spare.asked("summary") and not any(request.refused for request in spare.requests)
    assert "tools" not in spare.last.body and "Private thoughts" not in spare.last.text

    model.will("Back again.")
    await project.ask()
    assert project.state.prepared.profile.window == 200_000 and "tools" in model.last.body


async def test_choosing_a_model_ends_the_fallback_even_if_it_is_the_first_again(project, model, spare):
    name_spare(project, spare)
    hold = threading.Event()
    model.will(OVERLOADED)
    spare.will(say("", calls=[("list_files", {})], hold=hold))
    await project.open()
    await project.session.messages.send("Go on.")
    await until(lambda: spare.requests)
    assert "spare/scripted as its fallback" in await project.slash("/model")
    model.will("Back again.")
    await project.slash("/model scripted")
    hold.set()
    assert (await project.settled()).response == "Back again."


async def test_a_rewind_goes_back_to_the_first_model(project, model, spare):
    name_spare(project, spare, window=20_000)
    await project.open(agree=True)
    await project.ask("One")
    model.will(OVERLOADED)
    await project.ask("Two")
    await project.slash("/undo")
    assert model_label(project.state) == "openai/scripted"
    assert project.state.prepared is None or project.state.prepared.profile.window != 20_000


async def test_an_outage_that_a_sub_agent_has_met_is_not_waited_out_again(project, model, spare):
    name_spare(project, spare, window=20_000)
    model.will(call("delegate", tasks=[{"label": "a", "task": "Look."}]), OVERLOADED)
    spare.will(by_purpose(subagent="I looked.", turn="From the spare."))
    assert (await project.ask()).response == "From the spare."
    assert len(model.requests) == 1 + ATTEMPTS and "I looked." in spare.last.results[-1]
    assert [event.profile.window for event in project.events(e.ModelPrepared)][-2:] == [20_000, 20_000]
    assert shown(project).count("until your next message") == 1


async def test_a_flows_nodes_fall_back_and_say_which_model_answered(project, model, spare):
    name_spare(project, spare)
    model.will(OVERLOADED)
    flow = Flow()
    last = flow.start >> flow("llm_call", prompt="One") >> flow("llm_call", prompt="Two")
    last >> flow.end(response=last.o("response"), meta=last.o("meta"))
    output = await output_of(project, flow)
    assert (output["response"], output["meta"]["provider"]) == ("From the spare.", "spare")
    assert (len(model.requests), len(spare.requests)) == (ATTEMPTS, 2)


async def test_an_untrusted_workspace_names_no_fallback(project, model, spare):
    project.write(".wakeline/config.json", {"roles": {"fallback": f"openai/scripted@{spare.url}/v1"}})
    model.will(OVERLOADED)
    assert (await project.ask()).status == "failed"
    assert not spare.requests


@pytest.mark.slow
async def test_under_a_cost_cap_a_fallback_is_priced_as_itself_and_one_with_no_price_is_skipped(
    project, model, spare, third
):
    providers = {
        "openai": {"price": {"input": 1, "output": 1}},
        "spare": at(spare),
        "third": at(third, price={"input": 10, "output": 50}),
    }
    roles = {"fallback": ["spare/scripted", "third/scripted"]}
    project.configure(providers=providers, roles=roles, budgets={"turnCostUsd": 5})
    model.will(OVERLOADED)
    turn = await project.ask()
    assert (turn.response, turn.usage.cost_usd) == ("From the third.", 0.002)
    assert not spare.requests and "No price is known for spare/scripted" in shown(project)


@pytest.mark.slow
@pytest.mark.wire
async def test_a_script_goes_from_claude_to_another_provider_and_says_so(project, model, spare):
    name_spare(project, spare)
    thinking = say("", calls=[("list_files", {})], reasoning="Hmm", signature="c2lnbmVk")
    model.will(thinking, refuse(429, "Slow down", Retry_After="3600"))
    done = project.command(*project.model_arguments("anthropic"), "-p", "Look", "--output", "json")
    assert done.returncode == 0 and json.loads(done.stdout)["model"] == "spare/scripted"
    assert "Fell back from anthropic/claude-sonnet-4-5 to spare/scripted" in done.stderr
    assert "c2lnbmVk" not in spare.last.text
    stored = json.loads(project.command("sessions", "show", "last", "--json").stdout)
    assert (stored["model"], stored["settings"]["provider"]) == ("spare/scripted", "anthropic")


# Where a role's work may go. None of these makes a request.

LOCAL = Settings("openai", "qwen", "http://127.0.0.1:9/v1", model_named=True)


@pytest.fixture
def hosted(project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-test")


async def test_a_role_never_takes_the_sessions_address(project, nowhere):
    for name in ("openai/other", "gpt-5.5"):
        assert (await find_role_model(name, LOCAL, load_config())).base_url == f"{nowhere}/v1"


@pytest.mark.parametrize("address", [LOCAL.base_url, "https://llm.example.invalid/v1"])
async def test_a_session_that_was_put_on_a_private_server_goes_to_no_hosted_model(project, hosted, address):
    session = Settings("openai", "qwen", address, model_named=True)
    with pytest.raises(UsageError, match="this session was put on a server of your own"):
        await find_role_model("anthropic/claude-x", session, load_config())


async def test_it_does_when_config_names_both(project, hosted):
    project.configure(roles={"orchestrator": f"openai/qwen@{LOCAL.base_url}"})
    session = Settings("openai", "qwen", LOCAL.base_url)
    assert (await find_role_model("claude-x", session, load_config())).name == "anthropic/claude-x"
    with pytest.raises(UsageError):
        await find_role_model("claude-x", LOCAL, load_config())


async def test_a_key_that_happens_to_be_set_does_not_choose_a_roles_provider(project, hosted):
    with pytest.raises(UsageError, match="Write it as PROVIDER/MODEL"):
        await find_role_model("backup", Settings("gemini", "gemini-x"), load_config())


# Reviews and summaries


async def test_the_reviewer_gets_the_changes_in_parts_that_fit_its_own_window(project, model, spare):
    name_spare(project, spare, "reviewer", window=4000)
    await project.open(approvals="auto", review=True)
    lines = "".join(f"value_{number} = {number}\n" for number in range(1000))
    model.will(call("write_file", file_path="a.py", content=lines), "Done.")
    spare.will(within(4000, lambda _: verdict()))
    turn = await project.ask()
    assert turn.status == "completed" and result(project)["review"]["passed"]
    assert not model.asked("review") and len(spare.requests) > 2
    assert not any(request.refused for request in spare.requests)
    assert turn.usage.output_tokens == 20 * (len(model.requests) + len(spare.requests))
    calls = reports.model_calls(project.session.journal.records, project.session.journal.blobs)
    assert {each["model"] for each in calls if each.get("thread") == "review"} == {"spare/scripted"}
    assert project.state.prepared.profile.window != 4000 and result(project)["model"] == "openai/scripted"


async def test_the_reviewer_reads_with_its_own_model_though_that_refuses_native_calls(project, model, spare):
    name_spare(project, spare, "reviewer")
    project.write("a.py", "value = 1")
    await project.open(review=True)
    read = '<tool_call>[{"name": "read_file", "arguments": {"file_path": "a.py"}}]</tool_call>'
    spare.will(refuse(400, "This model does not support tools"), read, verdict())
    await project.ask()
    assert result(project)["review"]["passed"] and "value = 1" in spare.last.text
    assert project.state.prepared.profile.native_tools and len(model.requests) == 1


async def test_a_reviewer_that_cannot_be_used_passes_nothing_and_the_answer_is_kept(project, model, spare):
    name_spare(project, spare, "reviewer")
    await project.open(review=True)
    spare.will(refuse(401, "Incorrect API key"))
    turn = await project.ask()
    assert (turn.status, turn.response) == ("failed", "Done.") and "roles.reviewer names spare/scripted" in turn.error
    spare.will(verdict())
    assert (await project.resume()).status == "completed"
    assert len(model.requests) == 1


async def test_a_review_in_an_outage_is_fitted_afresh_to_the_fallback(project, model, spare):
    name_spare(project, spare, window=4000)
    await project.open(approvals="auto", review=True)
    lines = "".join(f"value_{number} = {number}\n" for number in range(1000))
    model.will(call("write_file", file_path="a.py", content=lines), "Done.", OVERLOADED)
    spare.will(within(4000, lambda _: verdict()))
    assert (await project.ask()).status == "completed"
    assert len(spare.requests) > 2 and not any(request.refused for request in spare.requests)


async def test_a_review_that_is_refused_as_too_long_is_made_in_smaller_parts(project, model):
    await project.open(approvals="auto", review=True)
    lines = "".join(f"value_{number} = {number}\n" for number in range(1000))
    model.will(call("write_file", file_path="a.py", content=lines), "Done.", within(4000, lambda _: verdict()))
    await project.ask()
    assert result(project)["review"]["passed"]


async def talk_at_length(project, model):
    for number in range(5):
        model.will(f"Answer {number}. " + " ".join(map(str, range(1200))))
        await project.ask()


async def test_the_summarizer_reads_in_pieces_that_fit_its_own_window(project, model, spare):
    name_spare(project, spare, "summarizer", window=4000)
    await talk_at_length(project, model)
    spare.will(within(4000, lambda _: say("They counted.")))
    await project.slash("/compact --preserve 2")
    await project.settled()
    [compacted] = project.events(e.ConversationCompacted)
    assert compacted.summary == "They counted." and not model.asked("summary")
    assert len(spare.requests) > 2 and not any(request.refused for request in spare.requests)
    assert all(f"Answer {number}." in "".join(request.text for request in spare.requests) for number in range(4))


async def test_the_conversations_model_stands_in_for_a_summarizer_that_fails(project, model, spare):
    name_spare(project, spare, "summarizer")
    await talk_at_length(project, model)
    spare.will(refuse(401, "Incorrect API key"))
    model.will("They counted.")
    await project.slash("/compact --preserve 2")
    await project.settled()
    assert [event.summary for event in project.events(e.ConversationCompacted)] == ["They counted."]
    assert "roles.summarizer names spare/scripted, which cannot be used" in shown(project)


async def test_doctor_says_which_roles_can_be_used(project, model, spare, cli):
    spare.pages["/v1/models"] = {"data": [{"id": "scripted"}]}
    providers = {"spare": at(spare), "keyless": {"type": "chatgpt"}}
    project.configure(
        providers=providers, roles={"fallback": ["spare/scripted", "spare/scriptd"], "reviewer": "keyless/x"}
    )
    code, out, _ = await cli("doctor", "--json", *project.model_arguments())
    findings = [(each["level"], each["text"]) for each in json.loads(out) if each["area"] == "roles"]
    assert code == 1 and [level for level, _ in findings] == ["ok", "warning", "problem"]
    assert "does not list scriptd" in findings[1][1] and findings[2][1].startswith("reviewer: keyless/x")
