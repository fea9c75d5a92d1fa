"""Who gets into the gateway, and how far."""

import asyncio
import ssl
from contextlib import AsyncExitStack

import pytest
import trustme

from support.gateway import Client, served, serving
from support.project import put, until
from support.script import run as command
from wakeline.core.commands import Submit
from wakeline.gateway.app import make_app
from wakeline.gateway.guard import tokens
from wakeline.gateway.sessions import hub


@pytest.fixture
async def api(project, monkeypatch):
    monkeypatch.setattr(tokens, "_FAILURE_DELAY_S", 0)
    async with serving(project) as client:
        yield client


async def test_every_route_needs_the_token_and_failures_never_lock_out_its_owner(api):
    routes = [(next(iter(each.methods - {"HEAD"})), each.path_format) for each in make_app(api.hub).routes[:-1]]
    async with Client(api.url, "wrong") as stranger:
        statuses = [(await stranger.request(method, api.url + path)).status_code for method, path in routes]
        assert statuses == [401] * 5 + [429] * (len(routes) - 5) and len(routes) > 30
        refused = await stranger.get("/runs", params={"token": api.link.token})
        assert refused.headers["retry-after"] == "60" and refused.json()["detail"]
        page = await stranger.get(api.url)
    assert "script-src 'self';" in page.headers["content-security-policy"] and api.link.token not in page.text
    assert (await api.get("/runs")).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example:4477"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://localhost.elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3002"}, 200),
        ({"Host": "192.0.2.7:4477", "Origin": "https://192.0.2.7:4477"}, 200),
        ({"Host": "[::1]:4477"}, 200),
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_the_host_and_the_origin_are_checked(api, headers, status):
    response = await api.get("/runs", headers=headers)
    assert response.status_code == status
    assert response.headers.get("access-control-allow-origin") == (headers.get("Origin") if status == 200 else None)


async def test_the_users_tokens_and_origins_take_the_place_of_ours(project, home, monkeypatch):
    monkeypatch.setenv("ABSTRACTGATEWAY_AUTH_TOKENS", "first-token-1, second-token-2")
    monkeypatch.setenv("ABSTRACTGATEWAY_ALLOWED_ORIGINS", "https://desk.example")
    async with serving(project, approvals="auto") as api, Client(api.url, "second-token-2") as second:
        assert (
            await second.get("/runs", headers={"Host": "desk.example", "Origin": "https://desk.example"})
        ).status_code == 200
        assert (await api.get("/runs", headers={"Origin": "http://localhost:3002"})).status_code == 403
    assert "token-" not in await project.use(command("env")) and not (home / "gateway-token").exists()


async def test_a_token_that_was_made_is_kept_private_and_masked(project, home):
    async with serving(project, approvals="auto") as api:
        assert (home / "gateway-token").stat().st_mode & 0o077 == 0
        assert "[secret:" in await project.use(command(f"cat '{home}/gateway-token'"))
    async with serving(project, approvals="auto") as again:
        assert again.link.token == api.link.token


async def test_sizes_are_limited_with_or_without_a_stated_length(project, monkeypatch):
    async def endless():
        for _ in range(30):
            yield b" " * 10_000

    monkeypatch.setenv("WAKELINE_MAX_ATTACHMENT_BYTES", "300000")
    async with serving(project) as api:
        assert [(await api.post("/commands", content=body)).status_code for body in (b" " * 256_001, endless())] == [
            413,
            413,
        ]
        assert (await api.upload("s", "a", b"a" * 300_000))["ok"]
        for size in (300_001, 400_000):
            form = {"data": {"session_id": "s"}, "files": {"file": ("a", b"a" * size)}}
            assert (await api.post("/attachments/upload", **form)).status_code == 413


