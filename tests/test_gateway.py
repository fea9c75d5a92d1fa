"""The gateway's protocol: runs, their records, commands, files and bundles."""

import asyncio
import json
import signal
import threading
from contextlib import aclosing

import pytest

from support.flows import Flow
from support.gateway import PNG, TOKEN, WAV, served, serving
from support.project import until
from support.script import call, refuse, say
from support.script import run as command
from wakeline.core import events as e
from wakeline.workflows.catalogue.bundles import pack
from wakeline.workflows.loading.loader import Document, load

SUMMARY = {"run_id", "workflow_id", "status", "current_node", "created_at", "updated_at", "actor_id", "session_id"}
SUMMARY |= {"parent_run_id", "error", "paused", "pause_reason", "waiting", "limits", "flow_warnings"}
RECORD = {"run_id", "step_id", "node_id", "status", "effect", "result", "error", "started_at", "ended_at", "actor_id"}
RECORD |= {"session_id", "attempt", "idempotency_key"}


@pytest.fixture
async def api(project):
    async with serving(project) as client:
        yield client


def steps(records):
    return [(each["effect"] and each["effect"]["type"], each["status"]) for each in records]


async def install(api, flow, bundle_id="kit"):
    data = pack(load(Document(flow.raw, "flow"), None), bundle_id, "1.0.0")
    return await api.post("/bundles/upload", files={"file": ("given.flow", data)})


async def test_a_run_with_an_approval_has_the_protocols_shapes(api, project, model):
    model.will(refuse(500), command("touch made"), "Made it.")
    run_id = await api.start("wakeline:react", "my own id", prompt="Make it", max_iterations=7)
    run = await api.until(run_id, status="waiting")
    wait = run["waiting"]
    assert run.keys() == SUMMARY and (run["session_id"], run["limits"]["max_iterations"]) == ("my own id", 7)
    assert (wait["reason"], wait["choices"], wait["details"]["mode"]) == ("user", ["yes", "no"], "approval_required")
    assert "touch made" in wait["prompt"] and wait["details"]["tool_calls"][0]["arguments"] == {"command": "touch made"}
    assert (await api.command(run_id, "resume", wait_key=wait["wait_key"], payload={"response": " Y "}))["accepted"]
    await api.until(run_id, status="completed", waiting=None)
    records = await api.ledger(run_id)
    model_call = [("llm_call", "started"), ("llm_call", "completed")]
    assert steps(records) == [
        *model_call * 2,
        *[("tool_calls", "started"), ("tool_calls", "waiting"), ("resume", "completed")],
        *[("tool_calls", "completed"), *model_call],
        *[(None, "completed"), ("emit_event", "completed")],
    ]
    assert len({each["step_id"] for each in records if each["node_id"] == "tool_calls"}) == 1
    assert all(each.keys() == RECORD for each in records) and records[0]["step_id"] == records[1]["step_id"]
    assert records[7]["result"]["results"][0]["success"] and records[-2]["result"]["output"]["response"] == "Made it."
    assert (await api.read(f"/runs/{run_id}/input_data"))["input_data"] == {"prompt": "Make it", "max_iterations": 7}
    assert project.has("made")


async def test_a_shared_session_id_makes_a_conversation(api, model):
    earlier = {"messages": [{"role": "user", "content": "I like plums"}, {"role": "user", "content": "One"}]}
    first = await api.start(session_id="chat", prompt="One", context=earlier, tools=[])
    await api.until(first, status="completed")
    assert "tools" not in model.last.body and model.last.text.count("One") == 1
    second = await api.start("codeact", "chat", prompt="Two", context=earlier, tools=["execute_python"])
    await api.until(second, status="completed")
    assert model.last.text.count("plums") == 1 and len(model.last.body["tools"]) == 1
    await api.until(await api.start(prompt="Elsewhere"), status="completed")
    listed = (await api.read("/runs", session_id="chat", status="completed"))["items"]
    assert [(each["run_id"], each["ledger_len"]) for each in listed] == [(second, 4), (first, 4)]
    assert len((await api.read("/runs"))["items"]) == 3 and len((await api.read("/runs", limit=1))["items"]) == 1
    bundle = await api.read(f"/runs/{second}/history_bundle", include_session=True, ledger_max_items=1)
    assert [(each["prompt"], each["answer"]) for each in bundle["session"]["turns"]] == [
        ("One", "Done."),
        ("Two", "Done."),
    ]
    assert (bundle["ledgers"][second]["cursor_start"], len(bundle["ledgers"][second]["items"])) == (4, 1)


