"""Reading the JSON files that people edit, with errors that name the file."""

from pathlib import Path
from typing import Any

from wakeline.core.errors import UsageError

MAX_SETTINGS_BYTES = 5_000_000


def read_json(path: Path) -> Any:
    """Read a file that a person edits. The error names the file, and the line and column where there are any."""
    return parse_json(_read_up_to_limit(path), str(path))


def read_object(path: Path) -> dict[str, Any]:
    """Read a file that must hold one object, which is empty if the file is missing or holds only comments."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:  # A folder that cannot be entered may well hold the file.
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    data = parse_json(read_settings_bytes(path), str(path))
    if not isinstance(data, dict):
        raise UsageError(f"{path} must hold one JSON object.")
    return data


def read_settings_bytes(path: Path) -> bytes:
    """Read a file of settings. One that holds nothing but comments is given an empty object after them."""
    from wakeline.config.formats.json_layout import is_blank

    data = _read_up_to_limit(path)
    if is_blank(data.decode("utf-8-sig", "replace")):
        data += b"\n{}\n" if data.strip() else b"{}\n"
    return data


def _read_up_to_limit(path: Path) -> bytes:
    """Read no more of a file than it takes to see that it is over the limit."""
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file.")
        with path.open("rb") as file:
            return file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error


def parse_json(data: bytes, source: str) -> Any:
    """Read JSON that a person wrote, which may have comments and trailing commas. `source` names it in errors."""
    from wakeline.config.formats import jsonc

    if len(data) > MAX_SETTINGS_BYTES:
        raise UsageError(f"{source} is over the limit of 5 MB.")
    try:
        return jsonc.loads(data.decode("utf-8-sig"), source)
    except UnicodeDecodeError as error:
        raise UsageError(f"{source} is not UTF-8 text. Save it as UTF-8.") from error
