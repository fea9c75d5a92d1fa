"""The AGENTS.md files that apply to a workspace."""

from pathlib import Path

from wakeline.config import environment
from wakeline.config.workspace import Workspace

_NAME = "AGENTS.md"
_MOST_CHARACTERS = 200_000


def _project_folders(root: Path) -> list[Path]:
    """From the repository's top down to the workspace."""
    above = [root, *root.parents]
    depth = next((depth for depth, folder in enumerate(above) if (folder / ".git").exists()), 0)
    return above[depth::-1]


def load_instructions(workspace: Workspace, window: int) -> tuple[str, list[str]]:
    """Their text for the prompt, and a warning for whatever was left out."""
    most = min(window, _MOST_CHARACTERS)  # in characters, so about a quarter of the window
    folders = _project_folders(workspace.root)
    users = environment.home() / _NAME
    sections, warnings = [], []
    for path in dict.fromkeys([users, *(folder / _NAME for folder in folders)]):
        if not path.is_file():
            continue
        real = path.resolve()
        if path != users and (not real.is_relative_to(folders[0]) or workspace.may_hold_secrets(real)):
            warnings.append(f"{path} is not used: it is a link to {real}, which is private or outside the project.")
            continue
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(most + 1)
        except OSError as error:
            warnings.append(f"{path} is not used: {error.strerror}.")
            continue
        if "\0" in text:
            warnings.append(f"{path} is not used: it is not UTF-8 text. Save it as UTF-8.")
            continue
        if len(text) > most:
            warnings.append(f"Only the first {most:,} characters of {path} are sent, to leave the model room to work.")
            text = f"{text[:most]}\n[Cut here. Read the rest with read_file if you need it.]"
        if text.strip():
            source = "the user's own AGENTS.md" if path == users else workspace.name(path)
            sections.append(f"# Instructions from {source}\n{text.strip()}")
    return "\n\n".join(sections), warnings
