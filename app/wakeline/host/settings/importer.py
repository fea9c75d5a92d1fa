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
from wakeline.tools.traits import TRAITS

_FIELD_LABELS = {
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

    def skip(self, reason: object) -> None:
        self.problems.append(f"Skipped: {reason}")


def is_first_run() -> bool:
    return not user_config_path().exists()


def plan_import() -> Plan:
    """Work out what there is to import, without writing anything."""
    plan = Plan()
    abstract = environment.expand_user("~/.abstract")
    _plan_config(plan, abstract / "config.json", environment.expand_user("~/.abstractcode/state.config.json"))
    _plan_rules(plan, abstract / "rules")
    _plan_skills(plan, abstract / "skills")
    return plan


def apply_plan(plan: Plan) -> None:
    for path, data in plan.files.items():
        try:
            write_private(path, data)
        except OSError as error:
            raise StorageError(f"Cannot write to {path}: {error.strerror}.") from error


def _read_or_skip(plan: Plan, path: Path) -> Json | None:
    try:
        return read_object(path)
    except UsageError as error:
        plan.skip(error)
        return None


def _plan_config(plan: Plan, abstract_file: Path, abstractcode_file: Path) -> None:
    theirs = _abstract_settings(plan, abstract_file)
    abstractcode = _read_or_skip(plan, abstractcode_file) or {}
    servers = abstractcode.get("mcp_servers")
    if isinstance(servers, dict) and servers:
        theirs["mcpServers"] = {
            name: _convert_server(entry) for name, entry in servers.items() if isinstance(entry, dict)
        }
    if not theirs:
        return
    ours = _read_or_skip(plan, user_config_path())
    if ours is None:
        return
    merged = deep_merge(theirs, ours)
    added = [_FIELD_LABELS.get(name, name) for name in theirs if merged[name] != ours.get(name)]
    if added:
        plan.files[user_config_path()] = rewrite_json(user_config_path(), merged)
        plan.lines.append(f"config: {', '.join(added)}")


def _abstract_settings(plan: Plan, path: Path) -> Json:
    """Return those of abstract's settings that we have too, and whose values are valid here."""
    config = _read_or_skip(plan, path) or {}
    shared = {name: config[name] for name in (*_FIELD_LABELS, "port", "recentWorkspaces") if name in config}
    try:
        checked = check_settings(shared, f"{path}: ")
    except UsageError as error:
        plan.skip(error)
        return {}
    for problem in checked.problems:
        plan.skip(problem.text)
    return checked.values


def _convert_server(entry: Json) -> Json:
    server = {name: entry[name] for name in ("command", "env", "cwd", "url", "headers") if entry.get(name)}
    command = server.get("command")
    if isinstance(command, list):
        server |= {"command": command[0], "args": command[1:]}
    return server


def _plan_rules(plan: Plan, folder: Path) -> None:
    rule_count = sum(_plan_rule_file(plan, file) for file in sorted(folder.glob("*.json")))
    if rule_count:
        plan.lines.append(count(rule_count, "rule"))


def _plan_rule_file(plan: Plan, file: Path) -> int:
    """Plan to copy a file's valid rules, and return their number.

    abstract skips a broken rule, but here it would stop every turn, so it is left behind.
    """
    try:
        data = read_json(file)
    except UsageError as error:
        plan.skip(error)
        return 0
    valid = []
    for number, entry in enumerate(_as_rule_list(data), 1):
        try:
            parse_rule(entry, file, f"{file}, rule {number}", TRAITS)
            valid.append(entry)
        except UsageError as error:
            plan.skip(error)
    if not valid:
        return 0
    contents = rewrite_json(file, valid if isinstance(data, list) else data)
    target = environment.home() / "rules" / file.name
    if not target.exists():
        plan.files[target] = contents
        return len(valid)
    if not _holds_rules(target, valid):
        plan.skip(f"{file}, because {target} exists and differs.")
    return 0


def _holds_rules(file: Path, rules: list[object]) -> bool:
    try:
        return _as_rule_list(read_json(file)) == rules
    except UsageError:
        return False


def _as_rule_list(data: object) -> list[object]:
    return data if isinstance(data, list) else [data]


def _plan_skills(plan: Plan, folder: Path) -> None:
    new_files = {}
    for file in folder.rglob("*"):
        target = environment.home() / "skills" / file.relative_to(folder)
        if file.is_file() and not target.exists():
            new_files[target] = file.read_bytes()
    if new_files:
        plan.files |= new_files
        plan.lines.append(f"skills: {count(len(new_files), 'file')}")
