"""From parsed arguments to a Launch."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any, get_args

from wakeline.cli.arguments import PICK_SESSION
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


def optional_path(text: str | None) -> Path | None:
    return expand_user(text).absolute() if text else None


def absolute_flow_reference(reference: str) -> str:
    """Make a flow's path absolute, since it starts at the current folder and not the workspace. Leave a name alone."""
    path = reference.rpartition(":")[0] if ".flow:" in reference else reference
    looks_like_path = "/" in path or path.lower().endswith((".json", ".flow"))
    if looks_like_path and os.path.isfile(path):  # noqa: PTH113
        return str(Path(reference).absolute())
    return reference


def _parse_flag(name: str, text: str) -> Any:
    """Read a flag. The usual ones are read without pydantic, which would delay the first frame and the worker."""
    if isinstance(getattr(Settings(), name), bool) and text in SWITCH_WORDS:
        return SWITCH_WORDS[text]
    if text in _CHOICES.get(name, ()):
        return text
    return parse_setting(name, text, f"--{name.replace('_', '-')}")


def _settings_in(options: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of Settings that the command line sets."""
    settings: dict[str, Any] = {name: options[name].strip() for name in ("provider", "model") if name in options}
    settings |= {name: _parse_flag(name, options[name]) for name in SETTINGS if name in options}
    if "agent" in settings and settings["agent"] not in BUILT_IN_AGENTS:
        settings["agent"] = absolute_flow_reference(settings["agent"])
    if "base_url" in options:
        settings["base_url"] = parse_address(options["base_url"], "--base-url")
    return settings


def _require_a_way_to_pick(args: Namespace) -> None:
    advice = "Give it an id, a name or last. `wakeline sessions list` shows them."
    if args.prompt is not None or args.text:
        raise UsageError(f"--resume alone opens a list to pick from, so it cannot go with a message. {advice}")
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError(f"--resume alone opens a list to pick from, which needs a terminal. {advice}")


def launch_of(args: Namespace) -> Launch:
    # Each command has only some of the options.
    options = {name: value for name, value in vars(args).items() if value is not None}
    flags = _settings_in(options)
    if options.get("no_state") and (options.get("resume") or options.get("state_file")):
        raise UsageError("--no-state keeps no sessions, so it cannot go with --resume or --state-file.")
    if options.get("resume") is PICK_SESSION:
        _require_a_way_to_pick(args)
        del options["resume"]
    return Launch(
        workspace=workspace_of(args),
        workspace_given="workspace" in options,
        flags=flags,
        state_file=options.get("state_file"),
        no_state=options.get("no_state", False),
        resume=options.get("resume") or options.get("session"),
        trust=options.get("trust", False),
        allow=tuple(options.get("allow", ())),
        gateway_url=parse_address(options["gateway_url"], "--gateway-url") if "gateway_url" in options else None,
        gateway_token=options.get("gateway_token"),
    )
