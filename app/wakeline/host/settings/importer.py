"""Bringing over what users have in abstract and AbstractCode. Their files are only read; ours are only added to."""

from dataclasses import dataclass, field
from pathlib import Path

from wakeline.config import environment
from wakeline.config.disk.private_files import write_private
from wakeline.config.environment import user_config_path
from wakeline.config.formats.json_files import read_json, read_object
from wakeline.config.formats.json_merge import deep_merge
from wakeline.config.settings_files.reader import check_settings
from wakeline.config.settings_files.writer import rewrite_json
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.text import count
from wakeline.core.values import Json
from wakeline.policy.rules import parse_rule
from wakeline.tools.registry import TRAITS

_FIELDS = {
    "providers": "keys and addresses",
    "roles": "model choice",
    "budgets": "budgets",
    "mcpServers": "MCP servers",
}


@dataclass
class Plan:
    files: dict[Path, bytes] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)  # what would come over
    problems: list[str] = field(default_factory=list)


def is_first_run() -> bool:
    return not user_config_path().exists()


def plan_import() -> Plan:
    plan, abstract = Plan(), environment.expand_user("~/.abstract")
    _plan_config(plan, abstract / "config.json", environment.expand_user("~/.abstractcode/state.config.json"))
    _plan_rules(plan, abstract / "rules")
    skills = {
        environment.home() / file.relative_to(abstract): file
        for file in (abstract / "skills").rglob("*")
        if file.is_file()
    }
    if new := {target: file.read_bytes() for target, file in skills.items() if not target.exists()}:
        plan.files |= new
        plan.lines.append(f"skills: {count(len(new), 'file')}")
    return plan


def carry_out(plan: Plan) -> None:
    for path, data in plan.files.items():
        try:
            write_private(path, data)
        except OSError as error:
            raise StorageError(f"Cannot write to {path}: {error.strerror}.") from error


def _object_in(path: Path, plan: Plan) -> Json | None:
    try:
        data = read_object(path)
    except UsageError as error:
        plan.problems.append(f"Skipped: {error}")
        return None
    return data


def _plan_config(plan: Plan, abstract: Path, abstractcode: Path) -> None:
    theirs = _object_in(abstract, plan) or {}
    theirs = {name: theirs[name] for name in (*_FIELDS, "port", "recentWorkspaces") if name in theirs}
    theirs = _usable(theirs, abstract, plan)
    servers = (_object_in(abstractcode, plan) or {}).get("mcp_servers")
    if isinstance(servers, dict) and servers:
        theirs["mcpServers"] = {name: _server(entry) for name, entry in servers.items() if isinstance(entry, dict)}
    if not theirs or (ours := _object_in(user_config_path(), plan)) is None:
        return
    together = deep_merge(theirs, ours)
    if added := [_FIELDS.get(name, name) for name in theirs if together[name] != ours.get(name)]:
        plan.files[user_config_path()] = rewrite_json(user_config_path(), together)
        plan.lines.append(f"config: {', '.join(added)}")


def _usable(fields: Json, path: Path, plan: Plan) -> Json:
    try:
        file = check_settings(fields, f"{path}: ")
    except UsageError as error:
        plan.problems.append(f"Skipped: {error}")
        return {}
    plan.problems += [f"Skipped: {problem.text}" for problem in file.problems]
    return file.values


def _server(entry: Json) -> Json:
    server = {name: entry[name] for name in ("command", "env", "cwd", "url", "headers") if entry.get(name)}
    if isinstance(command := server.get("command"), list):
        server |= {"command": command[0], "args": command[1:]}
    return server


def _plan_rules(plan: Plan, folder: Path) -> None:
    """abstract skips a broken rule, where here it would stop every turn, so only sound ones come over."""
    total = 0
    for file in sorted(folder.glob("*.json")):
        target = environment.home() / "rules" / file.name
        sound = []
        try:
            data = read_json(file)
        except UsageError as error:
            plan.problems.append(f"Skipped: {error}")
            continue
        for number, entry in enumerate(data if isinstance(data, list) else [data], 1):
            try:
                parse_rule(entry, file, f"{file}, rule {number}", TRAITS)
                sound.append(entry)
            except UsageError as error:
                plan.problems.append(f"Skipped: {error}")
        if not sound:
            continue
        contents = rewrite_json(file, sound if isinstance(data, list) else data)
        if not target.exists():
            plan.files[target] = contents
            total += len(sound)
        elif _rules_in(target) != sound:
            plan.problems.append(f"Skipped: {file}, because {target} exists and differs.")
    if total:
        plan.lines.append(count(total, "rule"))


def _rules_in(file: Path) -> object:
    try:
        data = read_json(file)
    except UsageError:
        return None
    return data if isinstance(data, list) else [data]
