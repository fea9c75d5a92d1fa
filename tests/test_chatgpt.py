"""The ChatGPT sign-in, against a stand-in for OpenAI's two services."""

import base64
import json
import stat

import pytest

from support.project import put
from support.screen import opened
from support.script import call, refuse

pytestmark = pytest.mark.wire


def token(name, expires=4_000_000_000):
    claims = {"exp": expires, "name": name, "https://api.openai.com/auth": {"chatgpt_account_id": "account-1"}}
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
        for part in ({"alg": "none"}, claims, "s" * 20)
    )


def tokens(name):
    return {"access_token": token(name), "refresh_token": f"made-up-refresh-{name}-1", "id_token": token("id")}


@pytest.fixture(autouse=True)
def service(web, model, monkeypatch):
    monkeypatch.setenv("CHATGPT_API_BASE", f"{model.url}/v1")
    monkeypatch.setenv("WAKELINE_CHATGPT_AUTH_URL", web.url)
    web.pages["/api/accounts/deviceauth/usercode"] = {"device_auth_id": "d", "user_code": "ABCD-1234", "interval": "1"}
    web.pages["/api/accounts/deviceauth/token"] = dict.fromkeys(
        ("authorization_code", "code_challenge", "code_verifier"), "x"
    )
    web.pages["/oauth/token"] = tokens("first")


async def test_sign_in_work_and_sign_out(project, model, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("WAKELINE_CHATGPT_STORE", str(store := tmp_path / "kept" / "auth.json"))
    await project.open("chatgpt", model="gpt-6.2-sol")
    assert "wakeline login chatgpt" in (await project.ask()).error
    done = project.command("login", "chatgpt")
    assert (done.returncode, "ABCD-1234" in done.stderr, "presents itself" in done.stderr) == (0, True, True)
    assert stat.S_IMODE(store.stat().st_mode) == 0o600
    project.write("leak", store.read_text())
    model.will(call("read_file", file_path="leak"), "Done.")
    assert ((await project.resume()).response, project.state.prepared.profile.window > 100_000) == ("Done.", True)
    assert (model.last.headers["authorization"], model.last.headers["chatgpt-account-id"]) == (
        f"Bearer {token('first')}",
        "account-1",
    )
    assert "made-up-refresh" not in model.last.text and token("first").encode() not in project.stored_bytes()
    assert not (project.home.parent / ".config").exists()
    assert ((await cli("logout"))[0], store.exists()) == (0, False)


async def test_an_expired_token_is_renewed_and_one_that_cannot_be_says_what_to_do(project, model, web):
    stale = tokens("old") | {"access_token": token("old", 1)}
    store = put(project.home / "chatgpt-auth.json", stale)
    await project.open("chatgpt", model="gpt-6.2-sol")
    await project.ask()
    assert (model.last.headers["authorization"], stat.S_IMODE(store.stat().st_mode)) == (
        f"Bearer {token('first')}",
        0o600,
    )
    model.will(refuse(401))
    assert "rejected the sign-in" in (await project.ask()).error
    put(store, stale)
    del web.pages["/oauth/token"]
    assert "wakeline login chatgpt" in (await project.ask()).error


@pytest.mark.slow
async def test_settings_signs_in_after_the_caution_and_out_again(project):
    async with opened(project) as screen:
        await screen.send("/settings")
        await screen.click("^g ChatGPT")
        await screen.shows("Codex CLI")
        await screen.click("y Sign in")
        await screen.shows("ABCD-1234", "Signed in to ChatGPT")
        await screen.send("/settings")
        await screen.shows("^g signs out")
        await screen.keys("ctrl+g")
        await screen.shows("Signed out")
    assert not (project.home / "chatgpt-auth.json").exists()
