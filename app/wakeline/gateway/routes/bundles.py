"""Workflow bundles."""

import asyncio
import tempfile
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.requests import Request

from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.gateway.http import RefusalError, body_of, field, route, switch
from wakeline.gateway.hub import Hub
from wakeline.gateway.run_start import our_bundle
from wakeline.workflows.catalogue.installed import OUR_BUNDLE, AlreadyInstalledError, Installed


def _installed(hub: Hub) -> Installed:
    """Give the bundles that can be started here."""
    return Installed(hub.project.root, with_repository=hub.host.has_trust_flag_for(hub.project.root))


def _named(hub: Hub, request: Request) -> tuple[Installed, str]:
    installed, version = _installed(hub), request.query_params.get("bundle_version")
    reference = request.path_params["bundle"] + f"@{version}" * bool(version)
    if not installed.named(reference):
        if reference.partition("@")[0] == OUR_BUNDLE:
            raise UsageError(f"The bundle {OUR_BUNDLE} is built in, and cannot be changed.")
        raise RefusalError(404, f"No bundle {one_line(reference)!r} has been installed.")
    return installed, reference


async def listing(hub: Hub, request: Request) -> Json:
    wanted = {name: switch(request.query_params, name) for name in ("all_versions", "include_deprecated")}
    found = await asyncio.to_thread(lambda: [our_bundle(), *_installed(hub).listing(**wanted)["items"]])
    return {"default_bundle_id": OUR_BUNDLE, "items": found}


async def info(hub: Hub, request: Request) -> Json:
    if request.path_params["bundle"].partition("@")[0] == OUR_BUNDLE:
        ours = our_bundle()
        return ours | {"flows": [each["flow_id"] for each in ours["entrypoints"]], "metadata": {}}
    installed, reference = _named(hub, request)
    return await asyncio.to_thread(installed.info, reference)


async def remove(hub: Hub, request: Request) -> Json:
    installed, reference = _named(hub, request)
    return await asyncio.to_thread(installed.remove, reference)


async def upload(hub: Hub, request: Request) -> Json:
    async with request.form(max_files=1, max_fields=20) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise UsageError("The form needs a file.")
        data, overwrite = await file.read(), switch(form, "overwrite")

    def install() -> Json:
        with tempfile.NamedTemporaryFile() as copy:
            copy.write(data)
            copy.flush()
            try:
                return Installed(hub.project.root).install(Path(copy.name), overwrite=overwrite)
            except UsageError as error:
                status = 409 if isinstance(error, AlreadyInstalledError) else 400
                raise RefusalError(
                    status, str(error).replace(copy.name, one_line(file.filename or "The file"))
                ) from None

    return await asyncio.to_thread(install)


async def reload(_: Hub, __: Request) -> Json:
    """They are read afresh for every request."""
    return {"ok": True}


async def deprecate(hub: Hub, request: Request) -> Json:
    body, (installed, reference) = await body_of(request), _named(hub, request)
    return installed.deprecate(reference, field(body, "flow_id", str, ""), field(body, "reason", str, ""))


async def undeprecate(hub: Hub, request: Request) -> Json:
    body, (installed, reference) = await body_of(request), _named(hub, request)
    return installed.undeprecate(reference, field(body, "flow_id", str, ""))


ROUTES = (
    route("GET", "/bundles", listing),
    route("POST", "/bundles/upload", upload),
    route("POST", "/bundles/reload", reload),
    route("GET", "/bundles/{bundle}", info),
    route("DELETE", "/bundles/{bundle}", remove),
    route("POST", "/bundles/{bundle}/deprecate", deprecate),
    route("POST", "/bundles/{bundle}/undeprecate", undeprecate),
)
