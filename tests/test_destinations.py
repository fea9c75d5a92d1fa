"""A conversation goes only where the user said that it should."""

import json
from dataclasses import replace

import pytest

from support.flows import Flow, run
from support.gateway import serving
from support.project import put
from support.server import Server
from wakeline.core import events as e
from wakeline.core.answers import Reply
from wakeline.core.errors import UsageError
from wakeline.core.values import Settings


@pytest.fixture
def hosted(monkeypatch):
    """Stands for the hosted providers, for which there are keys."""
    server = Server()
    server.will("From the hosted one.")
    for name, path in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
        monkeypatch.setenv(f"{name}_BASE_URL", server.url + path)
        monkeypatch.setenv(f"{name}_API_KEY", "made-up-key-0001")
    yield server
    server.close()


def private(model):
    return {"providers": {"home": {"baseURL": f"{model.url}/v1"}}, "roles": {"orchestrator": "home/scripted"}}


async def test_a_saved_default_keeps_the_address_of_its_model(project, model, hosted):
    await project.open(model="first")
    said = await project.slash("/model scripted")
    await project.open(None)
    assert (await project.ask()).response == "Done."
    assert said == f"Model: openai/scripted at {model.url}/v1"
    assert json.loads((project.home / "config.json").read_text())["roles"] == {
        "orchestrator": f"openai/scripted@{model.url}/v1"
    }
    await project.open(None, model="anthropic/claude-x")
    await project.session.configurator.choose_model()
    assert project.state.settings.base_url == hosted.url


@pytest.mark.parametrize("then", ["resume", "/new", "/fork", "/model scripted"])
async def test_an_address_from_a_variable_outlasts_the_variable(project, model, hosted, monkeypatch, then):
    with monkeypatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        await project.open(None, model="openai/scripted")
        await project.ask()
    await project.reopen()
    if then.startswith("/model"):
        await project.slash(then)
        await project.open(None)
    elif then != "resume":
        await project.switch(then)
    assert (await project.ask()).response == "Done."
    assert model.last.headers["authorization"] == "Bearer none"  # The key now belongs to another address.


async def test_a_session_that_stored_no_address_does_not_move_unasked(project, model, hosted):
    await project.ask()
    records = [
        replace(record, event=e.SettingsChanged(Settings("openai", "scripted")))  # as release 0.1.0 stored them
        if isinstance(record.event, e.SettingsChanged)
        else record
        for record in project.session.journal.records
    ]
    project.session.configurator.change(Settings("openai", "scripted"))
    await project.fork(records)
    assert project.state.settings.base_url is None
    assert (await project.ask()).response == "Done."


@pytest.mark.slow
async def test_a_gateways_client_that_goes_back_to_a_provider_goes_back_to_its_address(project, model, hosted):
    async with serving(project) as api:
        for provider in ("anthropic", "openai"):
            run_id = await api.start(session_id="s", prompt="Hi", provider=provider, model="scripted")
            await api.until(run_id, status="completed")
    assert (len(hosted.requests), len(model.requests)) == (1, 1)


async def test_an_address_that_is_changed_in_settings_applies_to_the_open_session(project, model, web):
    web.will("From the old address.")
    project.configure(**private(web))
    await project.open(None)
    await project.ask()
    project.configure(**private(model))
    assert (await project.ask()).response == "Done."


async def test_a_name_that_the_sessions_server_lists_is_that_servers_model(project, model, hosted):
    model.pages["/v1/models"] = {"data": [{"id": "anthropic/claude-x"}, {"id": "openai/gpt-oss-20b"}]}
    await project.open("lmstudio")
    for name in ("anthropic/claude-x", "openai/gpt-oss-20b"):
        await project.slash(f"/model {name}")
        assert (project.state.settings.provider, project.state.settings.model) == ("lmstudio", name)


@pytest.mark.parametrize("default", [{}, {"roles": {"orchestrator": "openai/scripted"}}])
@pytest.mark.parametrize("fault", ["user's broken", "workspace's broken", "untrusted", "wrong field"])
async def test_a_config_that_is_not_used_does_not_fall_through_to_a_hosted_model(
    project, model, hosted, fault, default
):
    project.configure(**default)
    path = project.home / "config.json" if fault == "user's broken" else project.root / ".wakeline/config.json"
    text = json.dumps(private(model))
    put(path, {"untrusted": text, "wrong field": {"roles": "home/scripted"}}.get(fault, text[:-1]))
    await project.open(None, launch={"trust": fault != "untrusted"})
    with pytest.raises(UsageError, match=r"config\.json.*--model"):
        await project.ask()
    assert hosted.requests == []
    if fault != "untrusted":
        put(path, text)
        assert (await project.ask()).response == "Done."


