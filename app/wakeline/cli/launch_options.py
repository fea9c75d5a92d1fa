"""From parsed arguments to a Launch."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any, get_args

from wakeline.config.environment import expand_user
from wakeline.config.models.addresses import parse_address
from wakeline.config.session_settings import SETTINGS, SWITCH_WORDS, parse_setting
from wakeline.core.errors import UsageError
from wakeline.core.values import BUILT_IN_AGENTS, Approvals, Effort, Settings
from wakeline.host.launch import Launch

_CHOICES = {"agent": BUILT_IN_AGENTS, "approvals": get_args(Approvals), "effort": get_args(Effort)}


def workspace_of(args: Namespace) -> Path:
    try:
        workspace = expand_user(args.workspace or ".").resolve()
    except (FileNotFoundError, RuntimeError):
        raise UsageError(f"The folder {args.workspace or 'that you are in'} does not exist.") from None
    if not workspace.is_dir():
        raise UsageError(f"The workspace {workspace} is not a folder. Check --workspace.")
    return workspace


def from_here(reference: str) -> str:
    """A flow's path starts at the current folder, which may not be the workspace."""
    path = reference.rpartition(":")[0] if ".flow:" in reference else reference
    is_path = ("/" in path or path.lower().endswith((".json", ".flow"))) and os.path.isfile(path)  # noqa: PTH113
    return str(Path(reference).absolute()) if is_path else reference


def _setting(name: str, text: str) -> Any:
    """Read a flag. The usual ones are read without pydantic, which would delay the first frame and the worker."""
    if isinstance(getattr(Settings(), name), bool) and text in SWITCH_WORDS:
        return SWITCH_WORDS[text]
    if text in _CHOICES.get(name, ()):
        return text
    return parse_setting(name, text, f"--{name.replace('_', '-')}")


def launch_of(args: Namespace) -> Launch:
    given = {name: value for name, value in vars(args).items() if value is not None}
    flags: dict[str, Any] = {name: given[name].strip() for name in ("provider", "model") if name in given}
    flags |= {name: _setting(name, given[name]) for name in SETTINGS if name in given}
    if flags.get("agent", "react") not in BUILT_IN_AGENTS:
        flags["agent"] = from_here(flags["agent"])
    if "base_url" in given:
        flags["base_url"] = parse_address(given["base_url"], "--base-url")
    if given.get("no_state") and (given.get("resume") or given.get("state_file")):
        raise UsageError("--no-state keeps no sessions, so it cannot go with --resume or --state-file.")
    return Launch(
        workspace_of(args),
        "workspace" in given,
        flags,
        given.get("state_file"),
        given.get("no_state", False),
        given.get("resume") or given.get("session"),
        given.get("trust", False),
        tuple(given.get("allow", ())),
        parse_address(given["gateway_url"], "--gateway-url") if "gateway_url" in given else None,
        given.get("gateway_token"),
    )
