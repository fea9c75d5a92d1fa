"""Rules forbid calls, and can never allow one."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import regex

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.config.files import read_json
from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.policy import rule_files
from wakeline.policy.command_forms import Reading, TooTangledError, readings_of
from wakeline.policy.tool_patterns import can_match, misspelt_tool, names_tool, with_their_names

_SECONDS_PER_PATTERN = 1.0
_EXCEPTION = re.compile(r"\(\?<?!")
_TOO_SLOW = "Its pattern ran out of time on this input, which counts as a match."
_TOO_TANGLED = "This command is too tangled to check, which counts as a match. Run it in simpler pieces."


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    tools: tuple[str, ...]
    message: str
    file: Path
    pattern: "regex.Pattern[str] | None" = None

    def covers(self, tool: str) -> bool:
        return any(names_tool(name, tool) for name in self.tools)

    def unmatched_warning(self, name: str) -> str:
        return f'The rule "{self.name}" in {self.file} names {name}, which matches no tool. /tools lists them.'

    def matches(self, readings: list[Reading]) -> bool:
        """Raises TimeoutError."""
        if not self.pattern:
            return True
        if _EXCEPTION.search(self.pattern.pattern):  # A guess may have lost the very word that the pattern lets by.
            readings = [reading for reading in readings if not reading.is_guess]
        return any(self.pattern.search(reading.text, timeout=_SECONDS_PER_PATTERN) for reading in readings)


@dataclass(frozen=True, slots=True)
class Block:
    rule: Rule
    doubt: str = ""  # Why the call counts as a match, if it was not seen to be one.

    def __str__(self) -> str:
        text = f'blocked by your rule "{self.rule.name}": {self.rule.message}'
        return f"{text} ({self.doubt})" if self.doubt else text


@dataclass(frozen=True, slots=True)
class Rules:
    rules: list[Rule] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # Every call asks while any rules had to be skipped.
    workspace: Path = Path()

    def check(self, tool: str, *inputs: Json) -> Block | None:
        """`inputs` are the forms of one call's arguments. The first rule that matches wins."""
        rules = [rule for rule in self.rules if rule.covers(tool)]
        try:
            readings = self._readings(tool, inputs) if any(rule.pattern for rule in rules) else []
        except TooTangledError:
            return Block(rules[0], _TOO_TANGLED)
        for rule in rules:
            try:
                if rule.matches(readings):
                    return Block(rule)
            except TimeoutError:
                return Block(rule, _TOO_SLOW)
        return None

    def unmatched(self, mcp_tools: Collection[str] = (), unlisted_servers: Collection[str] = ()) -> list[str]:
        """Warn of each name that covers no tool. `unlisted_servers` are those whose tools are not known."""
        return [
            rule.unmatched_warning(name)
            for rule in self.rules
            for name in rule.tools
            if not can_match(name, mcp_tools, unlisted_servers)
        ]

    def _readings(self, tool: str, inputs: tuple[Json, ...]) -> list[Reading]:
        texts, lines = [], set()
        for arguments in inputs:
            for named in (arguments, with_their_names(tool, arguments)):
                texts.append(json.dumps(named, ensure_ascii=False, separators=(",", ":")))
                texts.append(json.dumps(named, ensure_ascii=False))
            texts += _strings(arguments)
            if isinstance(command := arguments.get("command"), str):
                lines.add((command, str(arguments.get("working_directory") or ".")))
        readings = [Reading(text) for text in dict.fromkeys(texts)]
        for command, folder in lines:
            readings += readings_of(command, self.workspace, folder)
        return readings


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def load_rules(config: Config, workspace: Path, *, trusted: bool) -> Rules:
    """A broken file raises UsageError, except in an untrusted workspace, which must not be able to stop all work."""
    built_in = _read_file(environment.bundled("rules") / "defaults.json")
    rules = Rules([rule for rule in built_in if rule.name not in config.fields.disabled_rules], workspace=workspace)
    users = environment.rules_folder()
    if environment.variable("RULES_DIR") and not users.exists():
        raise UsageError(
            f"{environment.spelling('RULES_DIR')} names {users}, which is missing. Make it, or unset that."
        )
    for folder in dict.fromkeys([users, workspace / ".wakeline" / "rules"]):
        problems = _add_folder(rules, folder)
        if problems and (folder == users or trusted):
            raise UsageError(f"{problems[0]} Mend or remove it, then try again.")
        rules.unreadable.extend(problems)
        rules.warnings.extend(f"{problem} Until that is mended, every call asks." for problem in problems)
    rules.warnings.extend(rules.unmatched(unlisted_servers=config.servers))
    for hook in config.hooks:
        if hook.point == "beforeTool":
            _refuse_misspelt_tools(hook.tools, "A beforeTool hook in config.json")
    return rules


def _add_folder(rules: Rules, folder: Path) -> list[str]:
    """Add the rules that can be read, and say what is wrong with the rest."""
    try:
        files = rule_files.files_in(folder)
    except UsageError as error:
        return [str(error)]
    problems = []
    for file in files:
        try:
            if warning := rule_files.why_not_read(file):
                rules.warnings.append(warning)
            else:
                rules.rules.extend(_read_file(file))
        except UsageError as error:
            problems.append(str(error))
    return problems


def _read_file(file: Path) -> list[Rule]:
    data = read_json(file)
    entries = data if isinstance(data, list) else [data]
    return [parse_rule(entry, file, f"{file}, rule {number}") for number, entry in enumerate(entries, 1)]


def parse_rule(given: Any, file: Path, place: str) -> Rule:
    from wakeline.config.validation import validated
    from wakeline.policy.rule_entry import RuleEntry, compiled

    entry = validated(RuleEntry, given, place)
    for name in entry.model_extra or ():
        if "match" in name.lower():  # With its pattern under another name, a rule would block every call of the tool.
            raise UsageError(f'{place} has "{name[:60]}". Did you mean "input_matches"?')
    _refuse_misspelt_tools(entry.tool, place)
    pattern = compiled(entry.input_matches) if entry.input_matches else None
    return Rule(
        name=entry.name or file.stem, tools=tuple(entry.tool), message=entry.message, file=file, pattern=pattern
    )


def _refuse_misspelt_tools(names: Collection[str], place: str) -> None:
    for name in names:
        if meant := misspelt_tool(name):
            if "(" in name:
                advice = f"Name {meant} alone. A rule's pattern goes in input_matches."
            else:
                advice = f"Write {meant}, or mcp__*__{name} for an MCP server's tool."
            raise UsageError(f"{place} names {name}, which matches no tool. {advice}")
