"""/web: this session in a browser too."""

from wakeline.config.environment import expand_user
from wakeline.core.answers import Listening
from wakeline.core.errors import UsageError
from wakeline.host.handle.workspace import WorkspaceHandle
from wakeline.host.screens import ShowWebLink
from wakeline.host.slash.callers import LOCAL_ONLY
from wakeline.host.slash.command import Command, Context, Result, options

_USAGE = "Use /web [--host ADDRESS] [--port N] [--tls-cert PATH --tls-key PATH] [--behind-proxy], or /web off."


async def web(context: Context, text: str) -> Result | str:
    session = context.session
    sharing = context.web
    rest, given = options(text, _USAGE, valued=("host", "port", "tls-cert", "tls-key"), bare=("behind-proxy",))
    if not sharing.start:
        raise UsageError("/web shares a session of the terminal app. Without one, use `wakeline serve`.")
    address, port, *files = (given.last(name) for name in ("host", "port", "tls-cert", "tls-key"))
    if rest not in ("", "off") or (port and not (port.isdecimal() and len(port) < 6)):
        raise UsageError(_USAGE)
    cert, key = (each and str(session.checkout.root / expand_user(each)) for each in files)
    wanted = Listening(
        host=address or Listening().host,
        port=int(port) if port else None,
        tls_cert=cert,
        tls_key=key,
        behind_proxy="behind-proxy" in given,
    )
    if rest == "off":
        await sharing.stop()
        return "The web app is off."
    if sharing.running and given and wanted != sharing.running.wanted:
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
