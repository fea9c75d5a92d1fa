"""What the gateway and the executor do when other machines can reach them. Every client here stays on loopback."""

import asyncio
import hashlib
import re
import signal
import ssl

import httpx
import pytest

from support.gateway import TOKEN
from support.project import until
from support.script import run
from support.terminal import PseudoTerminal
from wakeline.core.errors import UsageError
from wakeline.core.web_address import Listening
from wakeline.gateway.server import Gateway

EVERYWHERE = ("--host", "0.0.0.0", "--port", "0")


async def share(project, options):
    """Run /web, and give the address of its server on loopback."""
    if not project.session:
        await project.open(start_web=Gateway.start)
    said = await project.slash(f"/web --port 0 {options}")
    return re.sub(r"//[^:]+", "//127.0.0.1", said.split()[-1].rstrip("."))


async def fingerprint_at(url):
    pem = await asyncio.to_thread(ssl.get_server_certificate, ("127.0.0.1", httpx.URL(url).port))
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()


async def test_a_short_token_is_refused_wherever_others_can_reach(project, monkeypatch, cli):
    monkeypatch.setenv("ABSTRACTGATEWAY_AUTH_TOKENS", f"{TOKEN},short")
    monkeypatch.setenv("WAKELINE_EXECUTOR_TOKEN", "short")
    for options in ("--host 0.0.0.0", "--behind-proxy"):
        with pytest.raises(UsageError, match="at least 16"):
            await share(project, options)
    for command in (["serve"], ["mcp", "serve"]):
        code, _, err = await cli(*command, *EVERYWHERE)
        assert (code, "at least 16" in err) == (2, True)
    assert (await share(project, "")).startswith("http://")


async def test_the_gateway_encrypts_with_a_kept_certificate_that_our_client_trusts(project, cli):
    url = await share(project, "--host 0.0.0.0")
    assert url.startswith("https://")
    fingerprint, token = await fingerprint_at(url), (project.home / "gateway-token").read_text()
    arguments = "gateway", "run", "react", "prompt=Go", "--poll-s", "0.02"
    for address in (url, f"{url}#sha256={'0' * 64}"):
        code, _, err = await cli(*arguments, "--gateway-url", address, "--gateway-token", token)
        assert (code, "#sha256=" in err, project.model.requests) == (1, True, [])
    assert (await cli(*arguments, "--gateway-url", f"{url}#sha256={fingerprint}", "--gateway-token", token))[0] == 0
    project.configure(port=httpx.URL(url).port)
    assert (await cli(*arguments))[0] == 0  # On this machine it needs no flags.

    trust = ssl.create_default_context(cafile=project.home / "tls" / "certificate.pem")  # as curl --cacert does
    async with httpx.AsyncClient(verify=trust) as client:
        assert (await client.get(url)).status_code == 200
    assert (project.home / "tls" / "key.pem").stat().st_mode & 0o077 == 0

    await project.slash("/web off")
    assert not list(project.home.glob("*.url"))
    assert await fingerprint_at(await share(project, "--host 0.0.0.0")) == fingerprint
    assert (await share(project, "--host 0.0.0.0 --behind-proxy")).startswith("http://")


async def test_a_damaged_certificate_is_replaced_and_no_state_keeps_none(project):
    await project.open(launch={"no_state": True})
    project.host.web.running = gateway = await Gateway.start(
        project.host, project.handle.workspace_handle, Listening("0.0.0.0", 0)
    )
    link = gateway.link(project.handle.workspace_handle)
    assert link.url.startswith("https://") and not project.home.exists()
    assert await fingerprint_at(link.url) == link.fingerprint
    await project.close()
    (project.home / "tls").mkdir(parents=True)
    for name in ("certificate.pem", "key.pem"):
        (project.home / "tls" / name).write_text("cut off")
    assert await fingerprint_at(await share(project, "--host 0.0.0.0"))


@pytest.mark.slow
async def test_an_executor_is_used_over_tls_and_its_log_has_no_token(project, tmp_path):
    process = project.spawn("mcp", "serve", *EVERYWHERE, env={"WAKELINE_HOME": str(tmp_path / "its home")})
    first = await asyncio.to_thread(process.stderr.readline)
    url = re.sub(r"//[^:]+", "//127.0.0.1", first.split()[-1])
    assert url.startswith("https://")
    token = (tmp_path / "its home" / "executor-token").read_text()
    headers = {"Authorization": f"Bearer {token}"}
    wrong = {"url": f"{url.partition('#')[0]}#sha256={'0' * 64}", "headers": headers}
    project.configure(mcpServers={"box": {"url": url, "headers": headers}, "wrong": wrong})
    await project.open(approvals="auto")
    assert "run on box" in await project.slash("/executor use box")
    assert await project.use(run("echo there")) == "there\n[Exit code 0]"
    assert "certificate is not trusted" in await until(
        lambda: project.session.runtime.services.servers.all["wrong"].problem
    )
    await project.close()
    process.terminate()
    log = first + await asyncio.to_thread(process.stderr.read)
    assert (token in log, "executor-token" in log) == (False, True)


@pytest.mark.slow
async def test_the_gateways_token_goes_to_a_terminal_and_never_to_a_log(project, cli):
    process = project.spawn("serve", *EVERYWHERE, *project.model_arguments())
    log = await asyncio.to_thread(process.stdout.readline)
    fingerprint = await fingerprint_at(log.split()[-1]) if "https" in log else "none"
    process.send_signal(signal.SIGTERM)
    log += await asyncio.to_thread(lambda: process.stdout.read() + process.stderr.read())
    token = (project.home / "gateway-token").read_text()
    assert (token in log, "gateway-token" in log, fingerprint in log) == (False, True, True)
    with PseudoTerminal(project, "serve", "--port", "0", *project.model_arguments()) as terminal:
        await until(lambda: f"#token={token}" in terminal.screen)

    (project.home / "gateway-token").unlink()
    code, _, err = await cli("serve", "--port", "0", "--no-state")  # Nobody could learn the token.
    assert (code, "WAKELINE_GATEWAY_TOKEN" in err) == (2, True)
