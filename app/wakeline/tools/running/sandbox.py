"""Confining a command with bubblewrap: it writes only to the workspace, and sees neither keys nor our network."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from wakeline.config import environment
from wakeline.config.allowed_hosts import AllowedHosts
from wakeline.config.environment import expanded
from wakeline.config.git import common_folder
from wakeline.config.workspace import PLACEHOLDER_JSON, PLACEHOLDER_MODE, Workspace, git_folder, is_placeholder
from wakeline.tools.running.loopback import Loopback
from wakeline.tools.running.processes import Survivor
from wakeline.tools.running.sandbox_proxy import SandboxProxy

ON_LINUX = sys.platform == "linux"
_WALLS = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--cap-drop", "ALL")
# A change to one of these would make git or wakeline run something outside.
_SETTINGS = (".wakeline", ".mcp.json")
_GIT_SETTINGS = ("hooks", "config", "config.worktree", "commondir", "modules", "worktrees")
READ_ONLY_IN_GIT = (*_GIT_SETTINGS, "objects/pack", "lfs")  # The last two hold history, and are too large to copy.
_KEYS_AT_HOME = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".netrc", ".git-credentials", ".npmrc", ".pypirc"),
    *(".pgpass", ".config/gh", ".config/gcloud", ".cache/huggingface/token", ".wakeline", ".abstract", ".abstractcode"),
)
_HOLDS_KEYS = re.compile(rb'"(?:apiKey|headers|env)"')
_TMP = Path("/tmp")

Mount = tuple[Path, list[str]]  # where, and bubblewrap's option for it without that last argument


@dataclass
class Confinement:
    """For one process. Release it once that has ended."""

    prefix: list[str] = field(default_factory=list)  # of its command line
    variables: dict[str, str] = field(default_factory=dict)
    tidying: ExitStack = field(default_factory=ExitStack)

    def release(self) -> None:
        self.tidying.close()


class Sandbox:
    def __init__(self, hosts: Callable[[], Sequence[str]] = tuple) -> None:
        """`hosts` gives what config allows commands to reach, as it stands."""
        self.hosts = hosts
        self._loopback: Loopback | None = None
        self._proxy: SandboxProxy | None = None
        self.read_only: dict[str, list[Path]] = {}  # by call: what it must not change, though it is in the workspace
        self._temporary: tempfile.TemporaryDirectory[str] | None = None

    @cached_property
    def problem(self) -> str:
        """Why there can be none here. Found by trying."""
        if not ON_LINUX:
            return "it needs Linux"
        if not (program := shutil.which("bwrap")):
            return "bubblewrap (bwrap) is not installed"
        self._program = program
        try:
            trial = subprocess.run(
                [program, *_WALLS, "true"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap cannot be run ({error})"
        said = " ".join(trial.stderr.decode(errors="replace").split())[:200]
        return f"bubblewrap fails here ({said})" if trial.returncode else ""

    @cached_property
    def network_problem(self) -> str:
        """Why commands can share no loopback here, so that each has its own and reaches no host. Found by trying."""
        if self.problem:
            return self.problem
        try:
            self._loopback = Loopback(self._program)
        except OSError as error:
            return str(error)
        return ""

    def take_refusals(self) -> dict[str, str]:
        """Give the hosts refused since the last time: each the entry that would allow it, and its description."""
        return self._proxy.take_refusals() if self._proxy else {}

    def _joining(self) -> tuple[list[str], dict[str, str]]:
        """Give the start of the command line, and the variables, that put a command on the session's loopback."""
        if self.network_problem or not self._loopback:
            return [self._program, *_WALLS], {}
        if not self._proxy:
            self._proxy = SandboxProxy(self._loopback, lambda: AllowedHosts.of(self.hosts()))
        self._proxy.forward_local_ports()
        # What bubblewrap shares is the network that it is started in, which by then is the session's.
        return [*self._loopback.prefix, self._program, *_WALLS, "--share-net"], self._proxy.variables

    def confine(self, workspace: Workspace, folder: Path, call_id: str = "") -> Confinement:
        assert not self.problem
        if not self._temporary:
            self._temporary = tempfile.TemporaryDirectory(prefix="wakeline-", ignore_cleanup_errors=True)
            self._sweeper = Survivor('rm -rf -- "$1"', self._temporary.name)
        # In /tmp itself some names are taken, and read-only.
        Path(self._temporary.name, "tmp/.tmp").mkdir(parents=True, exist_ok=True)
        start, variables = self._joining()
        variables |= {"TMPDIR": "/tmp/.tmp", "XDG_CACHE_HOME": "/tmp/.cache", "npm_config_cache": "/tmp/.cache/npm"}
        variables["GIT_CONFIG_PARAMETERS"] = "'gc.auto=0' 'maintenance.auto=false'"  # They could write no pack.
        tops = [workspace.root, *workspace.mounts.values()]
        with ExitStack() as tidying:
            mounts: list[Mount] = [(_TMP, ["--bind", f"{self._temporary.name}/tmp"])]
            mounts += (_read_only(path) for path in _needed_from_tmp(tops))
            mounts += ((top, ["--bind", str(top)]) for top in tops)
            mounts += (mount for top in tops for mount in _protected(top, tidying))
            mounts += (_read_only(path) for path in self.read_only.get(call_id, ()) if path.exists())
            scratch = Path(tidying.enter_context(tempfile.TemporaryDirectory(dir=self._temporary.name)))
            mounts += (mount for top in tops for mount in _unseen_by_git(top, scratch))
            mounts += _hidden(workspace, tops)
            # A mount covers those made beneath it before, so they go from the top down.
            mounts.sort(key=lambda mount: len(mount[0].parts))
            options = [word for path, option in mounts for word in (*option, str(path))]
            options += (
                word for path, option in mounts if option == ["--tmpfs"] for word in ("--remount-ro", str(path))
            )
            prefix = [*start, *options, "--die-with-parent", "--chdir", str(folder), "--"]
            return Confinement(prefix, variables, tidying.pop_all())

    def close(self) -> None:
        if self._proxy:
            self._proxy.close()
        if self._loopback:
            self._loopback.close()
        self._proxy = self._loopback = None
        if self._temporary:
            self._temporary.cleanup()
            self._sweeper.dismiss()
            self._temporary = None


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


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
    inside = (path.relative_to(_TMP) for path in (_real(each) for each in places if each) if _TMP in path.parents)
    return {_TMP / path.parts[0] for path in inside if (_TMP / path.parts[0]).exists()}


