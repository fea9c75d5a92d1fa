"""The ChatGPT sign-in and its tokens, against a strict stand-in for OpenAI's services."""

import asyncio
import json
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from support.chatgpt import SCOPES, ChatGpt, signing_key
from support.project import put, until
from support.screen import opened
from support.script import Reply, call, refuse, run
from wakeline.config.config import load_config
from wakeline.config.network.browser import open_in_browser
from wakeline.core.answers import Approve, Deny
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.values import Settings
from wakeline.host.models import accounts
from wakeline.host.models.availability import available
from wakeline.providers.chatgpt import callback_server
from wakeline.providers.endpoint import endpoint_for
from wakeline.tools.execution.sandbox import Sandbox

OLD_TOKENS = {"access_token": "made-up-old-access-1", "refresh_token": "made-up-old-refresh-1", "expires_at": 4e9}
OLD_BACKEND = "https://chatgpt.com/backend-api/codex"


@pytest.fixture(autouse=True)
def service(model, monkeypatch):
    service = ChatGpt(model)
    monkeypatch.setenv("CHATGPT_API_BASE", f"{model.url}/v1")
    monkeypatch.setenv("WAKELINE_CHATGPT_AUTH_URL", service.url)
    monkeypatch.setattr(callback_server, "_USUAL_PORT", 0)  # A developer may be signing in to something else.
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSH_CONNECTION", "scripted")
    yield service
    service.may_answer_renewal.set()
    service.server.close()
    assert service.faults == []


@pytest.fixture
def store(home):
    return home / "chatgpt-auth.json"


@pytest.fixture
def browser(tmp_path, monkeypatch):
    """A browser that writes the address that it is given to this file."""
    program = put(tmp_path / "browser", '#!/bin/sh\nprintf %s "$1" > "$0.part" && mv "$0.part" "$0.address"\n')
    program.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(program))
    return tmp_path / "browser.address"


async def visit(address):
    assert urlsplit(address).hostname == "127.0.0.1"
    async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
        return await client.get(address)


@asynccontextmanager
async def signing_in(**options):
    """Give what the user is shown, and the task that ends with the report."""
    shown = asyncio.get_running_loop().create_future()
    task = asyncio.create_task(accounts.sign_in(load_config(), shown.set_result, **options))
    try:
        await asyncio.wait([shown, task], return_when=asyncio.FIRST_COMPLETED)
        yield shown.result(), task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def sign_in(service, **options):
    async with signing_in(**options) as (waiting, task):
        await waiting.paste(service.consent(waiting.address))
        return await task


async def plan_models():
    return await available(Settings("chatgpt"), load_config())


def read_until(stream, pattern):
    for line in stream:
        if found := re.search(pattern, line):
            return found[0]
    raise AssertionError(f"{pattern} was never printed")


# Signing in


@pytest.mark.slow
async def test_the_browser_comes_back_past_a_busy_port_and_stray_requests(service, store, browser, monkeypatch):
    with socket.socket() as occupant, socket.socket() as silent, socket.socket() as garbled:
        occupant.bind(("127.0.0.1", 0))
        occupant.listen()
        busy_port = occupant.getsockname()[1]
        monkeypatch.setattr(callback_server, "_USUAL_PORT", busy_port)
        async with signing_in() as (waiting, task):
            await until(browser.exists)
            callback = service.consent(browser.read_text())
            place = urlsplit(callback)
            assert (waiting.browser_opened, place.port != busy_port) == (True, True)
            silent.connect((place.hostname, place.port))
            garbled.connect((place.hostname, place.port))
            garbled.sendall(b"\x16\x03\xff\r\n\r\n")
            strays = ["/favicon.ico", "/auth/callback", "/auth/callback?error=access_denied&state=%C3%A9"]
            assert [(await visit(f"http://{place.netloc}{path}")).status_code for path in strays] == [404, 400, 400]
            page = await visit(callback)
            report = await task
    assert (page.status_code, "You are signed in" in page.text) == (200, True)
    assert all(part in report for part in ("ada@example.com", "chatgpt/plan-large", "chatgpt.com/settings/usage"))
    assert stat.S_IMODE(store.stat().st_mode) == 0o600


