"""The AGENTS.md files that apply: the user's, those down to the workspace, and those where the agent works."""

from collections.abc import Iterable
from pathlib import Path

from wakeline.config import environment
from wakeline.config.workspace.workspace import Workspace
from wakeline.engine.calls.rule_checks import rule_against_reading
from wakeline.policy.rules import Rules

_NAMES = ("AGENTS.md", "CLAUDE.md")  # the second stands in where a folder lacks the first
_MOST_CHARACTERS = 200_000


def _project_folders(root: Path) -> list[Path]:
    """From the repository's top down to the workspace."""
    above = [root, *root.parents]
    depth = next((depth for depth, folder in enumerate(above) if (folder / ".git").exists()), 0)
    return above[depth::-1]


def _files_in(folders: Iterable[Path]) -> list[Path]:
    firsts = (next((folder / name for name in _NAMES if _is_file(folder / name)), None) for folder in folders)
    return list(filter(None, firsts))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _read(path: Path, workspace: Workspace, rules: Rules | None, most: int, warnings: list[str]) -> str:
    real, top = path.resolve(), _project_folders(workspace.root)[0]
    if path.parent != environment.home() and (not real.is_relative_to(top) or workspace.may_hold_secrets(real)):
        warnings.append(f"{path} is not used: it is a link to {real}, which is private or outside the project.")
        return ""
    if rules and path.parent != environment.home() and (block := rule_against_reading(rules, workspace, str(path))):
        warnings.append(f"{path} is not used: reading it is {block}")
        return ""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = "" if workspace.is_blocked(real) else file.read(most + 1)
    except OSError as error:
        warnings.append(f"{path} is not used: {error.strerror}.")
        return ""
    if "\0" in text:
        warnings.append(f"{path} is not used: it is not UTF-8 text. Save it as UTF-8.")
        return ""
    if len(text) > most:
        warnings.append(f"Only the first {most:,} characters of {path} are sent, to leave the model room to work.")
        text = f"{text[:most]}\n[Cut here. Read the rest with read_file if you need it.]"
    return text.strip()


def load_instructions(workspace: Workspace, window: int, rules: Rules | None = None) -> tuple[str, list[str]]:
    """Their text for the prompt, and a warning for whatever was left out."""
    most = min(window, _MOST_CHARACTERS)  # in characters, so about a quarter of the window
    sections: list[str] = []
    warnings: list[str] = []
    for path in _files_in(dict.fromkeys([environment.home(), *_project_folders(workspace.root)])):
        if text := _read(path, workspace, rules, most, warnings):
            source = f"the user's own {path.name}" if path.parent == environment.home() else workspace.name(path)
            sections.append(f"# Instructions from {source}\n{text}")
    return "\n\n".join(sections), warnings


def nested_instructions(
    workspace: Workspace, folders: Iterable[str], window: int, rules: Rules | None = None
) -> tuple[dict[str, str], list[str]]:
    """By file, for these folders and those above them. Where not all fit, the later folders' are taken."""
    room, found = min(window * 3 // 4, _MOST_CHARACTERS), {}
    warnings: list[str] = []
    chains = ([*reversed(Path(folder).parents[:-1]), Path(folder)] for folder in reversed(list(folders)))
    for path in _files_in(dict.fromkeys(workspace.root / each for chain in chains for each in chain)):
        if room > 0 and (text := _read(path, workspace, rules, min(window // 2, _MOST_CHARACTERS), warnings)):
            found[workspace.name(path)] = text
            room -= len(text)
    return found, warnings
