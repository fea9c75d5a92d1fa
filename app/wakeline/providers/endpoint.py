"""Everything needed to reach one model."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from wakeline.config import environment
from wakeline.config.config import Config, merged, user_config_path
from wakeline.config.providers import PROVIDERS, Provider, canonical, provider_named
from wakeline.config.settings import parse_address
from wakeline.core.errors import UsageError
from wakeline.core.values import Json, Settings


@dataclass(frozen=True, slots=True)
class SignInPlace:
    file: Path  # holds the tokens
    address: str | None  # of the service that gives them, if it is not the real one


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str  # the provider's, or the one that config gives it
    provider: Provider
    model: str
    address: str | None = None
    key: str | None = field(default=None, repr=False)
    key_source: str = ""  # where the key is, or should be, in words
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    declared: Json = field(default_factory=dict)  # config's window, price, params, nativeTools and vision
    sign_in: SignInPlace | None = None

    @property
    def title(self) -> str:
        return self.provider.title if self.name == self.provider.name and not self.compatible else "The server"

    @property
    def compatible(self) -> bool:
        """Whether this is someone else's server that speaks OpenAI's format."""
        host = urlsplit(self.address).hostname if self.address else "api.openai.com"
        return self.provider.name == "openai" and not (host or "").endswith("api.openai.com")

    @property
    def how_to_get_in(self) -> str:
        return "Sign in with `wakeline login chatgpt`." if self.sign_in else f"Set {self.key_source}."

    @property
    def lacks_key(self) -> bool:
        if self.sign_in:
            return not self.sign_in.file.is_file()
        hosted = self.provider.name in PROVIDERS and not self.provider.free and not self.address
        return hosted and not self.key


def endpoint_for(settings: Settings, config: Config) -> Endpoint:
    name = settings.provider
    entry = config.providers.get(name, {})
    custom = name not in PROVIDERS and "baseURL" in entry and name not in ("azure", "bedrock", "vertex_ai")
    provider = provider_named(canonical(entry.get("type") or ("openai" if custom else name)))
    own_name = provider.name == name  # a named endpoint must not be sent the key, or take the address, of its type
    variables = (entry["apiKeyEnv"],) if "apiKeyEnv" in entry else provider.key_variables if own_name else ()
    variable = next((variable for variable in variables if os.environ.get(variable, "").strip()), None)
    key = (os.environ[variable] if variable else entry.get("apiKey", "")).strip()
    saved = f"providers.{name}.apiKey in {user_config_path()}"
    key_source = variable or (saved if key or not variables else f"{variables[0]}, or {saved}")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"The key in {key_source} has characters that no key has. Paste it again.")
    model = settings.model or entry.get("model") or provider.default_model
    declared = merged(entry, entry.get("models", {}).get(model, {}))
    return Endpoint(
        name,
        provider,
        model,
        _address(settings, provider, entry, own_name),
        key or None,
        key_source,
        {header: os.path.expandvars(value) for header, value in entry.get("headers", {}).items()},
        {
            field: declared[field]
            for field in ("window", "price", "params", "nativeTools", "vision")
            if field in declared
        },
        SignInPlace(environment.chatgpt_store(), environment.variable("CHATGPT_AUTH_URL"))
        if provider.signs_in
        else None,
    )


def _address(settings: Settings, provider: Provider, entry: Json, own_name: bool) -> str | None:
    sources = {
        "--base-url": settings.base_url,
        **{variable: os.environ.get(variable, "").strip() for variable in provider.address_variables if own_name},
        f"providers.{settings.provider}.baseURL": entry.get("baseURL"),
        "the default": provider.default_address,
    }
    source, text = next(((source, text) for source, text in sources.items() if text), ("", None))
    if not text:
        return None
    address = parse_address(text, source)
    parts = urlsplit(address)
    if provider.name == "ollama":
        if "://" not in text and parts.port is None:  # as Ollama itself reads OLLAMA_HOST
            address = parts._replace(netloc=f"{parts.netloc}:11434").geturl()
        return address.replace("//0.0.0.0", "//127.0.0.1").removesuffix("/v1").removesuffix("/api")
    if provider.name == "anthropic":
        return address.removesuffix("/v1")
    return f"{address}/v1" if provider.name in ("openai", "lmstudio") and not parts.path else address
