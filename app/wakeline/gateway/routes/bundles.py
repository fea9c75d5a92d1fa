"""Workflow bundles."""

from starlette.requests import Request

from wakeline.core.values import Json
from wakeline.gateway.http import MOST_FORM_FIELDS, body_of, field, flag, uploaded_file
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions.hub import Hub
from wakeline.host.handle.bundles import Bundles


def _reference(request: Request) -> str:
    bundle_id: str = request.path_params["bundle"]
    version = request.query_params.get("bundle_version")
    return f"{bundle_id}@{version}" if version else bundle_id


async def list_bundles(hub: Hub, request: Request) -> Json:
    return await Bundles(hub.workspace).listing(
        all_versions=flag(request.query_params, "all_versions"),
        include_deprecated=flag(request.query_params, "include_deprecated"),
    )


async def get_bundle(hub: Hub, request: Request) -> Json:
    return await Bundles(hub.workspace).info(_reference(request))


async def remove(hub: Hub, request: Request) -> Json:
    return await Bundles(hub.workspace).remove(_reference(request))


async def upload(hub: Hub, request: Request) -> Json:
    async with request.form(max_files=1, max_fields=MOST_FORM_FIELDS) as form:
        file = uploaded_file(form)
        data = await file.read()
        overwrite = flag(form, "overwrite")
    return await Bundles(hub.workspace).install(data, file.filename or "The file", overwrite=overwrite)


async def reload(_: Hub, __: Request) -> Json:
    """Do nothing, since bundles are read afresh for every request."""
    return {"ok": True}


async def deprecate(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    return await Bundles(hub.workspace).deprecate(
        _reference(request), field(body, "flow_id", str, default=""), field(body, "reason", str, default="")
    )


async def undeprecate(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    return await Bundles(hub.workspace).undeprecate(_reference(request), field(body, "flow_id", str, default=""))


ROUTES = (
    route("GET", "/bundles", list_bundles),
    route("POST", "/bundles/upload", upload),
    route("POST", "/bundles/reload", reload),
    route("GET", "/bundles/{bundle}", get_bundle),
    route("DELETE", "/bundles/{bundle}", remove),
    route("POST", "/bundles/{bundle}/deprecate", deprecate),
    route("POST", "/bundles/{bundle}/undeprecate", undeprecate),
)