async def test_a_command_applies_once_and_the_first_answer_wins(api, project, model):
    model.will(command("echo x >> log"), command("touch second"), "Done.")
    run_id = await api.start(prompt="Go")
    key = (await api.until(run_id, status="waiting"))["waiting"]["wait_key"]
    given = [("a", True), ("a", True), ("b", False), ("c", True)]
    answers = await asyncio.gather(
        *(api.command(run_id, "resume", name, wait_key=key, payload={"approved": ok}) for name, ok in given)
    )
    assert sorted((each["accepted"], each.get("applied", False)) for each in answers) == [
        (False, False),
        (True, False),
        (True, False),
        (True, True),
    ]
    assert answers[0]["seq"] == answers[1]["seq"]
    await until(lambda: len(model.requests) == 2)
    wait = (await api.until(run_id, status="waiting"))["waiting"]
    assert wait["wait_key"] != key and not project.has("second")
    assert project.has("log") != answers[2]["applied"] and (answers[2]["applied"] or project.read("log") == "x\n")
    await api.command(run_id, "resume", wait_key=wait["wait_key"], payload={"response": "use cp instead"})
    await api.until(run_id, status="completed")
    assert model.last.results[-1] == "Rejected by user: use cp instead"


async def test_a_run_can_be_paused_resumed_and_cancelled(api, model):
    model.will(
        say("", calls=[("list_files", {})], hold=(hold := threading.Event())), say("Slow", hold=threading.Event())
    )
    run_id = await api.start(session_id="s", prompt="Go")
    await until(lambda: model.requests)
    assert (await api.post("/runs/start", json={"session_id": "s", "input_data": {"prompt": "Too"}})).status_code == 409
    await api.command(run_id, "pause")
    hold.set()
    await api.until(run_id, paused=True, status="running")
    await api.command(run_id, "resume")
    await until(lambda: len(model.requests) == 2)
    await api.command(run_id, "cancel", reason="enough")
    await api.until(run_id, status="cancelled", paused=False)
    assert not (await api.command(run_id, "resume"))["applied"]
    model.will(refuse(401))
    failed = await api.start(prompt="Go")
    assert "key" in (await api.until(failed, status="failed"))["error"]
    ended = await api.ledger(failed)
    assert steps(ended)[-2] == (None, "failed")
    assert not (await api.command(failed, "resume"))["applied"]
    model.will("Done.")
    await api.submit(session_id := failed.partition("-")[0], "/resume")
    assert (await api.until(session_id, status="completed"))["run_id"] != failed and await api.ledger(failed) == ended


async def test_what_a_client_asks_of_one_run_does_not_stay_for_the_next(api, model):
    given = {"system": "Talk like a pirate", "tools": ["read_file", "write_file"]}
    narrow = await api.start(session_id="s", prompt="One", _runtime={"allowed_tools": ["read_file"]}, **given)
    await api.until(narrow, status="completed")
    assert [each["function"]["name"] for each in model.last.body["tools"]] == ["read_file"]
    assert "pirate" in model.last.text
    await api.until(await api.start(session_id="s", prompt="Two", system=""), status="completed")
    assert len(model.last.body["tools"]) > 10 and "pirate" not in model.last.text


async def test_a_stream_resumes_from_any_cursor_with_no_gap_or_repeat(api, model):
    model.will(call("list_files"), say("Done.", hold=(hold := threading.Event())))
    run_id = await api.start(prompt="Go")

    async def from_cursor(after):
        return [each async for each in api.events(f"/runs/{run_id}/ledger/stream", after=after, heartbeat_s=0.1)]

    streams = [asyncio.create_task(from_cursor(after)) for after in range(10)]
    await until(lambda: len(model.requests) == 2)
    async with api.stream("GET", f"/runs/{run_id}/ledger/stream?after=4&heartbeat_s=0.1") as response:
        lines = response.aiter_lines()
        assert await anext(lines) == "id: 5"
        while await anext(lines) != ": keep-alive":
            pass
    hold.set()
    heard, records = await asyncio.gather(*streams), await api.ledger(run_id)
    done = ("done", {"run_id": run_id, "cursor": len(records), "status": "terminal"})
    for after, events in enumerate(heard):
        assert events == [
            *(("step", {"cursor": at, "record": x}) for at, x in enumerate(records, 1) if at > after),
            done,
        ]


