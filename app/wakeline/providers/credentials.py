"""Which credentials an address gets: those that were configured with it, and no others."""

import os
import re
from dataclasses import dataclass, field

from wakeline.config.addresses import (
    is_providers_own,
    provider_of,
    same_address,
    saved_address,
    unread_address,
    variable_address,
)
from wakeline.config.config import Config, user_config_path
from wakeline.config.providers import Provider
from wakeline.core.errors import UsageError
from wakeline.core.values import Json

# These are litellm's parameters that hold a credential, or say where to get one.
_CREDENTIAL_PARAMETER = re.compile(r"api_?key|access_key|secret|password|credential|token$|aws_(profile|role)", re.I)


@dataclass(frozen=True, slots=True)
class Credentials:
    key: str | None = field(default=None, repr=False)
    key_source: str = ""  # where the key is, or should be, in words
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    params: Json = field(default_factory=dict, repr=False)  # litellm's, such as aws_secret_access_key
    providers_own: bool = False  # whether a sign-in or a cloud's ambient credentials may be used here
    how_to_pair: str = ""  # what to do, if no credential at all was configured with this address

    @property
    def has_params(self) -> bool:
        return any(map(_CREDENTIAL_PARAMETER.search, self.params))


def is_private_parameter(name: str) -> bool:
    return "headers" in name or bool(_CREDENTIAL_PARAMETER.search(name))


def credentials_for(name: str, address: str | None, config: Config, params: Json) -> Credentials:
    """`name` is the provider's or the endpoint's, and `params` are those that config gives its model."""
    provider = provider_of(name, config)
    providers_own = _is_own(provider, address, config)
    holder = _entry_for(name, address, config, providers_own=providers_own)
    if not holder and not providers_own:
        return Credentials(how_to_pair=_how_to_pair(provider, address))

    entry = config.fields.providers.get(holder or "")
    saved_key, headers = (entry.api_key.strip(), entry.headers) if entry else ("", {})
    beats_saved_key = holder == provider.name and is_providers_own(address, provider)
    if entry and entry.api_key_env:
        variables: tuple[str, ...] = (entry.api_key_env,)
    elif providers_own and (beats_saved_key or not saved_key):
        variables = provider.key_variables
    else:
        variables = ()
    variable = next((each for each in variables if os.environ.get(each, "").strip()), None)
    key = os.environ[variable].strip() if variable else saved_key
    key_source = variable or _where_to_set(holder or name, variables, is_saved=bool(key))
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"The key in {key_source} has characters that no key has. Paste it again.")

    private: Json = {}
    if providers_own and not key:
        private |= {param: os.environ[each] for each, param in provider.secret_variables if os.environ.get(each)}
    if holder == name:
        private |= {param: value for param, value in params.items() if is_private_parameter(param)}
    return Credentials(
        key=key or None,
        key_source=key_source,
        headers={header: os.path.expandvars(value) for header, value in headers.items()},
        params=private,
        providers_own=providers_own,
        how_to_pair="" if providers_own or provider.key_variables else _how_to_pair(provider, address),
    )


def _is_own(provider: Provider, address: str | None, config: Config) -> bool:
    # A cloud's credentials cannot be named in an entry, so the address saved under the cloud's own name gets them.
    is_saved = provider.has_own_credentials and same_address(address, saved_address(provider.name, config))
    return (is_saved and not variable_address(provider)) or is_providers_own(address, provider)


def _entry_for(name: str, address: str | None, config: Config, *, providers_own: bool) -> str | None:
    """Give the name of the entry in config whose key and headers belong to this address."""
    if name in config.fields.providers and not unread_address(name, config):
        saved = saved_address(name, config)
        belongs_here = same_address(saved, address) if saved else providers_own
        if belongs_here:
            return name
    if providers_own or not address:
        return None
    for other in config.fields.providers:
        try:
            if same_address(saved_address(other, config), address):
                return other
        except UsageError:  # That entry's own users are told.
            continue
    return None


def _where_to_set(name: str, variables: tuple[str, ...], *, is_saved: bool) -> str:
    saved = f"providers.{name}.apiKey in {user_config_path()}"
    if is_saved:
        return saved
    if variables:
        return f"{variables[0]}, or {saved}"
    return f"{saved}, or put the name of a variable that holds it in providers.{name}.apiKeyEnv"


def _how_to_pair(provider: Provider, address: str | None) -> str:
    sentences = ["Credentials go only to the address that they were configured with."]
    variable = next(iter(provider.address_variables), "")
    if (moved := variable_address(provider)) and same_address(address, provider.usual_address):
        sentences.append(f"This session uses {address}. Give --base-url {moved} to move it, or unset {variable}.")
    elif provider.key_variables:
        entry = f'"providers": {{"NAME": {{"baseURL": "{address}", "apiKeyEnv": "VARIABLE"}}}}'
        sentences.append(f"To send {provider.key_variables[0]} to this one, set {variable}={address}.")
        sentences.append(f"For another key, add {entry} to {user_config_path()}.")
    else:
        sentences.append(f"To use yours at this one, set {variable}={address}.")
    return " ".join(sentences)
