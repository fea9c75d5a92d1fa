"""/web: this session in a browser too."""

from pathlib import Path

from wakeline.config.environment import expand_user
from wakeline.core.errors import UsageError
from wakeline.core.web_address import Listening
from wakeline.host.handle.workspace import WorkspaceHandle
from wakeline.host.screens import ShowWebLink
from wakeline.host.slash.arguments import (
    Options,
    parse_options,
)
from wakeline.host.slash.callers import LOCAL_ONLY
from wakeline.host.slash.command import Command, Context, Result

_USAGE = "Use /web [--host ADDRESS] [--port N] [--tls-cert PATH --tls-key PATH] [--behind-proxy], or /web off."
_MOST_PORT_DIGITS = 5


def _where_to_listen(options: Options, root: Path) -> Listening:
    def path_of(option: str) -> str:
        path = options.last(option)
        return str(root / expand_user(path)) if path else ""

    port = options.last("port")
    if port and not (port.isdecimal() and len(port) <= _MOST_PORT_DIGITS):
        raise UsageError(_USAGE)
    return Listening(
        host=options.last("host") or Listening().host,
        port=int(port) if port else None,
        tls_cert=path_of("tls-cert"),
        tls_key=path_of("tls-key"),
        behind_proxy="behind-proxy" in options,
    )


async def web(context: Context, text: str) -> Result | str:
    session = context.session
    sharing = context.web
    rest, options = parse_options(text, _USAGE, valued=("host", "port", "tls-cert", "tls-key"), bare=("behind-proxy",))
    if not sharing.start:
        raise UsageError("/web shares a session of the terminal app. Without one, use `wakeline serve`.")
    if rest not in ("", "off"):
        raise UsageError(_USAGE)
    wanted = _where_to_listen(options, session.checkout.root)
    if rest == "off":
        await sharing.stop()
        return "The web app is off."
    if sharing.running and options and wanted != sharing.running.wanted:
        await sharing.stop()
    workspace = WorkspaceHandle(session.checkout, session.options, session.shared)
    if not sharing.running:
        sharing.running = await sharing.start(workspace, wanted, context.front_end.confirm)
    link = sharing.running.link(workspace, session.id)
    return Result(f"The web app is at {link.url}.", screen=ShowWebLink(link))


COMMANDS = (
    Command(
        "web",
        web,
        "[--host ADDRESS …|off]",
        "Show and steer this session in a browser, or on a phone",
        callers=LOCAL_ONLY,
        choices={"--host 0.0.0.0": "Let other machines reach it", "off": ""},
    ),
)
