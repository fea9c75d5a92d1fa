"""Adding MCP servers to the user's config, and removing them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from wakeline.config.config import load_config
from wakeline.config.schema.server_entries import read_server
from wakeline.config.settings_files.writer import save_config
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.core.values import Json

ADD_USAGE = "add NAME URL [--header K=V]…, or add NAME stdio [--cwd FOLDER] [--env K=V]… -- COMMAND…"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,39}", re.ASCII)
_PAIR = re.compile(r"([\w.-]+)(?:=|: *)(.*)", re.DOTALL)  # NAME=VALUE, or NAME: VALUE


@dataclass(slots=True, kw_only=True)
class NewServer:
    """The arguments of `mcp add`, not yet checked."""

    positionals: list[str] = field(default_factory=list)  # the name, and then a URL or "stdio"
    headers: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    folder: str | None = None
    command: list[str] = field(default_factory=list)


def add_server(words: Sequence[str]) -> str:
    """Add the server that the words after `/mcp add` describe, and return its name."""
    return save_server(_parse_words(words))


def _parse_words(words: Sequence[str]) -> NewServer:
    dashes = words.index("--") if "--" in words else len(words)
    server = NewServer(command=list(words[dashes + 1 :]))
    remaining = iter(words[:dashes])
    for word in remaining:
        flag, equals, value = word.partition("=")
        if flag not in ("--header", "--env", "--cwd"):
            server.positionals.append(word)
            continue
        if not equals:
            value = next(remaining, "")
        match flag:
            case "--header":
                server.headers.append(value)
            case "--env":
                server.variables.append(value)
            case "--cwd":
                server.folder = value
    return server


def save_server(server: NewServer) -> str:
    """Check a new server, add it to the user's config, and return its name."""
    name, url = _name_and_url(server)
    if not _NAME.fullmatch(name) or name in ("all", "off"):
        raise UsageError(f"A server cannot be called {one_line(name)!r}. Use up to 40 letters, digits and dashes.")
    if name in load_config().servers:
        raise UsageError(f"There is already a server called {name}. Remove it first, or choose another name.")
    entry: Json
    if url:
        entry = {"url": url, "headers": _parse_pairs(server.headers)}
    else:
        program, *arguments = server.command
        entry = {"command": program, "args": arguments, "env": _parse_pairs(server.variables), "cwd": server.folder}
    entry = {key: value for key, value in entry.items() if value}
    problem = read_server(name, entry).problem
    if problem and "which is not set" not in problem:  # A variable that it names may be set later.
        raise UsageError(problem)
    save_config({"mcpServers": {name: entry}})
    return name


def _name_and_url(server: NewServer) -> tuple[str, str | None]:
    """Return the name, and the URL unless it is a command. Refuse arguments that fit neither form."""
    match server.positionals:
        case [] if server.command and not server.headers:
            return "", None
        case [name] | [name, "stdio" | ""]:
            if server.command and not server.headers:
                return name, None
        case [name, url]:
            if not server.command and not server.variables and server.folder is None:
                return name, url
    raise UsageError(f"Use mcp {ADD_USAGE}")


def _parse_pairs(texts: list[str]) -> dict[str, str]:
    pairs = {}
    for text in texts:
        pair = _PAIR.fullmatch(text)
        if not pair:
            raise UsageError("Give each header or variable as NAME=VALUE.")
        name, value = pair.groups()
        pairs[name] = value
    return pairs


def remove_server(name: str, in_workspace: bool) -> None:
    config = load_config()
    if name not in config.servers:
        if in_workspace:
            raise UsageError(f"{name} is in this workspace's own files, so remove it there, or disable it.")
        raise UsageError(f"No MCP server is called {name!r}.")
    still_disabled = [key for key in config.fields.mcp_disabled if key.partition("::")[0] != name]
    save_config({"mcpServers": {name: None}, "mcpDisabled": still_disabled or None})
