"""From parsed arguments to a Launch."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from wakeline.config.schema import SETTINGS
from wakeline.config.settings import parse_address, parse_setting
from wakeline.core.errors import UsageError
from wakeline.host.launch import Launch


def workspace_of(args: Namespace) -> Path:
    try:
        workspace = Path(args.workspace or ".").expanduser().resolve()
    except (FileNotFoundError, RuntimeError):
        raise UsageError(f"The folder {args.workspace or 'that you are in'} does not exist.") from None
    if not workspace.is_dir():
        raise UsageError(f"The workspace {workspace} is not a folder. Check --workspace.")
    return workspace


def launch_of(args: Namespace) -> Launch:
    given = {name: value for name, value in vars(args).items() if value is not None}
    flags: dict[str, Any] = {name: given[name].strip() for name in ("provider", "model") if name in given}
    flags |= {
        name: parse_setting(name, given[name], f"--{name.replace('_', '-')}") for name in SETTINGS if name in given
    }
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
