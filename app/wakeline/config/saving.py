"""Changing the user's config.json, and nothing in it but what was asked for."""

import json

from wakeline.config.config import user_config_path
from wakeline.config.files import locked, read_object, write_private
from wakeline.config.schema import SCHEMA, checked
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.values import Json


def save_config(changes: Json) -> None:
    """`changes` is laid over the file, and a None in it removes that field. An unreadable file is left alone."""

    def refuse(problem: str) -> None:
        raise UsageError(problem.replace(", so it is ignored", ""))

    checked(changes, SCHEMA, refuse)
    path = user_config_path()
    try:
        with locked(path.with_suffix(".lock")):
            before = read_object(path)
            if (after := _changed(before, changes)) != before:
                text = json.dumps(after, indent=2, ensure_ascii=False) + "\n"
                write_private(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise StorageError(f"Cannot write to {path}: {error.strerror}.") from error


def _changed(data: Json, changes: Json) -> Json:
    result = dict(data)
    for name, value in changes.items():
        if isinstance(value, dict):
            value = _changed(data[name] if isinstance(data.get(name), dict) else {}, value) or None
        if value is None:
            result.pop(name, None)
        else:
            result[name] = value
    return result
