"""A session's own loopback, and the hosts that it may reach. Every name here leads to a server of the test's."""

import os
import shlex
import socket
import ssl
import sys
import threading
from ipaddress import ip_address

import pytest
import trustme

from support.script import call, run
from support.server import Server
from wakeline.config.network.allowed_hosts import AllowedHosts
from wakeline.core import events as e
from wakeline.tools.execution.sandbox import Sandbox

PYTHON = shlex.quote(sys.executable)


@pytest.fixture
async def boxed(project):
    if problem := Sandbox().problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no sandbox here: {problem}.")
    return await project.open(sandbox=True)


@pytest.fixture
def looked_up(monkeypatch):
    """Makes every name under .test lead to this machine, and lists the names that were asked for."""
    real, names = socket.getaddrinfo, []

    def getaddrinfo(host, *arguments, **options):
        names.append(host)
        return real("127.0.0.1" if str(host).endswith(".test") else host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


def curl(url, options=""):
    return run(f"curl -sS --max-time 10 {options} {url}")


@pytest.mark.slow
async def test_a_test_reaches_the_dev_server_of_its_own_session_only(boxed, nowhere):
    port = nowhere.rpartition(":")[2]  # This machine's port of that number is taken, and refuses.
    boxed.write("page.txt", "served")
    await boxed.use(run(f"{PYTHON} -m http.server --bind 127.0.0.1 {port}", background=True))
    patiently = "--retry 20 --retry-connrefused --retry-delay 1"
    assert "served" in await boxed.use(curl(f"http://localhost:{port}/page.txt", patiently))

    first = boxed.session
    await boxed.open_beside()
    assert "served" not in await boxed.use(curl(f"http://localhost:{port}/page.txt"))
    assert first.runtime.services.jobs.find(1).running


async def test_a_refused_host_is_named_to_the_model_and_the_user_and_never_looked_up(boxed, looked_up):
    told = await boxed.use(curl("https://index.test/simple/"))
    assert "index.test" in told.rpartition("[")[2] and "sandboxHosts" in told
    assert '"index.test"' in boxed.events(e.NoticeShown)[-1].text
    assert "index.test" not in looked_up
    assert "index.test" not in await boxed.use(run("touch a"))


async def test_an_allowed_name_does_not_open_the_private_address_that_it_leads_to(boxed, web, looked_up):
    web.page("/simple", "reached")
    url = f"http://index.test:{web.server_port}/simple"
    boxed.configure(sandboxHosts=["index.test", "127.0.0.1:1"])
    assert f'"127.0.0.1:{web.server_port}"' in await boxed.use(curl(url))
    assert not web.visits

    boxed.configure(sandboxHosts=["index.test", f"127.0.0.1:{web.server_port}"])
    assert (await boxed.use(curl(url, "-H 'Host: other.test' -d sent"))).startswith("reached")
    [visit] = web.visits
    assert (visit.path, visit.raw, visit.headers["host"]) == ("/simple", b"sent", f"index.test:{web.server_port}")


async def test_https_passes_through_unopened_and_a_redirect_is_checked_too(boxed, looked_up):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("files.index.test").configure_cert(tls)
    boxed.write("ca.pem", authority.cert_pem.bytes())
    server = Server(tls)
    try:
        server.page("/big", "x" * 3_000_000)
        server.page("/away", status=302, Location=f"https://elsewhere.test:{server.server_port}/big")
        boxed.configure(sandboxHosts=["*.index.test", f"127.0.0.1:{server.server_port}"])
        url = f"https://files.index.test:{server.server_port}"
        assert (await boxed.use(curl(f"{url}/big | wc -c", "--cacert ca.pem"))).startswith("3000000")
        assert '"elsewhere.test"' in await boxed.use(curl(f"{url}/away", "--cacert ca.pem -L"))
    finally:
        server.close()


async def test_a_named_port_of_this_machine_is_reached_until_it_is_no_longer_named(boxed, web):
    web.page("/row", "reached")
    boxed.configure(sandboxHosts=[f"localhost:{web.server_port}"])
    assert (await boxed.use(curl(f"{web.url}/row"))).startswith("reached")
    boxed.configure(sandboxHosts=[])
    assert "reached" not in await boxed.use(curl(f"{web.url}/row"))


async def test_an_untrusted_workspace_allows_no_host(boxed, web):
    web.page("/row", "reached")
    boxed.write(".wakeline/config.json", {"sandboxHosts": [f"localhost:{web.server_port}"]})
    assert "reached" not in await boxed.use(curl(f"{web.url}/row"))


async def test_the_users_own_proxy_is_used_and_its_password_stays_outside(boxed, monkeypatch):
    heard = []

    def serve():
        connection, _ = proxy.accept()
        with connection:
            heard.append(connection.recv(9999))
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            connection.recv(9999)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nreached")

    def only_the_proxy_knows(host, *arguments, **options):
        if host == "index.test":
            raise socket.gaierror
        return real(host, *arguments, **options)

    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", only_the_proxy_knows)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        threading.Thread(target=serve, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"http://me:pw@127.0.0.1:{proxy.getsockname()[1]}")
        boxed.configure(sandboxHosts=["index.test"])
        told = await boxed.use(run("curl -sS http://index.test/; env | grep -i proxy"))
    assert told.startswith("reached") and "me:" not in told
    assert heard[0].startswith(b"CONNECT index.test:80 ") and b"Basic bWU6cHc=" in heard[0]


@pytest.mark.slow
async def test_a_cell_is_told_of_a_refused_host_too(boxed):
    await boxed.slash("/agent codeact")
    code = "import urllib.request; urllib.request.urlopen('https://index.test/')"
    assert '"index.test"' in await boxed.use(call("execute_python", code=code))


@pytest.mark.parametrize(
    ("entry", "host", "port", "named"),
    [
        ("pypi.org", "pypi.org", 443, True),
        (" HTTPS://PyPI.org/simple/ ", "pypi.org.", 443, True),
        ("pypi.org", "files.pypi.org", 443, False),
        ("pypi.org", "notpypi.org", 443, False),
        ("*.pypi.org", "a.b.pypi.org", 443, True),
        ("*.pypi.org", "notpypi.org", 443, False),
        ("pypi.org:443", "pypi.org", 22, False),
        ("bücher.example", "xn--bcher-kva.example", 443, True),
        ("10.0.0.0/8", "10.1.2.3", 80, True),
        ("[fd00::1]:8080", "fd00::1", 8080, True),
        ("fd00::1", "fd00::1", 8080, True),
        ("*", "anything.example", 443, True),
        ("*", "10.1.2.3", 443, True),
        ("pypi org", "pypi.org", 443, False),
    ],
)
def test_which_hosts_an_entry_names(entry, host, port, named):
    assert AllowedHosts.of([entry]).names(host, port) is named


@pytest.mark.parametrize(
    ("entries", "address", "allowed"),
    [
        (["*"], "93.184.215.14", True),
        (["*"], "10.1.2.3", False),
        (["*"], "169.254.0.7", False),
        (["*"], "100.64.0.1", False),
        (["*"], "::ffff:10.1.2.3", False),
        (["*"], "64:ff9b::a01:203", False),
        (["*"], "224.0.0.1", False),
        (["10.0.0.0/8"], "::ffff:10.1.2.3", True),
        (["10.1.2.3:80"], "10.1.2.3", False),
        (["localhost", "127.0.0.1", "0.0.0.0/0"], "127.0.0.1", False),
        (["0.0.0.0/0"], "0.0.0.0", False),
        (["localhost:443"], "::1", True),
    ],
)
def test_which_addresses_may_be_connected_to(entries, address, allowed):
    assert AllowedHosts.of(entries).allows_address(ip_address(address), 443) is allowed
