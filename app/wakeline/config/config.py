"""config.json: the user's, with a trusted workspace's laid over it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.config import environment
from wakeline.config.files import read_json, read_object
from wakeline.config.gateway import TOKEN_VARIABLES, known_tokens
from wakeline.config.hooks import Hook, read_hooks
from wakeline.config.providers import PROVIDERS, canonical
from wakeline.config.schema import SCHEMA, checked
from wakeline.config.servers import ServerSpec, read_server
from wakeline.config.workspace import is_placeholder
from wakeline.core.errors import UsageError
from wakeline.core.secrets import Secrets
from wakeline.core.values import Json

_SECRET_HEADERS = ("auth", "key", "token", "secret", "cookie")


@dataclass(frozen=True, slots=True)
class Budgets:
    """Each is off at 0."""

    soft_input_tokens: int = 1_500_000
    hard_input_tokens: int = 3_000_000
    max_auto_continues: int = 2
    compact_at_input_tokens: int = 110_000
    native_task_tokens: int = 0
    cost_usd: float = 0.0


BUDGET_FIELDS = {
    "turnSoftInputTokens": "soft_input_tokens",
    "turnHardInputTokens": "hard_input_tokens",
    "maxAutoContinues": "max_auto_continues",
    "compactAtInputTokens": "compact_at_input_tokens",
    "nativeTaskBudgetTokens": "native_task_tokens",
    "turnCostUsd": "cost_usd",
}


@dataclass(frozen=True, slots=True)
class Config:
    values: Json = field(default_factory=dict)  # checked against the schema
    warnings: tuple[str, ...] = ()
    servers: Mapping[str, ServerSpec] = field(default_factory=dict)
    hooks: tuple[Hook, ...] = ()
    broken_hooks: str = ""  # which stops every turn, as a broken rule does

    @property
    def providers(self) -> dict[str, Json]:
        return {canonical(name): entry for name, entry in self.values.get("providers", {}).items()}

    @property
    def budgets(self) -> Budgets:
        return Budgets(**{BUDGET_FIELDS[name]: value for name, value in self.values.get("budgets", {}).items()})

    @property
    def searxng_url(self) -> str | None:
        return environment.variable("SEARXNG_URL") or self.values.get("searxngURL")

    def key_variables(self, provider_in_use: str = "") -> set[str]:
        """The variables that hold providers' keys."""
        names = {name for provider in PROVIDERS.values() for name in provider.key_variables}
        names |= {f"{name.upper()}_API_KEY" for name in (*self.providers, provider_in_use) if name}
        names |= {entry["apiKeyEnv"] for entry in self.providers.values() if "apiKeyEnv" in entry}
        return names | {"AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_AUTH_TOKEN"}

    def hidden_variables(self, provider_in_use: str = "") -> frozenset[str]:
        """From commands."""
        return frozenset(
            self.key_variables(provider_in_use).union(TOKEN_VARIABLES) - set(self.values.get("passEnv", []))
        )

    def secrets(self) -> Secrets:
        known = [os.environ.get(name, "").strip() for name in self.key_variables()]
        for entry in self.providers.values():
            known.append(entry.get("apiKey", "").strip())
            for header, value in entry.get("headers", {}).items():
                if any(word in header.lower() for word in _SECRET_HEADERS):
                    known.append(os.path.expandvars(value).rpartition(" ")[2])
        for server in self.servers.values():
            known += (value for name, value in server.env.items() if environment.is_secret_variable(name))
            secret = (
                value for name, value in server.headers.items() if any(x in name.lower() for x in _SECRET_HEADERS)
            )
            known += (value.rpartition(" ")[2] for value in secret)
        with suppress(UsageError, AttributeError):
            stored = read_json(environment.chatgpt_store())
            known += (str(value) for name, value in stored.items() if name.endswith("token"))
        return Secrets([*known, *environment.secret_values(), *known_tokens()])


def user_config_path() -> Path:
    return environment.home() / "config.json"


def load_config(trusted_workspace: Path | None = None) -> Config:
    paths = [user_config_path()]
    if trusted_workspace:
        paths.append(trusted_workspace / ".wakeline" / "config.json")
    values: Json = {}
    warnings: list[str] = []
    hooks: list[Hook] = []
    # A server is taken whole from one file, or one's address would be sent another's key.
    entries: Json = {}
    broken_hooks = ""
    for path in dict.fromkeys(paths):
        values = merged(values, own := _read(path, warnings))
        entries |= own.get("mcpServers", {})
        try:
            hooks += read_hooks(own.get("hooks", {}), path)
        except UsageError as error:
            broken_hooks = str(error)
    if trusted_workspace:
        entries |= _project_servers(trusted_workspace / ".mcp.json", warnings)
    servers = {name: read_server(name, entry) for name, entry in entries.items()}
    return Config(values, tuple(warnings), servers, tuple(hooks), broken_hooks)


def _project_servers(path: Path, warnings: list[str]) -> Json:
    try:
        data = read_json(path) if os.path.lexists(path) and not is_placeholder(path) else {}
        servers = data.get("mcpServers", data.get("servers", None if data else {})) if isinstance(data, dict) else None
        if not isinstance(servers, dict):
            raise UsageError(f'{path} must hold an object with "mcpServers".')
    except UsageError as error:
        warnings.append(f"{error} Its servers are not used until you mend it.")
        return {}
    return servers


def _read(path: Path, warnings: list[str]) -> Json:
    try:
        data = read_object(path)
    except UsageError as error:
        warnings.append(f"{error} Its settings are not used until you mend it.")
        return {}
    return checked(data, SCHEMA, lambda problem: warnings.append(f"{path}: {problem}"))


def merged(under: Json, over: Json) -> Json:
    return under | {
        name: merged(under[name], value) if isinstance(value, dict) and isinstance(under.get(name), dict) else value
        for name, value in over.items()
    }