async def test_a_bundle_is_installed_and_its_flow_run_woken_and_answered(api):
    flow = Flow("waits", "n")
    waited = flow.start >> flow.say(flow.start.o("n")) >> flow("wait_event", event_key="go")
    asked = waited >> flow("wait_event", event_key="other") >> flow("ask_user", prompt="Who?", choices=["Ann"])
    asked >> flow.end(data=waited.o("event_data"), who=asked.o("response"))
    assert (await install(api, flow)).json()["bundle_ref"] == "kit@1.0.0"
    assert [(await install(api, flow, name)).status_code for name in ("kit", "wakeline")] == [409, 400]
    ours, theirs = (await api.read("/bundles"))["items"]
    assert {"react", "codeact", "memact"} < {each["flow_id"] for each in ours["entrypoints"]}
    run_id = await api.start(theirs["entrypoints"][0]["workflow_id"], n=3)
    assert (await api.until(run_id, status="waiting"))["waiting"]["reason"] == "event"
    await api.command(run_id, "emit_event", name="go", payload={"a": 1})
    await until(lambda: api.hub.host.view(run_id[:10]).state.flow.waiting_for(("other",)))
    await api.command(run_id, "resume", wait_key="other", payload={})
    await until(lambda: api.hub.host.view(run_id[:10]).state.pending)
    await api.command(run_id, "resume", payload={"response": "Ann"})
    await api.until(run_id, status="completed")
    records = await api.ledger(run_id)
    assert records[1]["result"]["message"] == "3"
    assert records[-2]["result"]["output"] == {"data": {"a": 1}, "who": "Ann", "success": True}
    await api.send_json("/bundles/kit/deprecate", reason="old")
    assert (await api.post("/runs/start", json={"bundle_id": "kit"})).status_code == 409
    assert (await api.send_json("/bundles/kit/undeprecate"))["removed"]
    assert (await api.read("/bundles/kit"))["flows"] == ["waits"]
    assert (await api.delete("/bundles/kit")).json()["removed"] == 1 and (
        await api.get("/bundles/kit")
    ).status_code == 404


async def test_a_shipped_flow_is_an_entry_point_too(api):
    run_id = await api.start("until-green", prompt="ls")
    await api.until(run_id, status="completed")
    assert (await api.ledger(run_id))[-2]["result"]["output"]["response"].startswith("`ls` passes.")


