"""The bundles that a gateway has. The methods are those of `Installed`, so that a command can use either."""

import asyncio
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wakeline.config.gateway import Gateway
from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.workflows.catalogue.bundles import read_bundle
from wakeline.workflows.catalogue.gateway_client import ask_gateway


class GatewayBundles:
    def __init__(self, gateway: Gateway) -> None:
        self.warnings: list[str] = []
        self._gateway = gateway

    def install(self, path: Path, *, overwrite: bool) -> Json:
        read_bundle(path)  # Only the manifest is checked here. Which nodes it may have is for the gateway to say.
        form = {"overwrite": str(overwrite).lower(), "reload": "true"}
        return self._ask("POST", "bundles/upload", files={"file": (path.name, path.read_bytes())}, data=form)

    def listing(self, *, all_versions: bool, include_deprecated: bool) -> Json:
        params = {"all_versions": all_versions, "include_deprecated": include_deprecated}
        return self._ask("GET", "bundles", params=params)

    def info(self, reference: str) -> Json:
        return self._ask("GET", _route_of(reference), params=_version_params(reference))

    def remove(self, reference: str) -> Json:
        return self._ask("DELETE", _route_of(reference), params=_version_params(reference))

    def deprecate(self, reference: str, flow_id: str | None, reason: str | None) -> Json:
        return self._ask("POST", f"{_route_of(reference)}/deprecate", json={"flow_id": flow_id, "reason": reason})

    def undeprecate(self, reference: str, flow_id: str | None) -> Json:
        return self._ask("POST", f"{_route_of(reference)}/undeprecate", json={"flow_id": flow_id})

    def _ask(self, method: str, route: str, **options: Any) -> Json:
        return asyncio.run(ask_gateway(self._gateway, method, route, **options))


def _route_of(reference: str) -> str:
    bundle_id = reference.partition("@")[0]
    if not bundle_id.strip("."):
        raise UsageError("Give a bundle's id.")
    return f"bundles/{quote(bundle_id, safe='')}"


def _version_params(reference: str) -> Json:
    version = reference.partition("@")[2]
    return {"bundle_version": version} if version else {}