def _protected(top: Path, tidying: ExitStack) -> Iterator[Mount]:
    git, paths = top / ".git", [top / name for name in _SETTINGS]
    if git.is_dir() and not is_placeholder(git):
        yield _real(git), ["--bind", str(_real(git))]  # which keeps it from being renamed and made anew
        paths += (git / name for name in READ_ONLY_IN_GIT if name == "hooks" or (git / name).exists())
        if not (git / "commondir").exists():  # It would send git elsewhere for its config, and can have no placeholder.
            tidying.callback(_remove_file, git / "commondir")
    elif os.path.lexists(git) or not git_folder(top):
        paths.append(git)
    for path in map(_real, paths):
        if path != _real(environment.home()):  # which is hidden altogether
            _hold_place(path, tidying)
            yield from [_read_only(path)] * path.exists()


def _remove_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _hold_place(path: Path, tidying: ExitStack) -> None:
    """Only what exists can be made read-only. So something empty stands there while any sandbox needs it."""

    def leave(descriptor: int) -> None:
        os.close(descriptor)
        _remove_placeholder(path)

    while True:
        with suppress(OSError):  # It is there already, or nothing can be made here.
            _make_placeholder(path)
        if not is_placeholder(path):
            return
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            tidying.callback(leave, descriptor)
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return


def _make_placeholder(path: Path) -> None:
    if path.suffix != ".json":
        path.mkdir(PLACEHOLDER_MODE)
        return
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PLACEHOLDER_MODE), "wb") as file:
        file.write(PLACEHOLDER_JSON)  # for whatever reads every JSON file


def _unseen_by_git(top: Path, temporary: Path) -> Iterator[Mount]:
    """Or `git add` would take a placeholder, and `git stash -u` would fail half way, unable to remove it."""
    names = [name for name in _SETTINGS if is_placeholder(top / name)]
    if not names or not (git := git_folder(top)):
        return
    with suppress(OSError):
        exclude = _real(common_folder(git)) / "info" / "exclude"
        if not os.path.lexists(exclude) and _real(exclude) == exclude:
            exclude.parent.mkdir(exist_ok=True)
            exclude.touch()
        if exclude.is_file() and _real(exclude) == exclude:
            with tempfile.NamedTemporaryFile(dir=temporary, delete=False) as ours:
                ours.write(exclude.read_bytes() + "\n".join(["", *names, ""]).encode())
            yield exclude, ["--ro-bind", ours.name]


def _remove_placeholder(path: Path) -> None:
    with suppress(OSError), ExitStack() as stack:
        if is_placeholder(path):
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.rmdir() if path.is_dir() else path.unlink()


def remove_placeholders(top: Path) -> None:
    """Those that a crash left."""
    for name in (*_SETTINGS, ".git/hooks", ".git"):
        _remove_placeholder(top / name)


def _hidden(workspace: Workspace, tops: list[Path]) -> Iterator[Mount]:
    home = expanded("~")
    config = workspace.root / ".wakeline" / "config.json"
    paths = [Path("/run"), *workspace.own, *workspace.blocked, *(home / name for name in _KEYS_AT_HOME), *_sockets()]
    with suppress(OSError):
        paths += [config] * bool(config.is_file() and _HOLDS_KEYS.search(config.read_bytes()))
    real = {path for path in map(_real, paths) if os.path.exists(path) and path not in tops}  # noqa: PTH110
    shown = _needed_from_tmp(tops)
    for path in real:
        out_of_sight = _TMP in path.parents and not any(path.is_relative_to(each) for each in (*shown, *tops))
        if not out_of_sight and real.isdisjoint(path.parents):
            yield path, ["--tmpfs"] if path.is_dir() else ["--ro-bind", "/dev/null"]
    # Skills bring scripts, and NixOS keeps its programs under /run.
    for path in (_real(environment.skills_folder()), Path("/run/current-system")):
        yield from [_read_only(path)] * (path.is_dir() and not real.isdisjoint(path.parents))


def _sockets() -> Iterator[Path]:
    """Read-only does not stop a connection to one, and Docker's or an agent's would be a way out."""
    with suppress(OSError):
        for line in Path("/proc/net/unix").read_text(errors="surrogateescape").split("\n")[1:]:
            if (name := line.split(maxsplit=7)[7:]) and name[0].startswith("/") and not name[0].startswith("/dev/"):
                yield Path(name[0])
