"""The rules and the gate's decisions, in words."""

from collections.abc import Iterable

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.core import events as e
from wakeline.core.text import one_line
from wakeline.core.tool_names import is_mcp
from wakeline.host.display.items import name_call
from wakeline.host.display.reports import local_time
from wakeline.policy.rules import Rules
from wakeline.policy.tool_patterns import can_match
from wakeline.tools.traits import TRAITS

_DECIDERS = {"user": "you", "rule": "a rule", "hook": "a hook", "mode": "the mode", "grant": "a grant"}


def unused_rule_warnings(rules: Rules) -> list[str]:
    """Name the rules that only an MCP server's tool could match, though they do not say so."""
    return [
        f'The rule "{rule.name}" in {rule.file} names {name}, which matches no tool unless an MCP server has one.'
        for rule in rules.rules
        for name in rule.tools
        if not is_mcp(name.lower())
        and not can_match(name, TRAITS)
        and rule.unmatched_warning(name) not in rules.warnings
    ]


def unused_hook_warnings(config: Config) -> list[str]:
    return [
        f"The hook `{one_line(hook.command, 60)}` names {name}, which matches no tool. /tools lists them."
        for hook in config.hooks
        for name in hook.tools
        if not can_match(name, TRAITS, unlisted_servers=config.servers)
    ]


def list_rules(rules: Rules) -> str:
    lines = []
    for rule in rules.rules:
        is_built_in = rule.file.is_relative_to(environment.bundled_folder("rules"))
        source = "built in" if is_built_in else rule.file
        matching = f" matching {rule.pattern.pattern}" if rule.pattern and not is_built_in else ""
        lines.append(f"{rule.name} ({source})\n  blocks {', '.join(rule.tools)}{matching}\n  {rule.message}")
    where = f"Add rules as JSON files in {environment.rules_folder()} or .wakeline/rules."
    return "\n".join([*lines, *rules.warnings, *unused_rule_warnings(rules), where])


def decisions(records: Iterable[e.Record]) -> list[str]:
    """Describe each decision of the gate, oldest first."""
    calls: dict[str, str] = {}  # their descriptions, by id
    lines = []
    for record in records:
        match record.event:
            case e.ModelReplied(calls=proposed):
                calls |= {call.id: name_call(call.name, call.arguments) for call in proposed}
            case (
                e.CallEdited(call=call) | e.CommandTyped(call=call) | e.CallNested(call=call) | e.NodeCalled(call=call)
            ):
                calls[call.id] = name_call(call.name, call.arguments)
            case e.CallDecided() as decision:
                if decision.call:
                    calls[decision.call_id] = name_call(decision.call.name, decision.call.arguments)
                time = local_time(record.time, "%Y-%m-%d %H:%M:%S")
                subject = one_line(calls.get(decision.call_id, decision.call_id))
                verdict = "allowed" if decision.allowed else "refused"
                lines.append(f"{time}  {subject}\n  {verdict} by {_DECIDERS[decision.by]}: {decision.detail}")
    return lines
