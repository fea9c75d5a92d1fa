"""Skills: instructions in Markdown, in the Agent Skills format, that the model loads when it needs them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from wakeline.config import environment
from wakeline.config.workspace import Workspace, is_secret_name
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line, to_json

Source = Literal["built in", "user", "workspace"]

_LARGEST_BYTES = 500_000
_MOST_FILES = 100
_NAME = re.compile(r"\w[\w.-]{0,63}")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(r"""^([\w-]+: +)([^\s"'|>].*)$""", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    body: str
    path: Path
    source: Source
    status: str = "active"

    def files(self) -> dict[str, Path]:
        """Its reference files, by name. Links that lead out of its folder are left out."""
        folder = self.path.parent.resolve()
        found = sorted(islice(folder.rglob("*"), _MOST_FILES * 10)) if _has_folder(self.path) else []
        names = {path.relative_to(folder): path.resolve() for path in found if path != folder / self.path.name}
        usable = (
            (str(name), real)
            for name, real in names.items()
            if real.is_file() and real.is_relative_to(folder) and not is_secret_name(real.name)
            if not any(part.startswith((".", "__")) for part in name.parts)
        )
        return dict(islice(usable, _MOST_FILES))


def _has_folder(path: Path) -> bool:
    return path.stem.upper() == "SKILL" and path.parent.name != "skills"


def load_skills(workspace: Workspace, *, trusted: bool) -> tuple[dict[str, Skill], list[str]]:
    """By name, and a warning for each that cannot be used. The workspace's replace the user's, and those ours."""
    folders: dict[Path, Source] = {environment.bundled("skills"): "built in", environment.skills_folder(): "user"}
    if trusted:
        folders.setdefault(workspace.root / ".wakeline" / "skills", "workspace")
    skills, warnings = {}, []
    if environment.variable("SKILLS_DIR") and not environment.skills_folder().is_dir():
        warnings.append(f"{environment.spelling('SKILLS_DIR')} names {environment.skills_folder()}, not a folder.")
    for folder, source in folders.items():
        for path in sorted([*folder.glob("[!.]*.md"), *folder.glob("[!.]*/[Ss][Kk][Ii][Ll][Ll].md")]):
            try:
                if path.is_file() and path.name != "README.md":
                    status = path.stat()
                    skill = _read(path, source, status.st_size, status.st_mtime_ns)
                    skills[skill.name] = skill
            except (UsageError, OSError) as error:
                warnings.append(f"The skill {path} is not used: {getattr(error, 'strerror', error)}.")
    return skills, warnings


@lru_cache(maxsize=512)
def _read(path: Path, source: Source, byte_count: int, _modified: int) -> Skill:
    if byte_count > _LARGEST_BYTES:
        raise UsageError("it is over the limit of 500 KB")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise UsageError("it is not UTF-8 text. Save it as UTF-8")
    front = _FRONT_MATTER.match(text)
    if not front and text.lstrip().startswith("---"):
        raise UsageError("its front matter has no closing ---")
    fields, body = (
        (_fields(front[1].replace("\xa0", " ")), text[front.end() :].strip()) if front else ({}, text.strip())
    )
    name = fields.get("name") or (path.parent.name if _has_folder(path) else path.stem)
    if not _NAME.fullmatch(name := "-".join(name.split())):
        raise UsageError(f"its name, {one_line(name)!r}, must be up to 64 letters, digits and dashes")
    status = fields.get("status", "").lower() or "active"
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    if not description and status == "active":
        raise UsageError("it is empty")
    return Skill(name, one_line(description, 1024), body, path, source, status)


def _fields(text: str) -> dict[str, str]:
    import yaml

    def parse(source: str) -> Any:
        return yaml.load(source, yaml.BaseLoader)  # in which every value is text

    try:
        try:
            fields = parse(text)
        except yaml.YAMLError:  # Many skills have a colon in a description that is not quoted.
            fields = parse(_PLAIN_VALUE.sub(lambda line: line[1] + to_json(line[2].strip()), text))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UsageError(
            "its front matter is not valid YAML" + (f", at line {mark.line + 2}" if mark else "")
        ) from None
    if not isinstance(fields, dict | None):
        raise UsageError("its front matter must be lines such as `description: When to use it`")
    return {name: value.strip() for name, value in (fields or {}).items() if isinstance(value, str)}
