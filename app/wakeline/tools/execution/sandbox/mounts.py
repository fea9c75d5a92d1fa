"""What a sandboxed command sees of the disk: what it may write, what it may only read, and what is hidden."""

import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from wakeline.config import environment
from wakeline.config.disk.placeholders import is_placeholder
from wakeline.config.disk.real_paths import resolve_links
from wakeline.config.environment import expand_user
from wakeline.config.workspace.git import git_folder
from wakeline.config.workspace.user_home import user_home
from wakeline.config.workspace.workspace import Workspace
from wakeline.tools.execution.sandbox.git_exclusion import exclude_file
from wakeline.tools.execution.sandbox.placeholders import OUR_SETTINGS, hold_place

# A change to one of these would make git run something outside.
_GIT_SETTINGS = ("hooks", "config", "config.worktree", "commondir", "modules", "worktrees")
READ_ONLY_IN_GIT = (*_GIT_SETTINGS, "objects/pack", "lfs")  # The last two hold history, and are too large to copy.
_HOLDS_KEYS = re.compile(rb'"(?:apiKey|headers|env)"')
_NPM_CREDENTIAL = re.compile(rb"^\s*(?:[#;]|//)|^[^=]*(?:auth|pass|token|key|secret|otp)|//[^/]*@", re.IGNORECASE)
_TMP = Path("/tmp")
_SOCKET_PATH_COLUMN = 7  # of /proc/net/unix


@dataclass(frozen=True, slots=True)
class Mount:
    path: Path
    option: tuple[str, ...]  # bubblewrap's option for it, without the path that ends that

    @property
    def arguments(self) -> list[str]:
        return [*self.option, str(self.path)]


def _writable(path: Path) -> Mount:
    return Mount(path, ("--bind", str(path)))


def _read_only(path: Path) -> Mount:
    return _replaced(path, by=path)


def _replaced(path: Path, *, by: Path) -> Mount:
    """Show another file at `path`, read-only."""
    return Mount(path, ("--ro-bind", str(by)))


def mount_options(
    workspace: Workspace, *, read_only: Collection[Path], caches: Iterable[Mount], temporary: Path, cleanup: ExitStack
) -> list[str]:
    """Return bubblewrap's options. `temporary` is the session's folder, and `cleanup` runs when the command ends."""
    tops = workspace.tops
    mounts = [Mount(_TMP, ("--bind", str(temporary / "tmp")))]
    mounts += map(_read_only, _needed_from_tmp(tops))
    mounts += caches
    writable_tops = [top for top in tops if top not in read_only]
    mounts += map(_writable, writable_tops)
    mounts += (_read_only(top) for top in tops if top in read_only)
    for top in writable_tops:
        mounts += _protect_settings(top, cleanup)
    mounts += _protect_guarded_places(workspace, mounts)
    mounts += (_read_only(path) for path in read_only if path not in tops and path.exists())
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=temporary)))
    for top in tops:
        mounts += _hide_placeholders_from_git(top, scratch)
    mounts += _hide_secrets(workspace, scratch)

    # A mount covers those made beneath it before, so they go from the top down.
    mounts.sort(key=lambda mount: len(mount.path.parts))
    options = [argument for mount in mounts for argument in mount.arguments]
    for mount in mounts:
        if "--tmpfs" in mount.option:  # It had to stay writable while other mounts were made inside it.
            options += ["--remount-ro", str(mount.path)]
    return options


def _needed_from_tmp(tops: list[Path]) -> set[Path]:
    """Return the entries of the real /tmp that hold the project or a program, which the sandbox's own would hide."""
    program_folders = [folder for folder in os.environ.get("PATH", "").split(os.pathsep) if folder]
    places: list[str | Path] = [*tops, __file__, sys.prefix, expand_user("~"), *program_folders]
    entries = {_TMP / path.relative_to(_TMP).parts[0] for path in map(resolve_links, places) if _TMP in path.parents}
    return {entry for entry in entries if entry.exists()}


def _protect_settings(top: Path, cleanup: ExitStack) -> Iterator[Mount]:
    """Make our settings and git's read-only in one writable folder, with placeholders for those that it lacks."""
    paths = [top / name for name in OUR_SETTINGS]
    git = top / ".git"
    if git.is_dir() and not is_placeholder(git):
        yield _writable(resolve_links(git))  # A mount cannot be renamed and made anew.
        paths += (git / name for name in READ_ONLY_IN_GIT if name == "hooks" or (git / name).exists())
        if not (git / "commondir").exists():  # It would send git elsewhere for its config, and can have no placeholder.
            cleanup.callback(_remove_file, git / "commondir")
    elif os.path.lexists(git) or not git_folder(top):
        paths.append(git)
    for path in map(resolve_links, paths):
        if path == resolve_links(environment.home()):  # That is hidden altogether.
            continue
        hold_place(path, cleanup)
        if path.exists():
            yield _read_only(path)


