"""The ChatGPT sign-in, by litellm's authenticator, with the tokens in a file of ours."""

import asyncio
import json
import os
from typing import Any

from litellm.llms.chatgpt import authenticator, common_utils

from wakeline.config.disk.private_files import locked, write_private
from wakeline.core.text import one_line
from wakeline.providers.endpoint import Endpoint, SignInPlace
from wakeline.providers.protocol import DeviceCode, ModelError, OnNews, SignedIn

# These are the names of litellm's constants that hold the addresses of the sign-in.
_ADDRESSES = (
    "CHATGPT_AUTH_BASE",
    "CHATGPT_DEVICE_CODE_URL",
    "CHATGPT_DEVICE_TOKEN_URL",
    "CHATGPT_DEVICE_VERIFY_URL",
    "CHATGPT_OAUTH_TOKEN_URL",
)


def point_litellm_at(place: SignInPlace) -> None:
    """Tell litellm where the sign-in is, since it makes authenticators of its own, even to look up a model."""
    os.environ |= {"CHATGPT_TOKEN_DIR": str(place.file.parent), "CHATGPT_AUTH_FILE": place.file.name}
    real = common_utils.CHATGPT_AUTH_BASE
    for name in _ADDRESSES:
        setattr(authenticator, name, getattr(common_utils, name).replace(real, place.address or real))


class _Authenticator(authenticator.Authenticator):  # type: ignore[misc]
    def __init__(self, place: SignInPlace) -> None:
        super().__init__(str(place.file))
        self._place = place

    def _write_auth_file(self, data: Any) -> None:
        """Write the tokens privately. litellm would rewrite the file in place, where anyone can read it."""
        write_private(self._place.file, json.dumps(data).encode())


async def sign_in(endpoint: Endpoint, on_news: OnNews) -> SignedIn:
    """Sign in step by step. litellm's own way prints the code, and works only on a main thread that it can hold."""
    assert endpoint.sign_in
    steps = _Authenticator(endpoint.sign_in)
    try:
        device = await asyncio.to_thread(steps._request_device_code)
        on_news(DeviceCode(authenticator.CHATGPT_DEVICE_VERIFY_URL, device["user_code"]))
        try:
            code = await asyncio.to_thread(steps._poll_for_authorization_code, device)
        finally:
            device.clear()  # If the user has given up, this ends the polling at its next round.
        tokens = await asyncio.to_thread(steps._exchange_code_for_tokens, code)
        steps._write_auth_file(steps._build_auth_record(tokens))
    except (common_utils.ChatGPTAuthError, OSError) as error:
        first_line = str(error).partition("\n")[0]
        raise ModelError("final", f"Signing in failed ({one_line(first_line, 200)}).") from None
    return SignedIn()


async def access_token(endpoint: Endpoint) -> str:
    """Return the access token, renewing it first if it has expired."""

    def read_or_renew(place: SignInPlace) -> str:
        with locked(place.file.with_suffix(".lock")):  # A refresh token works once, whichever process uses it.
            return str(_Authenticator(place).get_access_token())

    assert endpoint.sign_in
    try:
        return await asyncio.to_thread(read_or_renew, endpoint.sign_in)
    except common_utils.ChatGPTAuthError:
        raise ModelError(
            "final", f"The sign-in could not be renewed. Check your network, or: {endpoint.how_to_authenticate}"
        ) from None
