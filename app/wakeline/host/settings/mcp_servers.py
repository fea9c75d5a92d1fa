"""Adding, removing, switching and describing MCP servers, for the commands and the screen."""

import re
from collections.abc import Sequence
from typing import Any

from wakeline.config.config import load_config
from wakeline.config.server_entries import read_server
from wakeline.config.settings_writer import save_config
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line, short_count, to_json
from wakeline.core.values import Json
from wakeline.host.session.session import Session
from wakeline.tools.mcp.server import Server
from wakeline.tools.mcp.servers import Servers

ADD_USAGE = "add NAME URL [--header K=V]…, or add NAME stdio [--cwd FOLDER] [--env K=V]… -- COMMAND…"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,39}", re.ASCII)


async def started_servers(session: Session) -> Servers:
    """As config has them now. With no screen to watch them on, this waits until they have started."""
    if not session.working:
        await session.reload()
    session.start_servers()
    servers = session.runtime.services.servers
    await servers.settle(servers.all.values(), None if servers.patient else 0)
    return servers


def add_server(words: Sequence[str]) -> str:
    """To the user's config. `words` follow "add". Gives the name."""
    ours, command = (words[: words.index("--")], list(words[words.index("--") + 1 :])) if "--" in words else (words, [])
    options: dict[str, list[str]] = {"--header": [], "--env": [], "--cwd": []}
    plain, rest = [], iter(ours)
    for word in rest:
        flag, equals, value = word.partition("=")
        if flag in options:
            options[flag].append(value if equals else next(rest, ""))
        else:
            plain.append(word)
    name, target = [*plain, "", ""][:2]
    is_url = target not in ("", "stdio")
    misplaced = options["--env"] or options["--cwd"] if is_url else options["--header"]
    if len(plain) > 2 or is_url == bool(command) or misplaced:
        raise UsageError(f"Use mcp {ADD_USAGE}")
    if not _NAME.fullmatch(name) or name in ("all", "off"):
        raise UsageError(f"A server cannot be called {one_line(name)!r}. Use up to 40 letters, digits and dashes.")
    if name in load_config().servers:
        raise UsageError(f"There is already a server called {name}. Remove it first, or choose another name.")
    entry: Json = (
        {"url": target, "headers": _pairs(options["--header"])}
        if is_url
        else {"command": command[0], "args": command[1:]}
    )
    entry |= {"env": _pairs(options["--env"]), "cwd": "".join(options["--cwd"][-1:])}
    entry = {field: value for field, value in entry.items() if value}
    if (problem := read_server(name, entry).problem) and "which is not set" not in problem:
        raise UsageError(problem)
    save_config({"mcpServers": {name: entry}})
    return name


def _pairs(texts: list[str]) -> dict[str, str]:
    pairs = [re.fullmatch(r"([\w.-]+)(?:=|: *)(.*)", text, re.DOTALL) for text in texts]
    if not all(pairs):
        raise UsageError("Give each header or variable as NAME=VALUE.")
    return {pair[1]: pair[2] for pair in pairs if pair}


def remove_server(name: str, in_workspace: bool) -> None:
    config = load_config()
    if name not in config.servers:
        where = "is in this workspace's own files, so remove it there, or disable it"
        raise UsageError(f"{name} {where}." if in_workspace else f"No MCP server is called {name!r}.")
    off = [key for key in config.fields.mcp_disabled if key.partition("::")[0] != name]
    save_config({"mcpServers": {name: None}, "mcpDisabled": off or None})


def switch(session: Session, server: Server, tool: str, *, on: bool) -> None:
    """For every session from now on."""
    if tool and tool not in server.tools and (not on or server.state == "ready"):
        raise UsageError(f"{server.name} has no tool called {tool!r}. /mcp tools {server.name} lists them.")
    key, config = f"{server.name}::{tool}" if tool else server.name, load_config()
    changes: Json = {"mcpDisabled": [x for x in config.fields.mcp_disabled if x != key] + [key] * (not on) or None}
    if on and not tool and server.spec.disabled and config.servers.get(server.name) == server.spec:
        changes["mcpServers"] = {server.name: {"disabled": None, "enabled": None}}
    session.host.save(changes, about=session.journal.id)
    session.runtime.services.servers.switches[key] = on
    session.start_servers()


def describe(session: Session, server: Server) -> Json:
    """All that is known of it. Tokens are guessed from the length of the schemas, which go with every request."""
    servers = session.runtime.services.servers
    tools: list[dict[str, Any]] = [
        {
            "name": name,
            "called": tool.name,
            "description": tool.description,
            "tokens": len(to_json(tool.schema())) // 4,
            "on": servers.is_on(server, name) and name not in server.left_out,
        }
        for name, tool in server.tools.items()
        if server.state == "ready"
    ]
    facts = {
        "name": server.name,
        "state": server.state,
        "target": server.spec.shown,
        "problem": server.problem or None,
        "executor": session.state.settings.executor == server.name,
        "tokens": sum(each["tokens"] for each in tools if each["on"]),
        "tools": tools,
        "left_out": dict(server.left_out),
        "log": server.log,
    }
    return session.journal.secrets.mask_all(facts)


def standing(facts: Json) -> str:
    on = sum(each["on"] for each in facts["tools"])
    tools = f"{on} of " * (on < len(facts["tools"])) + count(len(facts["tools"]), "tool")
    cost = f", {tools}, about {short_count(facts['tokens'])} tokens" * (facts["state"] == "ready")
    return f"{facts['state']}{cost}{', the executor' * facts['executor']}"


def status_text(facts: Json) -> str:
    last_words = [line[-300:] for line in facts["log"].splitlines() if line.strip()][-5:] if facts["problem"] else []
    left_out = [f"{name} is left out: {why}." for name, why in facts["left_out"].items()]
    details = [one_line(facts["target"], 200), facts["problem"], *last_words, *left_out]
    return "\n  ".join([f"{facts['name']}: {standing(facts)}", *filter(None, details)])
