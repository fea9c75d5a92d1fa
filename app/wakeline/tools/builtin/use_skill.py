from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pydantic import Field

from wakeline.config.skills import Skill
from wakeline.core.cancellation import in_thread
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.text import size
from wakeline.tools.files.reader import decode
from wakeline.tools.tool import ESSENTIAL, Action, Arguments, Tool, ToolContext, ToolResult

_LARGEST_FILE_BYTES = 1_000_000


class SkillArguments(Arguments):
    name: str
    file: str | None = Field(None, json_schema_extra=ESSENTIAL)
    offset: int = Field(0, ge=0, json_schema_extra=ESSENTIAL)


def _text_of(path: Path) -> str:
    byte_count = path.stat().st_size
    if byte_count > _LARGEST_FILE_BYTES:
        raise ToolError(f"{path} is {size(byte_count)}, over the limit of 1 MB. Search it with a command.")
    return decode(path.read_bytes(), None, path.name).removeprefix("\ufeff").replace("\r\n", "\n")


def _load(skill: Skill, arguments: SkillArguments, context: ToolContext) -> ToolResult:
    files = skill.files()
    wanted = (arguments.file or "").removeprefix("./")
    if wanted and wanted not in files:
        raise ToolError(f"{skill.name} has no file {wanted!r}. Its files are: {', '.join(files) or 'none'}.")
    text = context.secrets.mask(_text_of(files[wanted]) if wanted else skill.body)
    end = arguments.offset + context.room
    parts = [text[arguments.offset : end] or "(empty)"]
    if len(text) > end:
        parts.append(f"[{len(text) - end:,} more characters. For them make the same call with offset={end}.]")
    if not wanted and not arguments.offset:
        parts += _describe_files(skill, files, room=(context.room - len(parts[0])) // 2)
    return ToolResult("\n".join(parts))


def _describe_files(skill: Skill, files: Mapping[str, Path], *, room: int) -> list[str]:
    """Quote those of a skill's text files that fit in `room` characters, and name the others."""
    parts = []
    others = []
    for name, path in files.items():
        if path.suffix in (".md", ".txt") and path.stat().st_size <= room and b"\0" not in path.read_bytes():
            parts.append(f"\n# Its file {name}\n{_text_of(path).strip()}")
            room -= len(parts[-1])
        else:
            others.append(name)
    if others:
        advice = 'To read one, call use_skill again with "file" as well'
        parts.append(f"\n[More of its files, in {skill.path.parent}: {', '.join(others)}. {advice}.]")
    return parts


def _prepare(arguments: SkillArguments, context: ToolContext) -> Action:
    by_name = {name.lower(): skill for name, skill in context.skills.items()}
    skill = by_name.get(arguments.name.strip().lower())
    if not skill:
        raise ToolError(f"There is no skill called {arguments.name!r}. The skills are: {', '.join(context.skills)}.")
    summary = f"Use the skill {skill.name}"
    if arguments.file:
        summary += f" ({arguments.file})"
    load = partial(in_thread, lambda _: _load(skill, arguments, context))
    return Action(Intent("read", summary, repeatable=True), load)


USE_SKILL = Tool(
    "use_skill",
    "Load a skill's instructions. Do so before work that its description fits.",
    SkillArguments,
    _prepare,
    side_by_side=True,
)
