"""One request to a gateway."""

from typing import Any

import httpx

from wakeline.config.gateway import Gateway
from wakeline.config.network import http_client
from wakeline.config.pinned_certificates import certificate_advice, pinned_trust
from wakeline.core.errors import WakelineError
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import as_object, as_text, parsed_if_json


class GatewayError(WakelineError):
    def __init__(self, message: str, *, passing: bool, wait_s: float = 0) -> None:
        super().__init__(message)
        self.passing, self.wait_s = passing, wait_s


async def ask_gateway(gateway: Gateway, method: str, route: str, **options: Any) -> Json:
    try:
        async with http_client(tls=pinned_trust(gateway.url), timeout=60, headers=gateway.headers) as client:
            response = await client.request(method, gateway.address(route), **options)
    except httpx.ProxyError as error:
        raise GatewayError(str(error), passing=True) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        if advice := certificate_advice(error):
            raise GatewayError(f"The gateway at {gateway.url} was not used. {advice}", passing=False) from None
        words = f"The gateway at {gateway.url} cannot be reached ({type(error).__name__}). Is it running?"
        raise GatewayError(words, passing=isinstance(error, httpx.TransportError)) from None
    data, status = parsed_if_json(response.text), response.status_code
    if response.is_success and isinstance(data, dict):
        return data
    detail = one_line(as_text(as_object(data).get("detail")) or response.text, 300)
    words = f"The gateway answered {status}: {detail}"
    if status == 401:
        words += f" {gateway.how_to_get_in}"
    after = response.headers.get("retry-after", "")
    raise GatewayError(words, passing=status in (429, 502, 503, 504), wait_s=float(after) if after.isdecimal() else 0)
