"""The AGENTS.md files that apply: the user's, those down to the workspace, and those where the agent works."""

from collections.abc import Iterable
from pathlib import Path

from wakeline.config import environment
from wakeline.config.workspace.workspace import Workspace
from wakeline.engine.calls.rule_checks import rule_against_reading
from wakeline.policy.rules import Rules

_NAMES = ("AGENTS.md", "CLAUDE.md")  # The second is used where a folder lacks the first.
_MOST_CHARACTERS = 200_000


def _project_folders(root: Path) -> list[Path]:
    """Return the folders from the repository's top down to the workspace. Outside a repository that is one folder."""
    upwards = []
    for folder in (root, *root.parents):
        upwards.append(folder)
        if (folder / ".git").exists():
            return upwards[::-1]
    return [root]


def _files_in(folders: Iterable[Path]) -> list[Path]:
    """Return the instruction file of each folder that has one. A folder that is given twice counts once."""
    files = []
    for folder in dict.fromkeys(folders):
        for name in _NAMES:
            if _is_file(folder / name):
                files.append(folder / name)
                break
    return files


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _read(path: Path, workspace: Workspace, rules: Rules | None, *, most_characters: int, warnings: list[str]) -> str:
    """Return a file's instructions, or "" if it may not be used. Whatever is left out adds to `warnings`."""
    real = path.resolve()
    top = _project_folders(workspace.root)[0]
    is_users_own = path.parent == environment.home()
    if not is_users_own and (not real.is_relative_to(top) or workspace.may_hold_secrets(real)):
        warnings.append(f"{path} is not used: it is a link to {real}, which is private or outside the project.")
        return ""
    if rules and not is_users_own and (block := rule_against_reading(rules, workspace, str(path))):
        warnings.append(f"{path} is not used: reading it is {block}")
        return ""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = "" if workspace.is_blocked(real) else file.read(most_characters + 1)
    except OSError as error:
        warnings.append(f"{path} is not used: {error.strerror}.")
        return ""
    if "\0" in text:
        warnings.append(f"{path} is not used: it is not UTF-8 text. Save it as UTF-8.")
        return ""
    if len(text) > most_characters:
        warnings.append(
            f"Only the first {most_characters:,} characters of {path} are sent, to leave the model room to work."
        )
        text = f"{text[:most_characters]}\n[Cut here. Read the rest with read_file if you need it.]"
    return text.strip()


def _by_source(
    workspace: Workspace, rules: Rules | None, *, most_characters: int, warnings: list[str]
) -> dict[str, str]:
    texts = {}
    for path in _files_in([environment.home(), *_project_folders(workspace.root)]):
        if text := _read(path, workspace, rules, most_characters=most_characters, warnings=warnings):
            source = f"the user's own {path.name}" if path.parent == environment.home() else workspace.name(path)
            texts[source] = text
    return texts


def instruction_sources(workspace: Workspace, rules: Rules) -> list[str]:
    """Name the files whose instructions a system prompt would have."""
    sources = _by_source(workspace, rules, most_characters=_MOST_CHARACTERS, warnings=[])
    return [source.replace("the user's own", "your own") for source in sources]


def load_instructions(workspace: Workspace, window: int, rules: Rules | None = None) -> tuple[str, list[str]]:
    """Return the instructions for the system prompt, and a warning for whatever was left out."""
    most_characters = min(window, _MOST_CHARACTERS)  # A character for each token is about a quarter of the window.
    warnings: list[str] = []
    texts = _by_source(workspace, rules, most_characters=most_characters, warnings=warnings)
    sections = [f"# Instructions from {source}\n{text}" for source, text in texts.items()]
    return "\n\n".join(sections), warnings


def nested_instructions(
    workspace: Workspace, folders: Iterable[str], window: int, rules: Rules | None = None
) -> tuple[dict[str, str], list[str]]:
    """Return the instructions for these folders and those above them, by file name, and any warnings.

    Where not all fit, those of the later folders are taken.
    """
    room_characters = min(window * 3 // 4, _MOST_CHARACTERS)
    most_per_file = min(window // 2, _MOST_CHARACTERS)
    candidates: list[Path] = []
    for folder in map(Path, reversed(list(folders))):
        candidates += reversed(folder.parents[:-1])  # The last parent is the workspace itself.
        candidates.append(folder)
    texts = {}
    warnings: list[str] = []
    for path in _files_in(workspace.root / folder for folder in candidates):
        if room_characters <= 0:
            break
        if text := _read(path, workspace, rules, most_characters=most_per_file, warnings=warnings):
            texts[workspace.name(path)] = text
            room_characters -= len(text)
    return texts, warnings