async def test_attachments_reach_the_model_and_are_never_served_as_pages(api, project, model, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", secret := "made-up-key-0123456789")
    project.write("notes/plan.md", "Plums first")
    image = await api.upload("s", "../photo.png", PNG, "text/html")
    page = await api.upload("s", "page.html", f"<script>alert('{secret}')</script>".encode(), "text/html")
    ingested = await api.send_json("/attachments/ingest", session_id="s", path="notes/plan.md", workspace_root="/")
    assert (image["run_id"], image["attachment"]["filename"], image["attachment"]["modality"]) == (
        "session_memory_s",
        "photo.png",
        "image",
    )
    references = [{"$artifact": each["attachment"]["$artifact"]} for each in (image, page, ingested)]
    run_id = await api.start(
        session_id="s", prompt="Look", attachments=references[:2], context={"attachments": references}
    )
    await api.until(run_id, status="completed")
    assert (
        model.last.text.count("data:image/png;base64") == 1
        and "Plums first" in model.last.text
        and secret not in model.last.text
    )
    assert len((await api.read(f"/runs/{run_id}/artifacts"))["items"]) == 3
    served_page = await api.get(f"/runs/session_memory_s/artifacts/{references[1]['$artifact']}/content")
    assert served_page.headers["content-type"].startswith("text/plain") and secret not in served_page.text
    assert (
        served_page.headers["content-disposition"].startswith("attachment")
        and "sandbox" in served_page.headers["content-security-policy"]
    )
    private = project.session.journal.blobs.put(b"a checkpoint")
    assert (await api.get(f"/runs/{run_id}/artifacts/{private}/content")).status_code == 404
    assert (await api.read("/files/search", query="plan"))["items"] == [{"path": "notes/plan.md"}]


@pytest.mark.wire
async def test_speech_goes_through_the_configured_server(api, project, web):
    audio = {"audio_artifact": (await api.upload("s", "a.wav", WAV))["attachment"], "language": "en"}
    unset = await api.post("/runs/session_memory_s/audio/transcribe", json=audio)
    assert unset.status_code == 400 and "roles.transcription" in unset.text
    project.configure(
        providers={"voice": {"baseURL": f"{web.url}/v1"}},
        roles={"transcription": "voice/ears", "speech": "voice/mouth"},
    )
    missing = await api.post("/runs/session_memory_s/audio/transcribe", json=audio)
    assert missing.status_code == 502 and "404" in missing.text
    web.pages["/v1/audio/transcriptions"] = {"text": " Hello there "}
    web.page("/v1/audio/speech", WAV, "audio/wav")
    assert (await api.send_json("/runs/session_memory_s/audio/transcribe", **audio))["text"] == "Hello there"
    assert WAV in web.visits[-1].raw and b"ears" in web.visits[-1].raw
    spoken = (await api.send_json("/runs/session_memory_s/voice/tts", text="Hi", voice="nova"))["audio_artifact"]
    assert web.visits[-1].body == {"input": "Hi", "model": "mouth", "voice": "nova", "response_format": "wav"}
    assert (await api.get(f"/runs/session_memory_s/artifacts/{spoken['$artifact']}/content")).content == WAV


async def test_discovery_and_the_routes_that_are_not_built(api, model):
    model.pages["/v1/models"] = {"data": [{"id": "scripted"}]}
    assert {"name", "description", "parameters"} == (await api.read("/discovery/tools"))["items"][0].keys()
    assert (await api.read("/discovery/providers"))["default_model"] == "scripted"
    assert (await api.read("/discovery/providers/openai/models"))["models"] == ["scripted"]
    assert (await api.read("/discovery/models/capabilities", model_name="scripted"))["capabilities"][
        "tool_support"
    ] == "native"
    assert "supported" in await api.read("/host/metrics/gpu")
    assert not (await api.read("/workspace/policy"))["policy"]["client_workspace_scope_overrides"]
    for path in ("/kg/query", "/bugs/report", "/prompt_cache/clear"):
        assert (await api.post(path, json={})).status_code == 501


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/runs/start", "{", 400),
        ("/runs/start", "[]", 400),
        ("/runs/start", "[" * 50_000, 400),
        ("/runs/start", '{"input_data": 3}', 400),
        ("/runs/start", '{"input_data": {}}', 400),
        ("/runs/start", '{"flow_id": "../x.json"}', 404),
        ("/runs/start", '{"flow_id": "wakeline@9.9:react"}', 404),
        ("/runs/start", '{"input_data": {"prompt": "a", "attachments": [7]}}', 404),
        ("/commands", '{"command_id": "a", "run_id": "0123456789-1", "type": "pause"}', 404),
        ("/commands", '{"command_id": "a", "run_id": "../..", "type": "pause"}', 404),
        ("/commands", '{"command_id": "a", "run_id": "x", "type": "dance"}', 400),
        ("/attachments/upload", "{}", 400),
    ],
    ids=range(12),
)
@pytest.mark.slow_variants(every=4)
async def test_a_bad_request_gets_a_reason(api, path, body, status):
    response = await api.post(path, content=body)
    assert response.status_code == status and response.json()["detail"]


