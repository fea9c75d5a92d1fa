"""The routes and the web app, put together."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from wakeline.config.known_secrets import secrets_of
from wakeline.core.errors import UsageError, WakelineError
from wakeline.gateway.http import RefusalError
from wakeline.gateway.hub import Hub
from wakeline.gateway.routes import bundles, discovery, files, runs, sessions
from wakeline.host.session.previews import StalePreviewError
from wakeline.ledger.writer import SessionInUseError
from wakeline.providers.protocol import ModelError

_STATUSES = {
    StalePreviewError: 409,
    UsageError: 400,
    ClientDisconnect: 400,
    SessionInUseError: 409,
    ModelError: 502,
    WakelineError: 500,
}
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


async def _not_built(_: Request) -> Response:
    raise RefusalError(501, "wakeline's gateway does not have this route.")


async def _refuse(request: Request, error: Exception) -> Response:
    status, detail = next((x for kind, x in _STATUSES.items() if isinstance(error, kind)), 0), str(error)
    if isinstance(error, RefusalError):
        status = error.status
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, OSError):
        status, detail = 500, f"The system refused: {error.strerror}."
    elif not status:
        status, detail = 500, f"wakeline has a fault ({type(error).__name__}). Its log has the details."
    return RefusalError(status, secrets_of(request.app.state.hub.project.config).mask(detail)).response


def make_app(hub: Hub) -> Starlette:
    app = Starlette(
        routes=[
            *(each for module in (runs, files, bundles, discovery, sessions) for each in module.ROUTES),
            Route("/api/{rest:path}", _not_built, methods=_METHODS),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "web", html=True)),
        ],
        exception_handlers=dict.fromkeys((*_STATUSES, RefusalError, HTTPException, OSError, Exception), _refuse),
    )
    app.state.hub = hub
    return app