@pytest.mark.slow
async def test_the_registration_outlasts_a_sign_out_until_another_account_is_wanted(service, store):
    await sign_in(service)
    [client] = service.clients
    assert ("revoked and deleted" in await accounts.sign_out(), store.exists()) == (True, False)
    assert service.refresh_tokens == {}
    assert "not signed in" in await accounts.sign_out()
    await sign_in(service)
    await sign_in(service, new_account=True)
    service.clients.clear()
    with pytest.raises(WakelineError, match="no longer knows this installation"):
        await sign_in(service)
    await sign_in(service)
    asked_as = [query["client_id"] for query in service.asked]
    assert [asked_as[index] for index in (0, 1, 2, 4)] == [
        "dynamic_agent_client",
        client,
        *["dynamic_agent_client"] * 2,
    ]
    assert asked_as[3] not in ("dynamic_agent_client", client)
    assert (len({query["ext_agent_host_id"] for query in service.asked}), service.asked[0]["agent_name_hint"]) == (
        1,
        "wakeline",
    )


async def test_a_wrong_or_stale_paste_is_explained_and_the_right_one_still_works(service):
    async with signing_in() as (waiting, _):
        stale = service.consent(waiting.address)
    async with signing_in() as (waiting, task):
        right = service.consent(waiting.address)
        wrong = {
            stale: "from another sign-in",
            right[:-5]: "cut short",
            waiting.address: "the address to open",
            right.partition("&")[0]: "not the whole address",
            "http://[hello": "not the whole address",
        }
        for text, explanation in wrong.items():
            with pytest.raises(UsageError, match=explanation):
                await waiting.paste(text)
        await waiting.paste(f' "{right[:70]}\n  {right[70:]}"\n')
        assert "Signed in" in await task


@pytest.mark.slow
async def test_a_refusal_is_explained_in_the_terminal_and_as_plain_text_in_the_browser(service, store):
    service.error = {"error": "access_denied"}
    with pytest.raises(WakelineError, match="declined"):
        await sign_in(service)
    service.error = {"error": "server_error", "error_description": "<b>busy</b>"}
    async with signing_in() as (waiting, task):
        page = await visit(service.consent(waiting.address))
        with pytest.raises(WakelineError, match="server_error <b>busy</b>"):
            await task
    assert (page.status_code, "&lt;b&gt;busy" in page.text, "<b>" in page.text) == (400, True, False)

    service.error, service.is_free_account = None, True
    with pytest.raises(WakelineError, match="free accounts: a Plus or Pro plan"):
        await sign_in(service)
    service.is_free_account, service.granted = False, SCOPES[:-1]
    with pytest.raises(WakelineError, match="did not let wakeline use your plan"):
        await sign_in(service)
    assert not store.exists()
    service.granted = SCOPES
    await sign_in(service)
    await sign_in(service)
    assert len(service.clients) == 1
    assert [query.get("prompt") for query in service.asked[-3:]] == [None, "consent", None]


@pytest.mark.slow_variants
@pytest.mark.parametrize(
    ("claims", "key", "cause"),
    [
        ({"nonce": "another"}, "published", "answers another sign-in"),
        ({"aud": "oaiapp_other"}, "published", "Audience"),
        ({"iss": "https://example.com"}, "published", "issuer"),
        ({"exp": 1}, "published", "clock"),
        ({}, "unpublished", "Signature verification failed"),
        ({}, None, "alg"),
    ],
)
async def test_an_id_token_that_is_not_ours_signs_nobody_in(service, store, claims, key, cause):
    service.claims, service.signs_with = claims, key and signing_key(key)
    with pytest.raises(WakelineError, match=f"could not be verified.*{cause}"):
        await sign_in(service)
    assert not store.exists()


def test_a_text_browser_is_never_started(browser, tmp_path, monkeypatch):
    lynx = tmp_path / "lynx"
    lynx.symlink_to(tmp_path / "browser")
    monkeypatch.setenv("BROWSER", f"{lynx} -accept_all_cookies %s")
    assert not open_in_browser("http://127.0.0.1/")


@pytest.mark.slow
@pytest.mark.wire
async def test_over_ssh_the_command_takes_a_paste_and_the_plan_is_then_used(
    project, model, service, tmp_path, monkeypatch
):
    monkeypatch.setenv("WAKELINE_CHATGPT_STORE", str(store := tmp_path / "kept" / "auth.json"))
    assert "`wakeline login chatgpt`, or /login" in project.command("--provider", "chatgpt", "-p", "Hi").stderr
    login = project.spawn("login", "chatgpt", stdin=subprocess.PIPE)
    assert read_until(login.stderr, "Continue with ChatGPT")
    callback = service.consent(read_until(login.stderr, r"http\S+authorize\S+"))
    print("hello", file=login.stdin, flush=True)
    assert read_until(login.stderr, "not the whole address")
    print(callback, file=login.stdin, flush=True)
    assert (login.wait(project.patience_s), "Signed in to ChatGPT" in login.stdout.read()) == (0, True)
    login.communicate()

    listed = project.command("models").stdout
    assert ("plan-large" in listed, "plan-small" in listed, "plan-hidden" in listed) == (True, True, False)
    model.will(service.if_signed_in(Reply("Hello.")))
    assert project.command("--provider", "chatgpt", "-p", "Hi").stdout == "Hello.\n"
    assert (model.last.path, model.last.model) == ("/v1/responses", "plan-large")
    assert "codex" not in f"{model.last.headers} {model.last.raw}".lower()
    assert (project.command("logout").returncode, store.exists(), service.refresh_tokens) == (0, False, {})


