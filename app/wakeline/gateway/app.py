"""The routes and the web app, put together."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from wakeline.gateway.http import RefusalError
from wakeline.gateway.routes import (
    attachments,
    bundles,
    discovery,
    files,
    inspector,
    rewinds,
    run_ledgers,
    run_start,
    runs,
    sessions,
    speech,
    web_commands,
)
from wakeline.gateway.sessions.hub import Hub
from wakeline.host.failures import EXPECTED_ERRORS, Failure, classify

_STATUSES = {
    Failure.BAD_REQUEST: 400,
    Failure.FORBIDDEN: 403,
    Failure.NOT_FOUND: 404,
    Failure.CONFLICT: 409,
    Failure.INTERNAL: 500,
    Failure.PROVIDER: 502,
}
_ROUTE_MODULES = (
    run_start,
    runs,
    run_ledgers,
    attachments,
    speech,
    files,
    bundles,
    discovery,
    sessions,
    inspector,
    rewinds,
    web_commands,
)
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


async def _not_built(_: Request) -> Response:
    raise RefusalError(501, "wakeline's gateway does not have this route.")


def _status_and_detail(error: Exception) -> tuple[int, str]:
    if isinstance(error, RefusalError):
        return error.status, str(error)
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, ClientDisconnect):
        return 400, str(error)
    if isinstance(error, OSError):
        return 500, f"The system refused: {error.strerror}."
    if failure := classify(error):
        return _STATUSES[failure], str(error)
    return 500, f"wakeline has a fault ({type(error).__name__}). Its log has the details."


async def _refuse(request: Request, error: Exception) -> Response:
    hub: Hub = request.app.state.hub
    status, detail = _status_and_detail(error)
    secrets = await hub.workspace.secrets()
    return RefusalError(status, secrets.mask(detail)).response


def make_app(hub: Hub) -> Starlette:
    app = Starlette(
        routes=[
            *(route for module in _ROUTE_MODULES for route in module.ROUTES),
            Route("/api/{rest:path}", _not_built, methods=_METHODS),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "web", html=True)),
        ],
        exception_handlers=dict.fromkeys(
            (*EXPECTED_ERRORS, ClientDisconnect, RefusalError, HTTPException, OSError, Exception), _refuse
        ),
    )
    app.state.hub = hub
    return app