@pytest.mark.slow
async def test_there_may_be_256_streams_and_a_closed_one_frees_its_place(api, project):
    session_id = project.session.journal.id
    path, mirror = f"/sessions/{session_id}/stream", await api.hub.mirror(session_id)
    async with AsyncExitStack() as stack:
        statuses = [(await stack.enter_async_context(api.stream("GET", path))).status_code for _ in range(257)]
        assert statuses == [200] * 256 + [429] and (await api.get("/runs")).status_code == 200
    await until(lambda: not mirror.watchers)
    async with api.stream("GET", path) as response:
        assert response.status_code == 200


async def test_a_client_cannot_leave_the_workspace(project, model):
    outside = put(project.root.parent / "elsewhere" / "private.json", "{}")
    await project.open()
    await project.slash(f"/workspaces {outside.parent}")
    other = next(handle for handle in project.handles.values() if handle is not project.handle)
    await other.send(Submit("Hello"))
    await other.idle()
    await other.close()
    (project.root / "link").symlink_to(outside)
    project.write(".env", "A=1")
    project.write("ruled.txt", "a")
    project.add_rule("ruled", tool="read_file")
    async with serving(project) as api:
        for path in (str(outside), "../elsewhere/private.json", "link", ".env", "ruled.txt"):
            body = {
                "session_id": "s",
                "path": path,
                "workspace_root": "/",
                "workspace_access_mode": "all_except_ignored",
            }
            assert (await api.post("/attachments/ingest", json=body)).status_code == 403
            assert (await api.get("/files/text", params={"path": path})).status_code == 403
        assert (await api.get("/files/list", params={"path": ".."})).status_code == 403
        assert (await api.read("/files/search", query="private", workspace_root=str(outside.parent)))["items"] == []
        assert (await api.post("/runs/start", json={"input_data": {"prompt": f"Read @{outside}"}})).status_code == 403
        for text in (
            *(
                f"/whitelist {outside.parent}",
                "/blacklist reset",
                "/WORKSPACE ..",
                "/mcp add x stdio -- true",
                "/sandbox",
            ),
            *(
                f"See @{outside}:1-1",
                f"/task {outside}",
                f"/flow run build --input-file={outside}",
                "/logs rt --save x",
                '/logs rt --sa""ve x',
            ),
            f"/resume {other.id}",
        ):
            assert (await api.submit(project.session.journal.id, text)).status_code == 403, text
        for path in (f"/runs/{other.id}", f"/sessions/{other.id}/events"):
            assert (await api.get(path)).status_code == 404
        assert (
            await api.post("/runs/start", json={"session_id": other.id, "input_data": {"prompt": "a"}})
        ).status_code == 404
        assert (await api.get(f"{api.url}/%2e%2e/app.py")).status_code == 404
    assert len(model.requests) == 1 and not project.host.view(other.id)


async def test_sessions_at_rest_are_let_go(api, project, monkeypatch):
    monkeypatch.setattr(hub, "_MOST_IDLE", 1)
    monkeypatch.setattr(hub, "_GRACE_S", 0)
    runs = [await api.start(prompt="Go") for _ in range(3)]
    await until(lambda: len(project.host.views()) == 2)
    assert [(await api.read(f"/runs/{each}"))["status"] for each in runs] == ["completed"] * 3


async def test_a_certificate_that_is_given_is_used(api, project, cli):
    port = api.url.rpartition(":")[2]
    authority = trustme.CA()
    pair = authority.issue_cert("127.0.0.1")
    cert, key = (
        project.write("c.pem", pair.cert_chain_pems[0].bytes()),
        project.write("k.pem", pair.private_key_pem.bytes()),
    )
    for wrong in (["--port", port], ["--tls-cert", str(cert)], ["--tls-cert", str(key), "--tls-key", str(cert)]):
        assert (await cli("serve", *wrong))[:2] == (2, "")
    authority.configure_trust(context := ssl.create_default_context())
    async with served(project, "--tls-cert", str(cert), "--tls-key", str(key), verify=context) as tls:
        assert tls.url.startswith("https://") and (await tls.get("/runs")).status_code == 200
        tls.process.terminate()
        await asyncio.to_thread(tls.process.wait)
