"""The bundles on a gateway."""

import asyncio
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from wakeline.config.gateway import Gateway
from wakeline.config.network import http_client
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.bundles import read_bundle
from wakeline.workflows.data import as_object, as_text, parsed_if_json


class OnGateway:
    def __init__(self, gateway: Gateway) -> None:
        self.warnings: list[str] = []
        self._gateway = gateway

    def _ask(self, method: str, route: str, **options: Any) -> Json:
        async def send() -> httpx.Response:
            async with http_client(timeout=60, headers=self._gateway.headers) as client:
                return await client.request(method, self._gateway.address(f"bundles{route}"), **options)

        try:
            response = asyncio.run(send())
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            why = type(error).__name__
            raise WakelineError(
                f"The gateway at {self._gateway.url} cannot be reached ({why}). Is it running?"
            ) from None
        data = parsed_if_json(response.text)
        if not response.is_success or not isinstance(data, dict):
            detail = one_line(as_text(as_object(data).get("detail")) or response.text, 300)
            advice = " Check --gateway-token." * (response.status_code == 401)
            raise WakelineError(f"The gateway answered {response.status_code}: {detail}{advice}")
        return data

    def _about(self, method: str, reference: str, route: str = "", **options: Any) -> Json:
        bundle_id, _, version = reference.partition("@")
        if not bundle_id.strip("."):
            raise UsageError("Give a bundle's id.")
        params = {"bundle_version": version} if version and not route else {}
        return self._ask(method, f"/{quote(bundle_id, safe='')}{route}", params=params, **options)

    def install(self, path: Path, *, overwrite: bool) -> Json:
        read_bundle(path)  # Which nodes it may have is for the gateway to say.
        form = {"overwrite": str(overwrite).lower(), "reload": "true"}
        return self._ask("POST", "/upload", files={"file": (path.name, path.read_bytes())}, data=form)

    def listing(self, *, all_versions: bool, include_deprecated: bool) -> Json:
        return self._ask("GET", "", params={"all_versions": all_versions, "include_deprecated": include_deprecated})

    def info(self, reference: str) -> Json:
        return self._about("GET", reference)

    def remove(self, reference: str) -> Json:
        return self._about("DELETE", reference)

    def deprecate(self, reference: str, flow_id: str | None, reason: str | None) -> Json:
        return self._about("POST", reference, "/deprecate", json={"flow_id": flow_id, "reason": reason})

    def undeprecate(self, reference: str, flow_id: str | None) -> Json:
        return self._about("POST", reference, "/undeprecate", json={"flow_id": flow_id})
