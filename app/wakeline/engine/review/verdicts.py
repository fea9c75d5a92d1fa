"""Reading what a reviewer says. Only a verdict that can be read, and that says so, is a pass."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from wakeline.core.text import one_line
from wakeline.core.values import Finding, Json

_SAMPLE = Finding("what is wrong", "file:line")  # A small model may copy this.
VERDICT_FORMAT = (
    'Reply with JSON alone. If all is well: {"complete": true, "findings": []}\n'
    f"If not: {json.dumps({'complete': False, 'findings': [asdict(_SAMPLE)]})}"
)
_MOST_FINDINGS = 20
_MOST_SEARCHED_CHARACTERS = 100_000
_MOST_TEXT_CHARACTERS = 1000
_MOST_PLACE_CHARACTERS = 200
_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)


def read_verdict(text: str) -> tuple[Finding, ...] | None:
    """Return a reply's findings, of which a pass has none. Return None if it has no verdict, or some that disagree."""
    verdicts = list(_verdicts_in(text))
    if not verdicts:
        return None
    if any(verdicts) and not all(verdicts):  # One passes the work, and another does not.
        return None
    if any(finding.text == _SAMPLE.text for finding in verdicts[-1]):
        return None
    return verdicts[-1]


def _verdicts_in(text: str) -> Iterator[tuple[Finding, ...]]:
    end = 0
    for opening in _OBJECT_START.finditer(text[:_MOST_SEARCHED_CHARACTERS]):
        if opening.start() < end:  # It is inside the object that was last read.
            continue
        try:
            verdict, end = _DECODER.raw_decode(text, opening.start())
            if isinstance(verdict.get("complete"), bool):
                yield _findings_of(verdict)
        except (ValueError, RecursionError):
            continue


def _findings_of(verdict: Json) -> tuple[Finding, ...]:
    entries = verdict.get("findings") or verdict.get("missing") or []
    if not isinstance(entries, list):
        entries = [entries]
    findings = [_to_finding(entry) for entry in entries if entry]
    if not findings and not verdict["complete"]:
        reason = verdict.get("next_prompt") or "The reviewer finds the task unfinished, and gives no reason."
        findings = [_to_finding(reason)]
    return tuple(dict.fromkeys(findings))[:_MOST_FINDINGS]


def _to_finding(entry: Any) -> Finding:
    if isinstance(entry, dict) and isinstance(entry.get("text"), str) and entry["text"].strip():
        place = one_line(str(entry.get("place") or ""), _MOST_PLACE_CHARACTERS)
        return Finding(one_line(entry["text"], _MOST_TEXT_CHARACTERS), "" if place == _SAMPLE.place else place)
    text = entry if isinstance(entry, str) else json.dumps(entry, ensure_ascii=False)
    return Finding(one_line(text, _MOST_TEXT_CHARACTERS))
