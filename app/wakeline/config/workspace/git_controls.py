"""The places that decide what git runs. They are found by reading files, as running git can run a repository's code."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wakeline.config.disk.real_paths import resolve_links, wherever_links_lead
from wakeline.config.environment import expand_user
from wakeline.config.workspace.git import common_folder

_SECTION = re.compile(r"^[ \t]*\[[ \t]*([\w.-]+)[^\n]*?\]", re.MULTILINE)
_SETTING = re.compile(r'^[ \t]*(hookspath|path)[ \t]*=((?:"[^"\n]*"|[^\n#;])*)', re.MULTILINE | re.IGNORECASE)
_MOST_CONFIG_FILES = 50
_USUAL_HOOKS = (
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg"),
    *("commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "post-rewrite"),
    *("pre-auto-gc", "reference-transaction", "post-index-change"),
)


def git_controls(checkout: Path, git: Path | None) -> list[Path]:
    """Return the user's and the repository's config files and hooks, with links resolved, even if missing."""
    config_home = expand_user(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    user_config = expand_user(os.environ.get("GIT_CONFIG_GLOBAL") or "~/.gitconfig")
    configs = [user_config, config_home / "git/config", Path("/etc/gitconfig")]
    hooks = []
    if git:
        configs += [common_folder(git) / "config", git / "config.worktree"]
        hooks.append(common_folder(git) / "hooks")
    for config in configs:  # The list grows as includes are found.
        for name, value in _settings(config):
            if name == "core.hookspath" and (git or expand_user(value).is_absolute()):
                hooks += _hooks_in(checkout / expand_user(value), checkout)
            elif name in ("include.path", "includeif.path") and len(configs) < _MOST_CONFIG_FILES:
                configs.append(config.parent / expand_user(value))
    return list(wherever_links_lead([*configs, *hooks]))


def _hooks_in(folder: Path, checkout: Path) -> list[Path]:
    if checkout.is_relative_to(resolve_links(folder)):  # The rest of that folder is the project itself.
        return [folder / name for name in _USUAL_HOOKS]
    if folder.name == "_":  # Husky's hooks run the scripts of the same names one folder up.
        return [folder, *_hooks_in(folder.parent, checkout)]
    return [folder]


def _settings(config: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and the value of each setting that may name a folder of hooks or another config file."""
    text = ""
    with suppress(OSError, ValueError):
        if config.is_file():
            text = config.read_text(encoding="utf-8-sig", errors="surrogateescape")
    pieces = _SECTION.split(text)
    for section, body in zip(pieces[1::2], pieces[2::2], strict=True):
        for name, quoted in _SETTING.findall(body):
            value = quoted.strip().replace('"', "")
            if value and "\0" not in value:
                yield f"{section}.{name}".lower(), value