@pytest.mark.slow
async def test_the_command_needs_no_input_and_ends_at_ctrl_c(project, service, browser):
    for arguments in (("login", "chatgpt"), ("-p", "/login")):
        login = project.spawn(*arguments)
        await until(browser.exists)
        await visit(service.consent(browser.read_text()))
        assert ("Signed in to ChatGPT" in login.communicate(timeout=project.patience_s)[0], login.returncode) == (
            True,
            0,
        )
        browser.unlink()
    login = project.spawn("login", "chatgpt", stdin=subprocess.PIPE)
    read_until(login.stderr, "Ctrl.C cancels")
    login.send_signal(signal.SIGINT)
    assert (login.wait(project.patience_s), login.communicate()[1], accounts.is_signed_in()) == (130, "", True)


@pytest.mark.slow
async def test_the_app_takes_a_paste_that_reaches_nothing_else(project, model, service, store):
    async with opened(project) as screen:

        async def start():
            await screen.shows("Continue with ChatGPT", "/api/accounts/authorize")
            await screen.keys("ctrl+y")
            return service.consent(screen.app.clipboard)

        await screen.send("/login")
        stale = await start()
        await screen.keys("escape")
        await screen.send(stale)
        await screen.shows("holds a ChatGPT sign-in's code")
        await screen.keys("ctrl+c", "up")
        assert screen.draft == "/login"
        await screen.keys("ctrl+c")

        await screen.send("/settings")
        await screen.click("^g ChatGPT")
        fresh = await start()
        for address, outcome in ((stale, "from another sign-in"), (fresh, "Signed in to ChatGPT as ada@example.com")):
            await screen.type(address)
            await screen.press("enter")
            await screen.shows(outcome)
        await screen.send("Hello")
        await screen.shows("Done.")
        await screen.send("/settings")
        await screen.click("Keys")
        await screen.shows("^g signs out")
        await screen.keys("ctrl+g")
        await screen.shows("Signed out")
    assert not store.exists()
    assert b"code=ac_" not in project.stored_bytes() + model.last.raw


# The tokens


@pytest.mark.slow
async def test_tokens_are_renewed_once_ahead_of_their_end_and_kept_through_an_outage(service, store):
    service.signed_in(store, lasts_s=100)
    assert {found.models for found in await asyncio.gather(plan_models(), plan_models(), plan_models())} == {
        ("plan-large", "plan-small")
    }
    assert (service.renewals, stat.S_IMODE(store.stat().st_mode)) == (1, 0o600)

    service.signed_in(store, lasts_s=-1)
    service.refresh_tokens.clear()
    assert ("expired or was disconnected. Sign in" in (await plan_models()).problem, store.exists()) == (True, False)

    service.server.page("/api/accounts/oauth/token", status=503)
    service.signed_in(store, lasts_s=100)
    assert (await plan_models()).models
    service.signed_in(store, lasts_s=-1)
    assert re.search("could not be renewed.* 503", (await plan_models()).problem)
    assert accounts.is_signed_in()


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
async def test_a_renewal_is_not_lost_when_wakeline_is_stopped_in_the_middle(project, service, store, stop):
    old = service.signed_in(store, lasts_s=-1)
    service.may_answer_renewal.clear()
    listing = project.spawn("models")
    await until(lambda: service.renewals)
    listing.send_signal(stop)
    listing.wait(project.patience_s)
    service.may_answer_renewal.set()
    listing.communicate()
    assert ((await plan_models()).problem, service.renewals) == (None, 1)
    assert json.loads(store.read_text())["refresh_token"] != old["refresh_token"]


