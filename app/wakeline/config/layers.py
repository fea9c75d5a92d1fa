"""Laying a trusted workspace's config.json and .mcp.json over the user's config.json."""

import os
from dataclasses import replace
from pathlib import Path

from wakeline.config.config import Config, Problem, merged, user_config_path
from wakeline.config.config_file import read_config_file
from wakeline.config.fields import ConfigFields
from wakeline.config.files import read_object
from wakeline.config.providers import canonical
from wakeline.config.server_entries import read_server
from wakeline.config.workspace import is_placeholder
from wakeline.core.errors import UsageError
from wakeline.core.values import Json

_ENDPOINT = ("type", "baseURL", "apiKey", "apiKeyEnv", "headers")


def load(trusted_workspace: Path | None) -> Config:
    paths = [user_config_path()]
    if trusted_workspace:
        paths.append(trusted_workspace / ".wakeline" / "config.json")
    files = [read_config_file(path) for path in {os.path.realpath(path): path for path in paths}.values()]
    values: Json = {}
    for file in files:
        values = _laid_over(values, file.values)
    problems = [problem for file in files for problem in file.problems]
    if trusted_workspace:
        try:
            values["mcpServers"] |= _project_servers(trusted_workspace / ".mcp.json")
        except UsageError as error:
            # It may have been meant to replace or switch off one of the other servers.
            place = "mcpDisabled" if values["mcpServers"] else "mcpServers"
            problems.append(Problem((place,), f"{error} Its servers are not used."))
    config = Config(
        fields=ConfigFields.model_validate(values),
        problems=tuple(problems),
        broken_hooks=next((file.broken_hooks for file in files if file.broken_hooks), ""),
    )
    servers = {name: read_server(name, entry) for name, entry in config.fields.mcp_servers.items()}
    if config.problems_with("mcpDisabled"):
        reason = "It is not started while the setting that may switch it off cannot be read."
        servers = {name: replace(server, problem=reason) for name, server in servers.items()}
    return replace(config, servers=servers)


def _laid_over(under: Json, over: Json) -> Json:
    """A workspace's value takes the place of the user's, except for the fields that are named here."""
    values = merged(under, over)
    for name in ("sandboxHosts", "mcpDisabled"):
        values[name] = list(dict.fromkeys([*under.get(name, []), *over.get(name, [])]))
    values["hooks"] = {
        point: [*under.get("hooks", {}).get(point, []), *over.get("hooks", {}).get(point, [])]
        for point in values.get("hooks", {})
    }
    # A server is taken whole from one file, or one's address would be sent another's key.
    values["mcpServers"] = under.get("mcpServers", {}) | over.get("mcpServers", {})
    values["providers"] = dict(under.get("providers", {}))
    for spelling, entry in over.get("providers", {}).items():
        earlier = values["providers"].get(canonical(spelling), {})
        is_another_endpoint = any(entry[name] != earlier.get(name) for name in _ENDPOINT if name in entry)
        values["providers"][canonical(spelling)] = entry if is_another_endpoint else merged(earlier, entry)
    return values


def _project_servers(path: Path) -> Json:
    data = {} if is_placeholder(path) else read_object(path)
    servers = data.get("mcpServers", data.get("servers")) if data else {}
    if not isinstance(servers, dict):
        raise UsageError(f'{path} must hold an object with "mcpServers".')
    return servers
