"""Workflow bundles."""

from starlette.datastructures import UploadFile
from starlette.requests import Request

from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.gateway.http import body_of, field, switch
from wakeline.gateway.hub import Hub
from wakeline.gateway.routing import route
from wakeline.host.bundles import Bundles


def _reference(request: Request) -> str:
    bundle_id: str = request.path_params["bundle"]
    version = request.query_params.get("bundle_version")
    return f"{bundle_id}@{version}" if version else bundle_id


async def listing(hub: Hub, request: Request) -> Json:
    return await Bundles(hub.workspace).listing(
        all_versions=switch(request.query_params, "all_versions"),
        include_deprecated=switch(request.query_params, "include_deprecated"),
    )


async def info(hub: Hub, request: Request) -> Json:
    return await Bundles(hub.workspace).info(_reference(request))


async def remove(hub: Hub, request: Request) -> Json:
    return await Bundles(hub.workspace).remove(_reference(request))


async def upload(hub: Hub, request: Request) -> Json:
    async with request.form(max_files=1, max_fields=20) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise UsageError("The form needs a file.")
        data = await file.read()
        overwrite = switch(form, "overwrite")
    return await Bundles(hub.workspace).install(data, file.filename or "The file", overwrite=overwrite)


async def reload(_: Hub, __: Request) -> Json:
    """They are read afresh for every request."""
    return {"ok": True}


async def deprecate(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    return await Bundles(hub.workspace).deprecate(
        _reference(request), field(body, "flow_id", str, ""), field(body, "reason", str, "")
    )


async def undeprecate(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    return await Bundles(hub.workspace).undeprecate(_reference(request), field(body, "flow_id", str, ""))


ROUTES = (
    route("GET", "/bundles", listing),
    route("POST", "/bundles/upload", upload),
    route("POST", "/bundles/reload", reload),
    route("GET", "/bundles/{bundle}", info),
    route("DELETE", "/bundles/{bundle}", remove),
    route("POST", "/bundles/{bundle}/deprecate", deprecate),
    route("POST", "/bundles/{bundle}/undeprecate", undeprecate),
)
