"""Asking a gateway, and the bundles that it has."""

import asyncio
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wakeline.config.gateway import Gateway
from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.workflows.catalogue.bundles import read_bundle
from wakeline.workflows.catalogue.gateway_client import ask_gateway


class OnGateway:
    def __init__(self, gateway: Gateway) -> None:
        self.warnings: list[str] = []
        self._gateway = gateway

    def _ask(self, method: str, route: str, **options: Any) -> Json:
        return asyncio.run(ask_gateway(self._gateway, method, f"bundles{route}", **options))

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
