"""Rules forbid calls, and can never allow one."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import regex

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.config.files import read_json
from wakeline.core.errors import UsageError
from wakeline.core.tool_names import as_wire_name, is_mcp
from wakeline.core.values import Json
from wakeline.policy import shell

_SECONDS_PER_PATTERN = 1.0
_FIELDS = ("name", "tool", "input_matches", "action", "message")
# abstract's names for tools that do what ours do.
_COVERS = {"run_code": ("execute_command", "execute_python"), "edit_source": ("edit_file", "write_file")}
_WRAPPERS = {
    *("sudo", "doas", "env", "command", "builtin", "exec", "nohup", "setsid", "time", "timeout", "nice", "ionice"),
    *("stdbuf", "xargs", "watch", "busybox", "find", "coproc"),
}
_MOST_WRAPPER_WORDS = 16


def names_tool(pattern: str, tool: str) -> bool:
    """An MCP tool may be given as mcp::SERVER::TOOL, by its server's own name for it."""
    names = [tool, as_wire_name(tool), *(theirs for theirs, ours in _COVERS.items() if tool in ours)]
    patterns = pattern, as_wire_name(pattern)
    return any(fnmatchcase(name, each) for name in names for each in patterns)


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    tool: str
    message: str
    file: Path
    pattern: "regex.Pattern[str] | None" = None

    def covers(self, tool: str) -> bool:
        """One for a tool of ours covers any server's tool of the same name."""
        return names_tool(self.tool, tool) or ("*" not in self.tool and names_tool(self.tool, tool.rpartition("::")[2]))


@dataclass(frozen=True, slots=True)
class Block:
    rule: Rule
    timed_out: bool = False

    def __str__(self) -> str:
        slow = " (Its pattern ran out of time on this input, which counts as a match.)" if self.timed_out else ""
        return f'blocked by your rule "{self.rule.name}": {self.rule.message}{slow}'


@dataclass(frozen=True, slots=True)
class Rules:
    rules: list[Rule] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def check(self, tool: str, *inputs: Json) -> Block | None:
        """`inputs` are the forms of one call's arguments. The first rule that matches wins."""
        rules = [rule for rule in self.rules if rule.covers(tool)]
        texts = list(dict.fromkeys(text for given in inputs for text in _forms(given))) if rules else []
        for rule in rules:
            try:
                if not rule.pattern or any(rule.pattern.search(text, timeout=_SECONDS_PER_PATTERN) for text in texts):
                    return Block(rule)
            except TimeoutError:
                return Block(rule, timed_out=True)
        return None

    def unused(self, tools: Iterable[str]) -> list[Rule]:
        tools = list(tools)
        return [rule for rule in self.rules if not is_mcp(rule.tool) and not any(map(rule.covers, tools))]


def _forms(arguments: Json) -> Iterator[str]:
    yield json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
    yield json.dumps(arguments, ensure_ascii=False)
    yield from _strings(arguments)
    if isinstance(command := arguments.get("command"), str):
        yield from _simple_commands(command, 0)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _simple_commands(line: str, depth: int) -> Iterator[str]:
    """Each command as written, and as what it comes to: no quotes, folder, variables or wrapper in front."""
    parsed = shell.split(line)
    yield from parsed.redirections
    for command in parsed.commands:
        words = [word.text for word in command]
        yield " ".join(words)
        words = words[next((at for at, word in enumerate(words) if not shell.ASSIGNMENT.match(word)), len(words)) :]
        # Which of a wrapper's words are its own options is not known here, so each could be the program.
        wrapped = words and words[0].rpartition("/")[2] in _WRAPPERS
        for start in range(min(len(words), _MOST_WRAPPER_WORDS if wrapped else 1)):
            program, rest = words[start].rpartition("/")[2], words[start + 1 :]
            yield " ".join([program, *rest])
            if depth < 3 and (program in shell.SHELLS or program == "eval"):
                scripts = [" ".join(rest)] if program == "eval" else [word for word in rest if word[:1] != "-"][:2]
                for script in scripts:
                    yield from _simple_commands(script, depth + 1)


def load_rules(config: Config, workspace: Path, *, trusted: bool) -> Rules:
    """A broken file raises UsageError, except in an untrusted workspace, which must not be able to stop all work."""
    disabled = config.values.get("disabledRules", [])
    rules = [rule for rule in _read_file(environment.bundled("rules") / "defaults.json") if rule.name not in disabled]
    warnings = []
    users = environment.rules_folder()
    if environment.variable("RULES_DIR") and not users.is_dir():
        warnings.append(f"{environment.spelling('RULES_DIR')} names {users}, which is not a folder.")
    for folder in dict.fromkeys([users, workspace / ".wakeline" / "rules"]):
        for file in sorted(folder.glob("[!.]*.[jJ][sS][oO][nN]")):
            try:
                rules += _read_file(file)
            except UsageError as error:
                if folder == users or trusted:
                    raise UsageError(f"{error} Mend or remove that rule file, then try again.") from error
                warnings.append(f"{error} Its rules are skipped.")
    return Rules(rules, warnings)


def _read_file(file: Path) -> list[Rule]:
    data = read_json(file)
    entries = data if isinstance(data, list) else [data]
    return [parse_rule(entry, file, f"{file}, rule {number}") for number, entry in enumerate(entries, 1)]


def parse_rule(entry: Any, file: Path, place: str) -> Rule:
    if not isinstance(entry, dict):
        raise UsageError(f"{place} must be an object with tool, action and message.")
    for name in _FIELDS:
        value, required = entry.get(name), name in ("tool", "action", "message")
        if not isinstance(value, str | None) or (required and not (value or "").strip()):
            raise UsageError(f'{place} needs "{name}", as text.')
    if entry["action"].strip().lower() != "block":
        raise UsageError(f'{place} has the action {entry["action"]!r}, but the only action is "block".')
    # A misspelt pattern field would silently block every call of the tool.
    if stray := next((key for key in entry if key not in _FIELDS and "match" in key.lower()), None):
        raise UsageError(f'{place} has "{stray}". Did you mean "input_matches"?')
    source = entry.get("input_matches") or ""
    if "\b" in source:
        raise UsageError(rf"{place} has \b in its pattern, which JSON reads as a backspace. Write \\b.")
    try:
        pattern = regex.compile(source, regex.IGNORECASE) if source else None
    except (regex.error, RecursionError, OverflowError) as error:
        raise UsageError(f"{place} has a pattern that is not a regular expression: {error}.") from error
    return Rule(entry.get("name") or file.stem, entry["tool"].strip(), entry["message"], file, pattern)
