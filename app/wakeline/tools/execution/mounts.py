"""What a sandboxed command sees of the disk: what it may write, what it may only read, and what is hidden."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from wakeline.config import environment
from wakeline.config.environment import expanded
from wakeline.config.git import common_folder
from wakeline.config.real_paths import real
from wakeline.config.user_home import user_home
from wakeline.config.workspace import Workspace, git_folder, is_placeholder
from wakeline.tools.execution.placeholders import OUR_SETTINGS, hold_place

# A change to one of these would make git run something outside.
_GIT_SETTINGS = ("hooks", "config", "config.worktree", "commondir", "modules", "worktrees")
READ_ONLY_IN_GIT = (*_GIT_SETTINGS, "objects/pack", "lfs")  # The last two hold history, and are too large to copy.
_HOLDS_KEYS = re.compile(rb'"(?:apiKey|headers|env)"')
_NPM_CREDENTIAL = re.compile(rb"^\s*(?:[#;]|//)|^[^=]*(?:auth|pass|token|key|secret|otp)|//[^/]*@", re.IGNORECASE)
_TMP = Path("/tmp")

Mount = tuple[Path, list[str]]  # where, and bubblewrap's option for it without that last argument


def mount_options(
    workspace: Workspace, *, read_only: Iterable[Path], caches: Iterable[Mount], temporary: Path, tidying: ExitStack
) -> list[str]:
    """Give bubblewrap's options. `temporary` is the session's folder, and `tidying` runs when the command has ended."""
    tops = workspace.tops
    mounts: list[Mount] = [(_TMP, ["--bind", str(temporary / "tmp")])]
    mounts += (_read_only(path) for path in _needed_from_tmp(tops))
    mounts += caches
    mounts += (_writable(top) for top in tops)
    mounts += (mount for top in tops for mount in _protected(top, tidying))
    mounts += _guarded(workspace, mounts)
    mounts += (_read_only(path) for path in read_only if path.exists())
    scratch = Path(tidying.enter_context(tempfile.TemporaryDirectory(dir=temporary)))
    mounts += (mount for top in tops for mount in _unseen_by_git(top, scratch))
    mounts += (_npm_settings(mount, scratch) or mount for mount in _hidden(workspace, tops))
    # A mount covers those made beneath it before, so they go from the top down.
    mounts.sort(key=lambda mount: len(mount[0].parts))
    options = [word for path, option in mounts for word in (*option, str(path))]
    return options + [word for path, option in mounts if "--tmpfs" in option for word in ("--remount-ro", str(path))]


def _writable(path: Path) -> Mount:
    return path, ["--bind", str(path)]


def _read_only(path: Path) -> Mount:
    return path, ["--ro-bind", str(path)]


def _needed_from_tmp(tops: list[Path]) -> set[Path]:
    """The sandbox has a /tmp of its own, which would hide a project or a Python that lies in the real one."""
    places: list[str | Path] = [
        *tops,
        __file__,
        sys.prefix,
        expanded("~"),
        *os.environ.get("PATH", "").split(os.pathsep),
    ]
    inside = (path.relative_to(_TMP) for path in (real(each) for each in places if each) if _TMP in path.parents)
    return {_TMP / path.parts[0] for path in inside if (_TMP / path.parts[0]).exists()}


def _protected(top: Path, tidying: ExitStack) -> Iterator[Mount]:
    git, paths = top / ".git", [top / name for name in OUR_SETTINGS]
    if git.is_dir() and not is_placeholder(git):
        yield _writable(real(git))  # which keeps it from being renamed and made anew
        paths += (git / name for name in READ_ONLY_IN_GIT if name == "hooks" or (git / name).exists())
        if not (git / "commondir").exists():  # It would send git elsewhere for its config, and can have no placeholder.
            tidying.callback(_remove_file, git / "commondir")
    elif os.path.lexists(git) or not git_folder(top):
        paths.append(git)
    for path in map(real, paths):
        if path != real(environment.home()):  # which is hidden altogether
            hold_place(path, tidying)
            if path.exists():
                yield _read_only(path)


def guarded_in(workspace: Workspace) -> list[Path]:
    """Give the places among the writable folders where a change could make something run outside."""
    places = workspace.guarded_places()
    if workspace.contains(home := user_home()):
        with suppress(OSError):
            places += (real(path) for path in home.glob(".*"))
    return [place for place in dict.fromkeys(places) if workspace.contains(place)]


def _guarded(workspace: Workspace, so_far: list[Mount]) -> list[Mount]:
    settled = {path for path, _ in so_far}
    places = {place for place in guarded_in(workspace) if place.exists() and place not in settled}
    mounts = [_read_only(place) for place in places]
    locked = places | {path for path, option in so_far if option[0] == "--ro-bind" and workspace.contains(path)}
    # The folders on the way become mounts too, which keeps them from being renamed and made anew.
    on_the_way = {folder for place in places for folder in place.parents if workspace.contains(folder)}
    mounts += (_writable(folder) for folder in on_the_way - settled - locked if locked.isdisjoint(folder.parents))
    return mounts


def _remove_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _unseen_by_git(top: Path, temporary: Path) -> Iterator[Mount]:
    """Or `git add` would take a placeholder, and `git stash -u` would fail half way, unable to remove it."""
    names = [name for name in OUR_SETTINGS if is_placeholder(top / name)]
    if not names or not (git := git_folder(top)):
        return
    with suppress(OSError):
        exclude = real(common_folder(git)) / "info" / "exclude"
        if not os.path.lexists(exclude) and real(exclude) == exclude:
            exclude.parent.mkdir(exist_ok=True)
            exclude.touch()
        if exclude.is_file() and real(exclude) == exclude:
            with tempfile.NamedTemporaryFile(dir=temporary, delete=False) as ours:
                ours.write(exclude.read_bytes() + "\n".join(["", *names, ""]).encode())
            yield exclude, ["--ro-bind", ours.name]


def _hidden(workspace: Workspace, tops: list[Path]) -> Iterator[Mount]:
    config = workspace.root / ".wakeline" / "config.json"
    paths = [Path("/run"), *workspace.places_to_hide(), *_sockets()]
    with suppress(OSError):
        if config.is_file() and _HOLDS_KEYS.search(config.read_bytes()):
            paths.append(config)
    hidden = {path for path in map(real, paths) if os.path.exists(path) and path not in tops}  # noqa: PTH110
    shown = _needed_from_tmp(tops)
    for path in hidden:
        out_of_sight = _TMP in path.parents and not any(path.is_relative_to(each) for each in (*shown, *tops))
        if not out_of_sight and hidden.isdisjoint(path.parents):
            if not path.is_dir():
                yield path, ["--ro-bind", "/dev/null"]
            elif workspace.is_blocked(path):  # If it looked empty, git would commit its files as deleted.
                yield path, ["--perms", "0000", "--tmpfs"]
            else:
                yield path, ["--tmpfs"]
    # Skills bring scripts, and NixOS keeps its programs under /run.
    for path in (real(environment.skills_folder()), Path("/run/current-system")):
        if path.is_dir() and not hidden.isdisjoint(path.parents):
            yield _read_only(path)


def _npm_settings(hiding: Mount, temporary: Path) -> Mount | None:
    """Show the user's .npmrc without its credentials. If it were hidden, npm would ask the wrong registry."""
    path, _ = hiding
    if path != real(expanded("~/.npmrc")):
        return None
    with suppress(OSError):
        lines = [line for line in path.read_bytes().splitlines() if not _NPM_CREDENTIAL.search(line)]
        (temporary / "npmrc").write_bytes(b"\n".join(lines))
        return path, ["--ro-bind", str(temporary / "npmrc")]
    return None


def _sockets() -> Iterator[Path]:
    """Read-only does not stop a connection to one, and Docker's or an agent's would be a way out."""
    with suppress(OSError):
        for line in Path("/proc/net/unix").read_text(errors="surrogateescape").split("\n")[1:]:
            if (name := line.split(maxsplit=7)[7:]) and name[0].startswith("/") and not name[0].startswith("/dev/"):
                yield Path(name[0])
