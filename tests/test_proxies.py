"""The proxy variables, in the forms that other programs accept, for each of our HTTP clients."""

import json
import socket

import httpx
import pytest

from support.project import until
from support.script import call, run
from wakeline.config.network.clients import http_client
from wakeline.config.network.proxies import proxy_for

AWKWARD = "[::1], fd00::/8 ,[fe80::1]:8080,10.0.0.0/8,.corp.invalid,"


@pytest.fixture
def every_name_is_ours(monkeypatch):
    """Whatever host is asked for, the connection goes to this machine."""
    connect = socket.socket.connect
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, port, *__, **___: [(2, 1, 6, "", ("127.0.0.1", port))])
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: connect(self, ("127.0.0.1", to[1])))


async def who_answers(url):
    try:
        async with http_client() as client:
            return (await client.get(url)).text
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return f"failure: {error}"


@pytest.mark.parametrize(
    ("no_proxy", "host", "expected"),
    [
        (AWKWARD, "wiki.invalid", "proxy"),
        (AWKWARD, "wiki.corp.invalid", "direct"),
        (AWKWARD, "corp.invalid", "direct"),
        (AWKWARD, "notcorp.invalid", "proxy"),
        (AWKWARD, "localhost", "direct"),
        ("", "127.0.0.2", "direct"),
        ("192.0.2.0/24", "192.0.2.7", "direct"),
        ("192.0.2.0/30", "192.0.2.7", "proxy"),
        ("*.CORP.invalid", "wiki.corp.invalid.", "direct"),
        ("a.invalid b.invalid", "b.invalid", "direct"),
        ("a.invalid:PORT", "a.invalid", "direct"),
        ("a.invalid:1", "a.invalid", "proxy"),
        ("a.invalid, *", "b.invalid", "direct"),
        ("[[,::x:,a.invalid:port,/", "a.invalid", "proxy"),
    ],
)
async def test_no_proxy_decides_the_route(web, model, monkeypatch, every_name_is_ours, no_proxy, host, expected):
    web.page("/", "proxy")
    model.page("/", "direct")
    monkeypatch.setenv("HTTP_PROXY", web.url)
    monkeypatch.setenv("NO_PROXY", no_proxy.replace("PORT", str(model.server_port)))
    assert await who_answers(f"http://{host}:{model.server_port}/") == expected


@pytest.mark.parametrize(
    ("entry", "exempt"),
    [
        *((entry, True) for entry in ("2001:db8::7", "[2001:DB8:0::7]", "[2001:db8::7]:443", "2001:db8::/32")),
        *((entry, False) for entry in ("2001:db8::8", "[2001:db8::7]:80", "2001:db9::/32", "10.0.0.0/8")),
    ],
)
def test_no_proxy_takes_ipv6_in_any_spelling(monkeypatch, nowhere, entry, exempt):
    monkeypatch.setenv("https_proxy", nowhere)
    monkeypatch.setenv("no_proxy", entry)
    assert (proxy_for("https://[2001:db8::7]/") is None) == exempt


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "all_proxy"])
@pytest.mark.parametrize("form", ["127.0.0.1:{}", " HTTP://127.0.0.1:{}/ ", "me:p@ss@127.0.0.1:{}"])
async def test_a_proxy_is_taken_in_any_usual_form(web, monkeypatch, variable, form):
    web.page("/", "proxy")
    monkeypatch.setenv(variable, form.format(web.server_port))
    monkeypatch.setenv("HTTPS_PROXY", "ftp://not.for.this.request.invalid")
    assert await who_answers("http://wiki.invalid/") == "proxy"


@pytest.mark.parametrize("value", ["socks4://me:hunter22@127.0.0.1:1", "http://me:hunter22@[::1", "host:port", "DOWN"])
async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch, nowhere, value):
    monkeypatch.setenv("http_proxy", value.replace("DOWN", nowhere.replace("//", "//me:hunter22@")))
    said = await who_answers("http://wiki.invalid/")
    assert "http_proxy" in said
    assert "hunter22" not in said


@pytest.mark.slow
@pytest.mark.wire
def test_a_whole_turn_works_and_commands_get_the_variables_as_they_were_set(project, model, web):
    page = model.page("/page", "The page.", kind="text/plain")
    web.will(call("fetch_url", url=page), run('echo "<$NO_PROXY> <$HTTP_PROXY>"'), "By proxy.")
    proxy = web.url.removeprefix("http://")
    variables = {"HTTP_PROXY": proxy, "NO_PROXY": AWKWARD}
    done = project.prompt("Hi", "--base-url", "http://model.invalid/v1", "--auto-approve", env=variables)
    assert done.stdout == "By proxy.\n", done.stderr
    assert "The page." in web.last.results[0]
    assert f"<{AWKWARD}> <{proxy}>" in web.last.results[1]


@pytest.mark.slow
@pytest.mark.wire
@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama", "gemini"])
def test_a_model_on_this_machine_is_reached_whatever_the_variables_hold(project, provider):
    variables = {"ALL_PROXY": "socks4://127.0.0.1:1", "NO_PROXY": AWKWARD}
    done = project.command(*project.model_arguments(provider), "-p", "Hi", env=variables)
    assert done.stdout == "Done.\n", done.stderr


@pytest.mark.slow
@pytest.mark.wire
def test_a_model_call_names_the_proxy_that_is_down(project, nowhere):
    done = project.prompt("Hi", "--base-url", "http://model.invalid/v1", "--output=json", env={"HTTP_PROXY": nowhere})
    assert "HTTP_PROXY" in json.loads(done.stdout)["error"]


@pytest.mark.slow
@pytest.mark.wire
def test_the_download_of_the_embedded_model_goes_to_a_hub_on_this_machine(project, web, nowhere):
    variables = {"HF_ENDPOINT": web.url, "HTTP_PROXY": nowhere, "NO_PROXY": AWKWARD}
    done = project.command("--model", "local/some/model", "-p", "Hi", env=variables)
    assert any("some/model" in visit.path for visit in web.visits), done.stderr


@pytest.mark.slow
async def test_the_web_tools_and_mcp_go_by_the_proxy(project, web, monkeypatch, every_name_is_ours):
    monkeypatch.setenv("HTTP_PROXY", web.url.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", AWKWARD)
    monkeypatch.setenv("WAKELINE_SEARXNG_URL", "http://search.invalid")
    web.pages["/search"] = {"results": [{"title": "A hit", "url": "http://hit.invalid"}]}
    project.configure(mcpServers={"far": {"url": "http://tools.invalid/mcp"}})
    assert "A hit" in await project.use(call("web_search", query="anything"))
    await until(lambda: any(visit.path == "http://tools.invalid/mcp" for visit in web.visits))


async def test_the_gateway_client_names_the_proxy_that_is_down(cli, monkeypatch, nowhere):
    monkeypatch.setenv("HTTP_PROXY", nowhere)
    monkeypatch.setenv("NO_PROXY", AWKWARD)
    code, _, err = await cli("workflow", "list", "--gateway-url", "http://gateway.invalid")
    assert (code, "HTTP_PROXY" in err) == (1, True), err
