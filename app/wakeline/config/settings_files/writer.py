"""Changing a settings file, and nothing in it but what was asked for."""

import codecs
import os
from pathlib import Path
from typing import Any

from wakeline.config.disk.private_files import locked, write_private
from wakeline.config.environment import user_config_path
from wakeline.config.formats.json_edits import edit_json
from wakeline.config.formats.json_files import parse_json, read_object, read_settings_bytes
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.values import Json


def save_config(changes: Json) -> None:
    """Lay `changes` over the user's file. A None removes its field. A file that cannot be read is left alone."""
    from wakeline.config.settings_files.reader import check_settings

    if problems := check_settings(changes).problems:
        raise UsageError(problems[0].text)
    path = user_config_path()
    try:
        with locked(path.with_suffix(".lock")):
            before = read_object(path)
            after = _apply_changes(before, changes)
            if after != before:
                write_private(path, rewrite_json(path, after))
    except OSError as error:
        raise StorageError(f"Cannot write to {path}: {error.strerror}.") from error


def rewrite_json(path: Path, data: Any) -> bytes:
    """Return the bytes with which the file would hold `data`, and still have its comments and its layout."""
    old = read_settings_bytes(path) if os.path.lexists(path) else b"{}\n"
    before = parse_json(old, str(path))
    new = edit_json(old.decode("utf-8-sig"), before, data).encode(errors="backslashreplace")
    if old.startswith(codecs.BOM_UTF8):
        new = codecs.BOM_UTF8 + new
    parse_json(new, f"The changed {path}")  # Never save what could not be read again, such as a file past the limit.
    return new


def _apply_changes(data: Json, changes: Json) -> Json:
    result = dict(data)
    for name, value in changes.items():
        if isinstance(value, dict):
            earlier = data[name] if isinstance(data.get(name), dict) else {}
            value = _apply_changes(earlier, value) or None  # An object that is left empty is removed.
        if value is None:
            result.pop(name, None)
        else:
            result[name] = value
    return result