def _remove_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def guarded_in(workspace: Workspace) -> list[Path]:
    """Return the places among the writable folders where a change could make something run outside."""
    places = workspace.guarded_places()
    home = user_home()
    if workspace.contains(home):
        with suppress(OSError):
            places += (resolve_links(path) for path in home.glob(".*"))
    return [place for place in dict.fromkeys(places) if workspace.contains(place)]


def _protect_guarded_places(workspace: Workspace, earlier: list[Mount]) -> list[Mount]:
    mounted = {mount.path for mount in earlier}
    places = {place for place in guarded_in(workspace) if place.exists() and place not in mounted}
    mounts = [_read_only(place) for place in places]
    locked = places | {
        mount.path for mount in earlier if "--ro-bind" in mount.option and workspace.contains(mount.path)
    }
    # The folders on the way become mounts too, which keeps them from being renamed and made anew.
    on_the_way = {folder for place in places for folder in place.parents if workspace.contains(folder)}
    mounts += (_writable(folder) for folder in on_the_way - mounted - locked if locked.isdisjoint(folder.parents))
    return mounts


def _hide_placeholders_from_git(top: Path, scratch: Path) -> Iterator[Mount]:
    """Show git an exclude file that also lists our placeholders.

    Otherwise `git add` would take one, and `git stash -u` would fail half way, unable to remove it.
    """
    names = [name for name in OUR_SETTINGS if is_placeholder(top / name)]
    exclude = exclude_file(top, make=True) if names else None
    if not exclude:
        return
    with suppress(OSError):
        with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
            copy.write(exclude.read_bytes() + "\n".join(["", *names, ""]).encode())
        yield _replaced(exclude, by=Path(copy.name))


def _hide_secrets(workspace: Workspace, scratch: Path) -> Iterator[Mount]:
    hidden = _paths_to_hide(workspace)
    shown_in_tmp = [*_needed_from_tmp(workspace.tops), *workspace.tops]
    for path in hidden:
        is_behind_our_tmp = _TMP in path.parents and not any(path.is_relative_to(shown) for shown in shown_in_tmp)
        is_in_a_hidden_folder = not hidden.isdisjoint(path.parents)
        if not is_behind_our_tmp and not is_in_a_hidden_folder:
            yield _npmrc_without_credentials(path, scratch) or _hide(path, workspace)
    # Skills bring scripts, and NixOS keeps its programs under /run.
    for path in (resolve_links(environment.skills_folder()), Path("/run/current-system")):
        if path.is_dir() and not hidden.isdisjoint(path.parents):
            yield _read_only(path)


def _paths_to_hide(workspace: Workspace) -> set[Path]:
    paths = [Path("/run"), *workspace.places_to_hide(), *_sockets()]
    config = workspace.root / ".wakeline" / "config.json"
    with suppress(OSError):
        if config.is_file() and _HOLDS_KEYS.search(config.read_bytes()):
            paths.append(config)
    existing = {path for path in map(resolve_links, paths) if os.path.exists(path)}  # noqa: PTH110
    return existing.difference(workspace.tops)


def _hide(path: Path, workspace: Workspace) -> Mount:
    if not path.is_dir():
        return _replaced(path, by=Path("/dev/null"))
    if workspace.is_blocked(path):  # If it looked empty, git would commit its files as deleted.
        return Mount(path, ("--perms", "0000", "--tmpfs"))
    return Mount(path, ("--tmpfs",))


def _npmrc_without_credentials(path: Path, scratch: Path) -> Mount | None:
    """If this is the user's .npmrc, show it without credentials. With none at all, npm would ask the wrong registry."""
    if path != resolve_links(expand_user("~/.npmrc")):
        return None
    with suppress(OSError):
        lines = [line for line in path.read_bytes().splitlines() if not _NPM_CREDENTIAL.search(line)]
        (scratch / "npmrc").write_bytes(b"\n".join(lines))
        return _replaced(path, by=scratch / "npmrc")
    return None


def _sockets() -> Iterator[Path]:
    """Yield this machine's Unix sockets.

    Read-only does not stop a connection to one, and Docker's or an agent's would be a way out.
    """
    with suppress(OSError):
        _header, *lines = Path("/proc/net/unix").read_text(errors="surrogateescape").split("\n")
        for line in lines:
            columns = line.split(maxsplit=_SOCKET_PATH_COLUMN)
            name = columns[_SOCKET_PATH_COLUMN] if len(columns) > _SOCKET_PATH_COLUMN else ""
            if name.startswith("/") and not name.startswith("/dev/"):
                yield Path(name)
