"""/web: this session in a browser too."""

from dataclasses import asdict

from wakeline.config.environment import expanded
from wakeline.core.answers import Listening
from wakeline.core.errors import UsageError
from wakeline.core.text import to_json
from wakeline.host.session.session import Session
from wakeline.host.slash.command import Command, Result, options

_USAGE = "Use /web [--host ADDRESS] [--port N] [--tls-cert PATH --tls-key PATH] [--behind-proxy], or /web off."


async def web(session: Session, text: str) -> Result | str:
    host = session.host
    rest, given = options(text, _USAGE, valued=("host", "port", "tls-cert", "tls-key"), bare=("behind-proxy",))
    if not host.launch.start_web:
        raise UsageError("/web shares a session of the terminal app. Without one, use `wakeline serve`.")
    address, port, *files = (given.last(name) for name in ("host", "port", "tls-cert", "tls-key"))
    if rest not in ("", "off") or (port and not (port.isdecimal() and len(port) < 6)):
        raise UsageError(_USAGE)
    cert, key = (each and str(session.project.root / expanded(each)) for each in files)
    wanted = Listening(
        host=address or Listening().host,
        port=int(port) if port else None,
        tls_cert=cert,
        tls_key=key,
        behind_proxy="behind-proxy" in given,
    )
    if (running := host.web) and (rest or (given and wanted != running.wanted)):
        host.web = None
        await running.close()
    if rest:
        return "The web app is off."
    host.web = host.web or host.launch.start_web(host, session.project, wanted)
    link = host.web.link(session.project, session.journal.id)
    return Result(f"The web app is at {link.url}.", view="web", subject=to_json(asdict(link)))


COMMANDS = (
    Command(
        "web",
        web,
        "[--host ADDRESS …|off]",
        "Show and steer this session in a browser, or on a phone",
        choices={"--host 0.0.0.0": "Let other machines reach it", "off": ""},
    ),
)