@pytest.mark.slow
async def test_a_killed_server_carries_on_its_runs_and_remembers_its_commands(project, model):
    model.will(command("echo x >> log"), say("Almost", hold=threading.Event()), "Done.")
    async with served(project) as api:
        run_id = await api.start(prompt="Go")
        answer = {
            "wait_key": (await api.until(run_id, status="waiting"))["waiting"]["wait_key"],
            "payload": {"approved": True},
        }
        first = await api.command(run_id, "resume", "yes-1", **answer)
        await until(lambda: len(model.requests) == 2)
        before = await api.ledger(run_id)
        api.process.kill()
        api.process.wait()
    async with served(project) as api:
        await api.until(run_id, status="completed")
        assert (await api.ledger(run_id))[: len(before)] == before and project.read("log") == "x\n"
        assert await api.command(run_id, "resume", "yes-1", **answer) == {
            "accepted": False,
            "duplicate": True,
            "seq": first["seq"],
        }
        model.will(say("Almost", hold=threading.Event()), "Done.")
        second = await api.start(prompt="Again")
        await until(lambda: len(model.requests) == 4)
        api.process.send_signal(signal.SIGTERM)
        out, err = await asyncio.to_thread(api.process.communicate)
        assert api.process.returncode == 0 and TOKEN not in out + err and "Traceback" not in err
    async with served(project) as api:
        await api.until(second, status="completed")


async def test_a_terminals_session_is_watched_and_each_hands_it_to_the_other(project, model):
    model.will(say("Thinking", calls=[("execute_command", {"command": "touch made"})]), "Made it.", "Bye.")
    async with served(project) as api:
        await project.open()
        await project.session.messages.send("Make it")
        session_id = project.session.journal.id
        async with aclosing(api.events(f"/sessions/{session_id}/stream")) as events:
            async for name, data in events:
                if name == "state" and data["pending"]:
                    break
            assert data["watched_only"] and (await api.submit(session_id, "/status")).status_code == 409
            await project.close()
            await api.command(session_id, "resume", wait_key=data["pending"]["key"], payload={"response": "yes"})
            await api.until(session_id, status="completed")
            await project.reopen()
            assert (await project.ask("Thanks")).response == "Bye."
            async for name, data in events:
                if name == "chat" and "Bye." in json.dumps(data):
                    break
    assert [each.kind for each in project.events(e.CommandReceived)] == ["resume"]


async def test_our_client_follows_a_run_and_answers_it(api, project, model, cli):
    model.will(call("ask_user", question="Which?"), command("touch made"), "Made\x1b[2J it.")
    code, out, err = await cli("gateway", "run", "react", "--prompt", "Go", "--gateway-url", api.url)
    assert code == 1 and "Give --gateway-token" in err  # The token that a gateway made goes to no other address.
    project.configure(port=int(api.url.rpartition(":")[2]))
    code, out, err = await cli("gateway", "run", "react", "--prompt", "Go", "--poll-s", "0.02")
    run_id = out.removeprefix("run_id=").strip()
    assert code == 3 and "Which?" in err
    code, _, err = await cli("gateway", "attach", run_id, "--answer", "That one")
    assert code == 3 and "touch made" in err and model.last.results == ["That one"]
    assert (await cli("gateway", "attach", run_id, "--approve"))[:2] == (0, "Made␛[2J it.\n") and project.has("made")
    assert json.loads((await cli("gateway", "attach", run_id, "--no-follow"))[1])["status"] == "completed"
    assert (await cli("gateway", "attach", "nothing"))[0] == 1


async def test_what_a_run_asks_for_does_not_outlast_it_or_undo_the_users_settings(api, project, model):
    await project.slash("/tools only read_file")
    await project.slash("/system Be mine.")
    session_id = project.session.journal.id
    first = await api.start(session_id=session_id, prompt="One @gone.txt", tools=[], system="Be theirs.")
    await api.until(first, status="completed")
    await project.slash("/system Be mine again.")
    await api.until(await api.start(session_id=session_id, prompt="Two"), status="completed")
    assert [tool["function"]["name"] for tool in model.last.body["tools"]] == ["read_file"]
    assert model.last.messages[0]["content"].startswith("Be mine again.")
    assert "@gone.txt is not attached" in await project.slash("/history")
    bundle = await api.read(f"/runs/{first}/history_bundle", include_session=True, session_turn_limit=0)
    assert bundle["session"]["turns"] == []
