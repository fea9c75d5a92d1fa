"""Skills: instructions in Markdown, in the Agent Skills format, that the model loads when it needs them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

from wakeline.config import environment
from wakeline.config.formats.front_matter import read_markdown
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import UsageError
from wakeline.core.secret_names import is_secret_name
from wakeline.core.text import one_line

Source = Literal["built in", "user", "workspace"]

_MOST_FILES = 100
_MOST_ENTRIES_LOOKED_AT = 1000
_LONGEST_DESCRIPTION = 1024  # characters
_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    body: str
    path: Path
    source: Source
    status: str = "active"

    def files(self) -> dict[str, Path]:
        """Return the skill's reference files by name, without hidden or secret ones, or links out of its folder."""
        if not _has_folder(self.path):
            return {}
        folder = self.path.parent.resolve()
        files = {}
        for path in sorted(islice(folder.rglob("*"), _MOST_ENTRIES_LOOKED_AT)):
            name = path.relative_to(folder)
            if path == folder / self.path.name or any(part.startswith((".", "__")) for part in name.parts):
                continue
            target = path.resolve()
            if target.is_file() and target.is_relative_to(folder) and not is_secret_name(target.name):
                files[str(name)] = target
        return dict(islice(files.items(), _MOST_FILES))


def _has_folder(path: Path) -> bool:
    """Tell whether a skill's file is the SKILL.md of a folder of its own."""
    return path.stem.upper() == "SKILL" and path.parent.name != "skills"


def load_skills(workspace: Workspace, *, trusted: bool) -> tuple[dict[str, Skill], list[str]]:
    """Return the skills by name, and a warning for each that cannot be used.

    The workspace's replace the user's of the same name, and the user's replace ours.
    """
    folders: dict[Path, Source] = {
        environment.bundled_folder("skills"): "built in",
        environment.skills_folder(): "user",
    }
    if trusted:
        folders.setdefault(workspace.root / ".wakeline" / "skills", "workspace")
    skills: dict[str, Skill] = {}
    warnings: list[str] = []
    if environment.variable("SKILLS_DIR") and not environment.skills_folder().is_dir():
        warnings.append(f"{environment.name_in_use('SKILLS_DIR')} names {environment.skills_folder()}, not a folder.")
    for folder, source in folders.items():
        for path in sorted([*folder.glob("[!.]*.md"), *folder.glob("[!.]*/[Ss][Kk][Ii][Ll][Ll].md")]):
            try:
                if path.is_file() and path.name != "README.md":
                    status = path.stat()
                    skill = _read_skill(path, source, _cache_key=(status.st_size, status.st_mtime_ns))
                    skills[skill.name] = skill
            except UsageError as error:
                warnings.append(f"The skill {path} is not used: {error}.")
            except OSError as error:
                warnings.append(f"The skill {path} is not used: {error.strerror}.")
    return skills, warnings


@lru_cache(maxsize=512)
def _read_skill(path: Path, source: Source, _cache_key: object) -> Skill:
    fields, body = read_markdown(path)
    name_from_path = path.parent.name if _has_folder(path) else path.stem
    name = "-".join((fields.get("name") or name_from_path).split())
    if not _NAME.fullmatch(name):
        raise UsageError(f"its name, {one_line(name)!r}, must be up to 64 letters, digits and dashes")
    status = fields.get("status", "").lower() or "active"
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    if not description and status == "active":
        raise UsageError("it is empty")
    description = one_line(description, _LONGEST_DESCRIPTION)
    return Skill(name=name, description=description, body=body, path=path, source=source, status=status)
