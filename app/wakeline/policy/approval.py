"""Whether a call that no rule blocks may run without asking."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from wakeline.config.workspace import Workspace
from wakeline.core.intent import Intent
from wakeline.core.values import Approvals, Grant
from wakeline.policy import shell
from wakeline.policy.command_forms import TooTangledError, readings_of
from wakeline.policy.grants import covers_command, prefix_to_offer
from wakeline.policy.read_only import READ_ONLY, read_only_name

_MOST_FOLDERS = 16
_PRINTS_A_COMMITTED_FILE = re.compile(r"git (show|cat-file|blame|annotate) (.*)")


@dataclass(frozen=True, slots=True)
class Allowed:
    by: Literal["mode", "grant", "user"]
    detail: str


@dataclass(frozen=True, slots=True)
class Ask:
    reason: str
    always: tuple[Grant, ...] = ()


@dataclass(frozen=True, slots=True)
class Approver:
    mode: Approvals
    workspace: Workspace
    grants: Sequence[Grant] = ()
    revoked: Collection[str] = ()  # read-only commands that ask all the same
    all_approved: bool = False
    unreadable: Sequence[str] = ()  # why settings that may hold a guard could not be read

    @property
    def why_all_asks(self) -> str:
        return f"Every call asks until your settings can be read. {self.unreadable[0]}"

    def decide(self, tool: str, intent: Intent) -> Allowed | Ask:
        if intent.sandbox == "leaves":  # in every mode, or the model could switch the sandbox off by itself
            return Ask("It asks to leave the sandbox, for the network and all your files.")
        if self.unreadable:
            return Ask(self.why_all_asks)
        if intent.confirm:
            return Ask("The call asks for your confirmation.")
        prints_old_secrets = intent.sandbox == "inside" and self._prints_a_committed_secret_file(intent)
        if intent.sandbox == "inside" and self.mode != "strict" and not (intent.irreversible or prints_old_secrets):
            return Allowed("mode", "it runs in the sandbox")
        if self.mode == "auto" and intent.sandbox != "unavailable":
            return Allowed("mode", "auto mode")
        if intent.effect == "plan":  # "All" was said of other calls, and plan mode is there to show the plan.
            granted = next((grant for grant in self.grants if (grant.kind, grant.pattern) == ("tool", tool)), None)
            return Allowed("grant", str(granted)) if granted else Ask("Nothing is changed until you accept it.")
        if self.all_approved:
            return Allowed("user", 'answered "all" earlier')
        if intent.caution:
            return Ask(intent.caution)
        if prints_old_secrets:
            return Ask("It prints a committed secret file, whose old values cannot all be masked.")
        if intent.path and intent.effect != "command":
            if self.workspace.may_hold_secrets(intent.path):
                return Ask("Files like this usually hold secrets.")
            if intent.effect == "edit" and self.workspace.is_guarded(intent.path):
                return Ask("Other programs run this file, or it controls git or wakeline.")
        for grant in self.grants:
            subject = {"tool": tool, "host": intent.host, "code": intent.code}.get(grant.kind)
            if subject and fnmatchcase(subject, grant.pattern):
                return Allowed("grant", str(grant))
        if intent.effect == "command":
            verdict = Ask("", (Grant("code", intent.code),)) if intent.code else self._decide_command(intent)
            if isinstance(verdict, Ask) and intent.sandbox == "unavailable":
                return replace(verdict, reason="There is no sandbox here, so it would run with all your rights.")
            if isinstance(verdict, Ask) and intent.irreversible:
                return replace(verdict, reason=intent.irreversible)
            return verdict
        if intent.effect == "read" and self.mode != "strict":
            return Allowed("mode", f"{self.mode} mode allows reads in the workspace")
        if intent.effect == "session" and self.mode != "strict":
            return Allowed("mode", "it changes nothing in the workspace")
        if intent.effect == "edit" and self.mode == "edits":
            inside = intent.remote or (intent.path and intent.path.is_relative_to(self.workspace.root))
            return Allowed("mode", "edits mode allows edits in the workspace") if inside else Ask("It is in a mount.")
        if intent.effect == "edit":
            return Ask("", (Grant("tool", "write_file"), Grant("tool", "edit_file")))
        return Ask("", (Grant("host", intent.host) if intent.host else Grant("tool", tool),))

    def only_reads(self, intent: Intent) -> bool:
        if intent.effect == "command" and not intent.code:
            return isinstance(Approver("ask", self.workspace)._decide_command(intent), Allowed)
        return intent.effect != "edit" and intent.repeatable

    def _prints_a_committed_secret_file(self, intent: Intent) -> bool:
        """The values in a secret file are masked because they are known. Those in git's history are not known."""
        if "git" not in intent.command:
            return False
        root = self.workspace.root
        try:
            readings = readings_of(intent.command, root, os.path.relpath(intent.path or root, root))
        except TooTangledError:
            return True
        for reading in readings:
            if match := _PRINTS_A_COMMITTED_FILE.match(reading.text):
                names = [word for word in match[2].split() if not word.startswith("-")]
                if match[1] in ("show", "cat-file"):  # Without `revision:` they print a diff, which is masked.
                    names = [re.sub(r"(?<![^/])[^/]*:", "", name) for name in names if ":" in name]
                if any(self.workspace.may_hold_secrets(Path(os.path.normpath(root / name))) for name in names):
                    return True
        return False

    def _decide_command(self, intent: Intent) -> Allowed | Ask:
        line = shell.split(intent.command)
        if line.doubt or not line.commands:
            return Ask(f"It has {line.doubt}, so it always asks." if line.doubt else "")
        folders = {intent.path or self.workspace.root}
        reasons: list[str] = []
        unknown: list[list[str]] = []
        for command in line.commands:
            words = [word.text for word in command]
            grant = next((grant for grant in self.grants if covers_command(grant, words)), None)
            checkable = not grant and not intent.remote and self.mode != "strict" and len(folders) <= _MOST_FOLDERS
            name = read_only_name(command, folders, self.workspace) if checkable else None
            if grant or (name and name not in self.revoked):
                reasons.append(str(grant) if grant else f"read-only `{name}`")
            else:
                unknown.append(words)
            if words[0] == "cd" and len(folders) <= _MOST_FOLDERS:
                # It may fail or be in a subshell, so what follows could run in either place.
                target = os.path.expanduser(words[-1])  # noqa: PTH111
                for resolve in (os.path.realpath, os.path.normpath):
                    folders |= {Path(resolve(folder / target)) for folder in folders if (folder / target).is_dir()}
                if command[-1].glob or not all(map(self.workspace.contains, folders)):
                    return Ask("It changes to a folder that is not checked.")
        if not unknown:
            by_grant = any(not reason.startswith("read-only") for reason in reasons)
            return Allowed("grant" if by_grant else "mode", ", ".join(dict.fromkeys(reasons)))
        prefixes = [prefix_to_offer(words) for words in unknown]
        # A read-only command that asks does so for its path or options, which a grant for its name would wave through.
        if not all(prefixes) or (self.mode != "strict" and any(prefix in READ_ONLY for prefix in prefixes)):
            return Ask("")
        return Ask("", tuple(Grant("command", prefix) for prefix in dict.fromkeys(prefixes) if prefix))
