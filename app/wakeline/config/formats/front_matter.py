"""Markdown files that may begin with a few fields in YAML."""

import re
from pathlib import Path
from typing import Any

from wakeline.core.errors import UsageError
from wakeline.core.text import to_json

_LARGEST_BYTES = 500_000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(r"""^([\w-]+: +)([^\s"'|>].*)$""", re.MULTILINE)


def read_markdown(path: Path) -> tuple[dict[str, str], str]:
    """Return a file's fields and its body. The message of a UsageError is worded to follow "It is not used:"."""
    if path.stat().st_size > _LARGEST_BYTES:
        raise UsageError("it is over the limit of 500 KB")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise UsageError("it is not UTF-8 text. Save it as UTF-8")
    front = _FRONT_MATTER.match(text)
    if not front:
        if text.lstrip().startswith("---"):
            raise UsageError("its front matter has no closing ---")
        return {}, text.strip()
    fields = _parse_fields(front[1].replace("\N{NO-BREAK SPACE}", " "))
    return fields, text[front.end() :].strip()


def _parse_fields(text: str) -> dict[str, str]:
    import yaml

    def parse(source: str) -> Any:
        return yaml.load(source, yaml.BaseLoader)  # With this loader, every value is text.

    try:
        try:
            fields = parse(text)
        except yaml.YAMLError:  # Many skills have a colon in a description that is not quoted.
            fields = parse(_PLAIN_VALUE.sub(lambda line: line[1] + to_json(line[2].strip()), text))
    except (yaml.YAMLError, RecursionError) as error:
        reason = "its front matter is not valid YAML"
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            reason += f", at line {error.problem_mark.line + 2}"  # It counts from 0, and after the opening ---.
        raise UsageError(reason) from None
    if not isinstance(fields, dict | None):
        raise UsageError("its front matter must be lines such as `description: When to use it`")
    return {name: value.strip() for name, value in (fields or {}).items() if isinstance(value, str)}
