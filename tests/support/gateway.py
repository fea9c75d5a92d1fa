"""A gateway on loopback, and a client of it."""

import asyncio
import json
import time
import uuid
from contextlib import asynccontextmanager

import httpx

from support.project import PATIENCE_S
from wakeline.core.web_address import Listening
from wakeline.gateway.server import Gateway

TOKEN = "made-up-gateway-token-1"
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d4944415478da63f8cfc0f01f00050001ff56c72f0d0000000049454e44ae426082"
)
WAV = b"RIFF\x26\x7d\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80\x3e\0\0\0\x7d\0\0\2\0\x10\0data\0\x7d\0\0" + bytes(32_000)


class Client(httpx.AsyncClient):
    def __init__(self, url, token=TOKEN, **options):
        headers, limits = {"Authorization": f"Bearer {token}"}, httpx.Limits(max_connections=None)
        super().__init__(
            base_url=f"{url}/api/gateway",
            headers=headers,
            timeout=PATIENCE_S,
            limits=limits,
            trust_env=False,
            **options,
        )
        self.url = url

    async def read(self, path, /, **query):
        return _data(await self.get(path, params=query))

    async def send_json(self, path, /, **body):
        return _data(await self.post(path, json=body))

    async def start(self, flow_id="react", session_id=None, **given):
        return (await self.send_json("/runs/start", flow_id=flow_id, session_id=session_id, input_data=given))["run_id"]

    async def command(self, run_id, kind, command_id=None, **payload):
        return await self.send_json(
            "/commands", command_id=command_id or uuid.uuid4().hex, run_id=run_id, type=kind, payload=payload
        )

    async def submit(self, session_id, text):
        body = {"command_id": uuid.uuid4().hex, "type": "submit", "payload": {"text": text}}
        return await self.post(f"/sessions/{session_id}/commands", json=body)

    async def until(self, run_id, **facts):
        deadline = time.monotonic() + PATIENCE_S
        while not facts.items() <= (run := await self.read(f"/runs/{run_id}")).items():
            assert time.monotonic() < deadline, run
            await asyncio.sleep(0.02)
        return run

    async def ledger(self, run_id):
        return (await self.read(f"/runs/{run_id}/ledger", limit=2000))["items"]

    async def events(self, path, **query):
        """Each a name and its data."""
        async with self.stream("GET", path, params=query) as response:
            assert response.status_code == 200
            name = None
            async for line in response.aiter_lines():
                if line.startswith("event: "):
                    name = line[7:]
                elif line.startswith("data: "):
                    yield name, json.loads(line[6:])

    async def upload(self, session_id, name, data, kind="application/octet-stream"):
        return _data(
            await self.post("/attachments/upload", data={"session_id": session_id}, files={"file": (name, data, kind)})
        )


def _data(response):
    assert response.status_code == 200, response.text
    return response.json()


@asynccontextmanager
async def serving(project, **flags):
    """In this process, beside the project's open session, as /web does it."""
    if not project.session or flags:
        await project.open(**flags)
    project.host.web.running = gateway = await Gateway.start(
        project.host, project.handle.workspace_handle, Listening(port=0)
    )
    link = gateway.link(project.handle.workspace_handle)
    async with Client(link.url, link.token) as client:
        client.link, client.hub = link, gateway.hub
        yield client


@asynccontextmanager
async def served(project, *arguments, **options):
    """By the real command."""
    process = project.spawn(
        "serve", "--port", "0", *project.model_arguments(), *arguments, env={"WAKELINE_GATEWAY_TOKEN": TOKEN}
    )
    line = await asyncio.to_thread(process.stdout.readline)
    assert line, process.stderr.read()
    async with Client(line.split()[-1], **options) as client:
        client.process = process
        yield client
