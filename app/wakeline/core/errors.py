"""Failures that are expected. Each message names the cause and the next step."""


class WakelineError(Exception):
    """Shown to the user as it is, without a traceback."""

    exit_code = 1


class UsageError(WakelineError):
    """Wrong flags, config or rules: nothing ran."""

    exit_code = 2


class StorageError(WakelineError):
    """A ledger, blob or state file could not be read or written."""


class ToolError(Exception):
    """A call that cannot be carried out. The message goes to the model, so it teaches the next move."""
