"""Reading what a reviewer says. Only a verdict that can be read, and that says so, is a pass."""

import json
import re
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from wakeline.core.text import one_line
from wakeline.core.values import Finding

_SAMPLE = Finding("what is wrong", "file:line")  # which a small model copies
FORM = (
    'Reply with JSON alone. If all is well: {"complete": true, "findings": []}\n'
    f"If not: {json.dumps({'complete': False, 'findings': [asdict(_SAMPLE)]})}"
)
_MOST_FINDINGS = 20


def read_verdict(text: str) -> tuple[Finding, ...] | None:
    """None if there is no verdict in it, or there are some that disagree."""
    verdicts, end = [], 0
    for opening in re.finditer(r'\{\s*"', text[:100_000]):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                data, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
                if isinstance(data.get("complete"), bool):
                    verdicts.append(_findings(data))
    if len(set(map(bool, verdicts))) != 1 or any(each.text == _SAMPLE.text for each in verdicts[-1]):
        return None
    return verdicts[-1]


def _findings(data: dict[str, Any]) -> tuple[Finding, ...]:
    listed = data.get("findings") or data.get("missing") or []
    findings = [_finding(each) for each in (listed if isinstance(listed, list) else [listed]) if each]
    if not findings and not data["complete"]:
        findings = [_finding(data.get("next_prompt") or "The reviewer finds the task unfinished, and gives no reason.")]
    return tuple(dict.fromkeys(findings))[:_MOST_FINDINGS]


def _finding(given: Any) -> Finding:
    if isinstance(given, dict) and isinstance(given.get("text"), str) and given["text"].strip():
        place = one_line(str(given.get("place") or ""), 200)
        return Finding(one_line(given["text"], 1000), place * (place != _SAMPLE.place))
    return Finding(one_line(given if isinstance(given, str) else json.dumps(given, ensure_ascii=False), 1000))
