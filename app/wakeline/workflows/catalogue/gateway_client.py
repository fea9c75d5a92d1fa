"""One request to a gateway."""

from http import HTTPStatus
from typing import Any

import httpx

from wakeline.config.gateway import Gateway
from wakeline.config.network.clients import http_client
from wakeline.config.network.pinned_certificates import certificate_advice, pinned_tls_context
from wakeline.core.errors import WakelineError
from wakeline.core.json_values import as_object, as_text, parsed_if_json
from wakeline.core.text import one_line
from wakeline.core.values import Json

_TIMEOUT_S = 60
_LONGEST_DETAIL_CHARACTERS = 300
_TEMPORARY_STATUSES = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class GatewayError(WakelineError):
    def __init__(self, message: str, *, retryable: bool, wait_s: float = 0) -> None:
        super().__init__(message)
        self.retryable = retryable  # The fault may pass, so the request is worth another try.
        self.wait_s = wait_s  # before that try, if the gateway said


async def ask_gateway(gateway: Gateway, method: str, route: str, **options: Any) -> Json:
    """Return the JSON object that the gateway answers. The options are httpx's. Raises GatewayError."""
    try:
        async with http_client(
            tls=pinned_tls_context(gateway.url), timeout=_TIMEOUT_S, headers=gateway.headers
        ) as client:
            response = await client.request(method, gateway.address(route), **options)
    except httpx.ProxyError as error:
        raise GatewayError(str(error), retryable=True) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        if advice := certificate_advice(error):
            raise GatewayError(f"The gateway at {gateway.url} was not used. {advice}", retryable=False) from None
        message = f"The gateway at {gateway.url} cannot be reached ({type(error).__name__}). Is it running?"
        raise GatewayError(message, retryable=isinstance(error, httpx.TransportError)) from None

    body = parsed_if_json(response.text)
    if response.is_success and isinstance(body, dict):
        return body
    detail = one_line(as_text(as_object(body).get("detail")) or response.text, _LONGEST_DETAIL_CHARACTERS)
    message = f"The gateway answered {response.status_code}: {detail}"
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        message += f" {gateway.how_to_authenticate}"
    retry_after = response.headers.get("retry-after", "")
    wait_s = float(retry_after) if retry_after.isdecimal() else 0
    raise GatewayError(message, retryable=response.status_code in _TEMPORARY_STATUSES, wait_s=wait_s)
