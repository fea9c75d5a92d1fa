"""Reading and answering the runs of a gateway, with retries while it restarts."""

import asyncio
import time
import uuid
from typing import Any
from urllib.parse import quote

from wakeline.config.gateway import Gateway
from wakeline.core.json_values import as_list, as_object, dumps
from wakeline.core.values import Json
from wakeline.workflows.catalogue.gateway_client import GatewayError, ask_gateway
from wakeline.workflows.execution.results import answer_in

_RETRY_FOR_S = 60


class RemoteRuns:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._was_reached = False

    async def summary(self, run_id: str) -> Json:
        return await self._ask("GET", _route_of(run_id))

    async def records(self, run_id: str, *, after: int) -> list[Json]:
        page = await self._ask("GET", f"{_route_of(run_id)}/ledger?after={after}")
        return [as_object(record) for record in as_list(page.get("items"))]

    async def answer(self, run_id: str, wait_key: str, answer: Json) -> None:
        command = {
            "command_id": uuid.uuid4().hex,
            "run_id": run_id,
            "type": "resume",
            "payload": {"wait_key": wait_key, "payload": answer},
        }
        await self._ask("POST", "commands", json=command)

    async def _ask(self, method: str, route: str, **options: Any) -> Json:
        began = time.monotonic()
        while True:
            try:
                answer = await ask_gateway(self._gateway, method, route, **options)
            except GatewayError as error:
                may_come_back = error.retryable and self._was_reached
                if not may_come_back or time.monotonic() - began > _RETRY_FOR_S:
                    raise
                await asyncio.sleep(min(max(error.wait_s, 1), _RETRY_FOR_S))
            else:
                self._was_reached = True
                return answer


def output_text(output: Json) -> str:
    """Return the answer in a run's output, or else all of it."""
    return answer_in(output.get("result"), output) or dumps(output, indent=2)


def _route_of(run_id: str) -> str:
    return f"runs/{quote(run_id, safe='')}"