@pytest.mark.slow
@pytest.mark.wire
async def test_a_rejected_token_is_renewed_once_and_no_token_reaches_the_model(project, model, service, store):
    first = service.signed_in(store)
    await project.open("chatgpt", model="plan-large")
    await project.ask()
    profile = project.state.prepared.profile
    assert (profile.window, profile.vision) == (272_000, False)

    def leak(request):
        project.write("notes", " ".join(map(str, [*first.values(), *json.loads(store.read_text()).values()])))
        return service.if_signed_in(call("read_file", file_path="notes"))(request)

    service.access_tokens.clear()
    model.will(leak, leak, call("read_file", file_path=str(store)), "Read.")
    assert (await project.ask()).status == "waiting"
    assert ((await project.answer(Deny)).response, service.renewals) == ("Read.", 1)
    assert ("oaiapp_stored" in model.last.results[0], "oaiapp_stored" in model.last.results[1]) == (True, False)
    assert not re.search(r"[ar]t_[\w-]{43}", model.last.text + project.ledger.read_text())

    model.will(refuse(401))
    assert ("rejected the sign-in" in (await project.ask()).error, service.renewals) == (True, 2)


@pytest.mark.slow
async def test_a_store_in_the_workspace_is_hidden_from_the_sandbox_and_masked(project, model, service, monkeypatch):
    if problem := Sandbox().problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no sandbox here: {problem}.")
    monkeypatch.setenv("WAKELINE_CHATGPT_STORE", str(store := project.root / "plan.json"))
    tokens = service.signed_in(store)
    project.write("other.json", "an ordinary file")
    await project.open(sandbox=True, approvals="auto")
    await project.use(run("cat plan.json other.json"), call("read_file", file_path="plan.json"))
    printed, read = model.last.results
    assert ("an ordinary file" in printed, "oaiapp_stored" in printed) == (True, False)
    assert (read.count("[secret:"), tokens["refresh_token"] in read) == (2, False)


@pytest.mark.slow
async def test_the_refresh_token_goes_only_to_its_issuer_and_sign_out_needs_no_answer(service, store, web, monkeypatch):
    monkeypatch.setenv("WAKELINE_CHATGPT_AUTH_URL", web.url)
    service.signed_in(store, lasts_s=-1)
    for path in ("/api/accounts/oauth/token", "/api/accounts/oauth/revoke"):
        service.server.page(path, status=307, Location=web.url + path)
    assert "could not be renewed" in (await plan_models()).problem
    assert ("did not confirm" in await accounts.sign_out(), store.exists()) == (True, False)
    assert (len(service.server.visits), web.visits) == (2, [])


# What 0.1.0 left


async def test_old_tokens_are_sent_nowhere_prompt_a_new_sign_in_and_are_deleted(project, model, service, store):
    put(store, json.dumps(OLD_TOKENS))
    await project.open("chatgpt", model="gpt-6.2-sol")
    for explanation in ((await project.ask()).error, (await plan_models()).problem):
        assert "as OpenAI's Codex CLI" in explanation and "wakeline login chatgpt" in explanation
    assert not accounts.is_signed_in()
    assert ("deleted" in await accounts.sign_out(), store.exists()) == (True, False)
    assert (model.requests, model.visits, service.server.visits) == ([], [], [])
    put(store, "{")
    assert "cannot be read" in (await plan_models()).problem


@pytest.mark.slow
@pytest.mark.wire
async def test_a_session_of_the_old_backend_resumes_on_the_new_route(project, model, service, store):
    shutil.copytree(Path(__file__).parent / "stored" / "0.1.0" / "home", project.home)
    old_route = f'"provider":"chatgpt","model":"plan-large","base_url":"{OLD_BACKEND}"'
    for ledger in project.home.rglob("ledger.jsonl"):
        ledger.write_text(
            re.sub(r'"provider":"openai","model":"scripted","base_url":"[^"]*"', old_route, ledger.read_text())
        )
    service.signed_in(store)
    model.will(service.if_signed_in(Reply("Written.")))
    await project.open(None, launch={"resume": "pending", "workspace_given": True})
    assert project.state.settings.base_url == OLD_BACKEND
    # Were the old address still used, this stops the test before anything is sent.
    assert endpoint_for(project.state.settings, load_config()).address == f"{model.url}/v1"
    assert ((await project.answer(Approve)).response, model.last.path) == ("Written.", "/v1/responses")


def test_the_old_backend_is_never_the_address(project, model, monkeypatch):
    def address(base_url=None):
        endpoint = endpoint_for(Settings("chatgpt", base_url=base_url), load_config())
        assert endpoint.sign_in
        return endpoint.address or endpoint.provider.usual_address

    assert address(OLD_BACKEND) == f"{model.url}/v1"
    monkeypatch.setenv("CHATGPT_API_BASE", OLD_BACKEND)
    assert address() == "https://api.openai.com/v1"
    monkeypatch.delenv("CHATGPT_API_BASE")
    project.configure(providers={"chatgpt": {"baseURL": "https://ChatGPT.com:443/backend-api/"}})
    assert address() == address(OLD_BACKEND) == "https://api.openai.com/v1"
