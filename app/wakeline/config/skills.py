"""Skills: instructions in Markdown, in the Agent Skills format, that the model loads when it needs them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

from wakeline.config import environment
from wakeline.config.front_matter import read_markdown
from wakeline.config.workspace import Workspace
from wakeline.core.errors import UsageError
from wakeline.core.secret_names import is_secret_name
from wakeline.core.text import one_line

Source = Literal["built in", "user", "workspace"]

_MOST_FILES = 100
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
def _read(path: Path, source: Source, _byte_count: int, _modified: int) -> Skill:
    fields, body = read_markdown(path)
    name = fields.get("name") or (path.parent.name if _has_folder(path) else path.stem)
    if not _NAME.fullmatch(name := "-".join(name.split())):
        raise UsageError(f"its name, {one_line(name)!r}, must be up to 64 letters, digits and dashes")
    status = fields.get("status", "").lower() or "active"
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    if not description and status == "active":
        raise UsageError("it is empty")
    return Skill(name, one_line(description, 1024), body, path, source, status)
