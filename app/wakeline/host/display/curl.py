"""A recorded request as a command for a shell, with a variable in place of the key."""

import shlex
from urllib.parse import urlsplit

from wakeline.config.config import Config
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.values import Settings
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.envelope import KEY_HEADERS, PUBLIC_HEADERS

_UNKNOWN_KEY = "KEY_FOR_THIS_SERVER"


def as_curl(request: e.ModelRequested, body: str, settings: Settings, config: Config) -> str:
    """`settings` and `config` are today's, which say what variable belongs to the request's address."""
    if not request.url.startswith(("http://", "https://")):
        raise UsageError("This model ran inside wakeline, so there is no address for curl.")
    envelope = request.envelope or e.Envelope(key_header="authorization")  # Format 1 recorded none.
    url = f"{request.url}?{envelope.query}" if envelope.query else request.url
    headers = {"content-type": "application/json"}
    headers |= {name: envelope.headers[name] for name in PUBLIC_HEADERS if name in envelope.headers}
    lines = [f"curl --no-buffer --globoff {shlex.quote(url)}"]
    lines += [f"-H {shlex.quote(f'{name}: {value}')}" for name, value in headers.items()]
    if envelope.key_header in KEY_HEADERS:
        scheme = "Bearer " if envelope.key_header == "authorization" else ""
        lines.append(f'-H "{envelope.key_header}: {scheme}${_key_variable(request, settings, config)}"')
    one_line = body.replace("\n", " ")  # So no line of it can end the here-document. JSON has none inside a string.
    lines.append(f"--data-binary @- <<'END_OF_BODY'\n{one_line}\nEND_OF_BODY\n")
    return " \\\n  ".join(lines)


def _key_variable(request: e.ModelRequested, settings: Settings, config: Config) -> str:
    """Name the variable that holds the key of the request's address, and never one that belongs to another."""
    provider, _, model = request.model.partition("/")
    address = settings.base_url if provider == settings.provider else None
    try:
        endpoint = endpoint_for(Settings(provider, model, address), config)
    except UsageError:  # That provider is no longer configured.
        return _UNKNOWN_KEY
    own_address = (endpoint.address or endpoint.provider.usual_address or "").removesuffix("/v1")
    is_own = request.url.startswith(f"{own_address}/") and ".." not in urlsplit(request.url).path
    variable = endpoint.credentials.key_source
    return variable if is_own and variable.isidentifier() else _UNKNOWN_KEY