async def test_a_flow_does_not_begin_while_its_model_is_not_known(project, model, hosted, cli):
    project.write(".wakeline/config.json", private(model))
    code, _, error = await cli("flow", "run", two_hosted_nodes().save(project))
    assert (code, "--trust" in error, hosted.requests) == (2, True, [])


async def test_a_folder_that_names_its_own_model_does_not_get_the_last_folders(project, model, hosted):
    project.write("other/.wakeline/config.json", private(model))
    project.configure(roles={"orchestrator": "openai/scripted"})
    await project.open(None, agree=True)
    await project.switch("/workspaces other")
    assert (await project.ask()).response == "Done."


async def test_a_model_that_the_user_names_is_used_whatever_config_is_skipped(project, model, hosted):
    project.write(".wakeline/config.json", private(model))
    await project.open(None, model="openai/scripted")
    assert (await project.ask()).response == "From the hosted one."


def two_hosted_nodes():
    flow = Flow("sample", "provider")
    first = flow("llm_call", prompt="Secret", provider="openai", model="scripted")
    flow.start >> first >> flow("agent", prompt="More", provider="openai", model="scripted")
    return flow


async def test_a_flow_asks_once_before_it_uses_another_provider(project, model, hosted):
    project.configure(**private(model))
    await project.open(None)
    turn = await run(project, two_hosted_nodes())
    assert (turn.status, hosted.requests) == ("waiting", [])
    assert "openai/scripted" in project.state.pending.question
    await project.reopen()
    assert (await project.answer(Reply, "Use openai")).status == "completed"
    assert (len(hosted.requests), model.requests) == (2, [])
    assert "Use openai" not in hosted.requests[0].text and "ask_user" not in hosted.last.text


async def test_a_flow_can_be_kept_to_the_sessions_model_or_stopped(project, model, hosted):
    project.configure(**private(model))
    await project.open(None)
    assert (await run(project, two_hosted_nodes())).status == "waiting"
    assert (await project.answer(Reply, "Stop")).status == "failed"
    assert (await project.resume()).status == "waiting"
    assert (await project.answer(Reply, "Keep to home")).status == "completed"
    assert (hosted.requests, len(model.requests)) == ([], 2)


@pytest.mark.parametrize("named_by", ["config", "input"])
async def test_a_flow_does_not_ask_about_a_provider_that_the_user_named(project, model, hosted, named_by):
    project.configure(**private(model), flowProviders=["openai"] if named_by == "config" else [])
    await project.open(None)
    turn = await run(project, two_hosted_nodes(), inputs="provider=openai" if named_by == "input" else "")
    assert (turn.status, len(hosted.requests)) == ("completed", 2)


async def test_a_flow_keeps_an_address_that_came_without_a_provider(project, model, hosted, monkeypatch):
    model.pages["/v1/models"] = {"data": [{"id": "scripted"}]}
    monkeypatch.setenv("WAKELINE_BASE_URL", f"{model.url}/v1")
    await project.open(None)
    await run(project, two_hosted_nodes())
    assert (hosted.requests, len(model.requests)) == ([], 2)


@pytest.mark.wire
@pytest.mark.parametrize("named_by", ["flag", "flag alone", "variable", "config", "lmstudio"])
@pytest.mark.slow_variants
async def test_ollamas_openai_address_gets_its_native_route(project, model, monkeypatch, named_by):
    model.be_ollama("scripted", window=16384)
    address = f"{model.url}/v1"
    if named_by == "variable":
        monkeypatch.setenv("OPENAI_BASE_URL", address)
    project.configure(providers=private(model)["providers"] if named_by == "config" else {})
    flags = {
        "flag": {"model": "openai/scripted", "base_url": address},
        "flag alone": {"model": "scripted", "base_url": address},
        "variable": {"model": "openai/scripted"},
        "config": {"model": "home/scripted"},
        "lmstudio": {"model": "lmstudio/scripted", "base_url": address},
    }
    await project.open(None, **flags[named_by])
    await project.ask()
    await project.reopen()
    turn = await project.ask()
    assert [request.path for request in model.requests] == ["/api/chat"] * 2
    assert model.last.body["options"]["num_ctx"] == project.state.prepared.profile.window == 16384
    assert (project.events(e.NoticeShown), turn.usage.unpriced) == ([], False)
