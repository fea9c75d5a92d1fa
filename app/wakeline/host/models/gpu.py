"""How busy the GPU is: this machine's, or a gateway's."""

import asyncio
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import httpx

from wakeline.config import environment
from wakeline.config.gateway import Gateway, given_gateway
from wakeline.config.network.clients import http_client
from wakeline.config.network.pinned_certificates import pinned_tls_context
from wakeline.host.options import HostOptions


class GpuLoad(NamedTuple):
    name: str
    percent: float


@dataclass(frozen=True, slots=True)
class Reading:
    gpus: tuple[GpuLoad, ...] = ()
    problem: str = ""

    @property
    def percent(self) -> float | None:
        return sum(gpu.percent for gpu in self.gpus) / len(self.gpus) if self.gpus else None

    def __str__(self) -> str:
        return "\n".join(f"{name}: {percent:.0f}% busy" for name, percent in self.gpus) or self.problem


@dataclass(slots=True)
class GpuMeter:
    on: bool
    gateway: Gateway | None

    @classmethod
    def of(cls, options: HostOptions) -> "GpuMeter":
        on = (environment.variable("GPU_MONITOR") or "0").lower() in ("1", "auto", "on", "true", "yes")
        return cls(on, given_gateway(options.gateway_url, options.gateway_token))

    async def read(self) -> Reading:
        if self.gateway:
            return await self._from_gateway(self.gateway)
        return await asyncio.to_thread(read_driver)

    async def _from_gateway(self, gateway: Gateway) -> Reading:
        url = gateway.url
        try:
            async with http_client(tls=pinned_tls_context(url), timeout=3) as client:
                response = await client.get(gateway.address("host/metrics/gpu"), headers=gateway.headers)
            data = response.raise_for_status().json()
            if not data["supported"]:
                return Reading(problem=f"The gateway has no GPU to show: {data.get('reason', 'no reason given')}")
            gpus = data.get("gpus") or [data]
            return Reading(
                tuple(GpuLoad(str(gpu.get("name", "GPU")), float(gpu["utilization_gpu_pct"])) for gpu in gpus)
            )
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            return Reading(problem=f"The gateway at {url} answered {status}. {gateway.how_to_authenticate}")
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError, AttributeError):
            return Reading(problem=f"The gateway at {url} gave no GPU figures. Check its address.")


@cache
def _start_driver() -> None:
    import pynvml

    pynvml.nvmlInit()


def read_driver() -> Reading:
    import pynvml

    try:
        _start_driver()
        cards = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        gpus = [
            GpuLoad(pynvml.nvmlDeviceGetName(card), pynvml.nvmlDeviceGetUtilizationRates(card).gpu) for card in cards
        ]
    except pynvml.NVMLError as error:
        return Reading(problem=f"No NVIDIA GPU can be read here: {error}.")
    if not gpus:
        return Reading(problem="There is no NVIDIA GPU here.")
    return Reading(tuple(gpus))
