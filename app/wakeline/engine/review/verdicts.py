"""Reading what a reviewer says. Only a verdict that can be read, and that says so, is a pass."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any, get_args

from wakeline.core.text import one_line
from wakeline.core.values import Finding, Json, Severity

_SAMPLE = Finding("what is wrong", "file:line-line", "medium")  # A small model may copy this.
VERDICT_FORMAT = (
    'Reply with JSON alone. If all is well: {"complete": true, "findings": []}\n'
    f"If not: {json.dumps({'complete': False, 'findings': [asdict(_SAMPLE)]})}\n"
    "The severity is high for what breaks or is missing, low for what can wait, and otherwise medium."
)
_MOST_FINDINGS = 20
_MOST_SEARCHED_CHARACTERS = 100_000
_MOST_TEXT_CHARACTERS = 1000
_MOST_PLACE_CHARACTERS = 200
_OBJECT_START = re.compile(r'\{\s*"')
_SEVERITY_WORDS: dict[Severity, tuple[str, ...]] = {
    "high": ("high", "critical", "blocker", "major", "error", "p0", "p1"),
    "medium": ("medium", "moderate", "warning", "p2"),
    "low": ("low", "minor", "nit", "info", "p3"),
}
# This matches the lines at the end of a place, as in a.py:3-5, a.py#L3-L5, a.py:3:14 or "a.py, lines 3 to 5".
_LINES = re.compile(
    r"(?:: ?L?|#L|,? \(?lines? )(\d{1,9})(?::\d+)?(?: ?(?:-|\u2013|\.\.|to) ?L?(\d{1,9}))?\)?$", re.IGNORECASE
)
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


def by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return each finding once, the gravest first. One with no severity comes among those of medium."""
    order = get_args(Severity)
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: order.index(finding.severity or "medium")))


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
    return by_severity(findings)[:_MOST_FINDINGS]


def _to_finding(entry: Any) -> Finding:
    if isinstance(entry, dict) and isinstance(entry.get("text"), str) and entry["text"].strip():
        return Finding(one_line(entry["text"], _MOST_TEXT_CHARACTERS), _place_of(entry), _severity_of(entry))
    text = entry if isinstance(entry, str) else json.dumps(entry, ensure_ascii=False)
    return Finding(one_line(text, _MOST_TEXT_CHARACTERS))


def _severity_of(entry: Json) -> Severity | None:
    word = str(entry.get("severity")).strip().lower()
    return next((severity for severity, words in _SEVERITY_WORDS.items() if word in words), None)


def _place_of(entry: Json) -> str:
    """Return the place as path, path:line or path:line-line, in whichever of the usual ways the reviewer gave it."""
    given = entry.get("place") or entry.get("path") or entry.get("file") or ""
    place = one_line(str(given), _MOST_PLACE_CHARACTERS).strip("`").removeprefix("./")
    if not place or place.startswith("file:line"):
        return ""
    first_line = entry.get("start_line") or entry.get("line") or entry.get("lines")
    if isinstance(first_line, int | str) and not _LINES.search(place):
        last_line = entry.get("end_line")
        lines_given = f"{first_line}-{last_line}" if last_line else str(first_line)
        place = one_line(f"{place}:{lines_given}", _MOST_PLACE_CHARACTERS)
    lines = _LINES.search(place)
    if not lines:
        return place
    first, last = sorted((int(lines[1]), int(lines[2] or lines[1])))
    path = place[: lines.start()]
    return f"{path}:{first}" if first == last else f"{path}:{first}-{last}"
