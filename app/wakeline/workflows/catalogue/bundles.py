"""`.flow` bundles: a zip of a manifest and flows. One is read where it lies, and never unpacked to the disk."""

import io
import json
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from wakeline.config.formats.json_files import MAX_SETTINGS_BYTES, parse_json
from wakeline.core.errors import UsageError
from wakeline.core.json_values import as_list, as_object, as_text
from wakeline.core.text import one_line, size, some_of
from wakeline.core.values import Json
from wakeline.workflows.definition.program import Program
from wakeline.workflows.loading.loader import Document, load

LARGEST_BYTES = 75 * 1024**2
_LARGEST_UNPACKED_BYTES = 100_000_000
_MOST_MEMBERS = 5000
_BOUNDED_COMPRESSION = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # The other methods unpack without a bound.
_MANIFEST = "manifest.json"
_FORMAT_VERSION = "1"
_NAME = re.compile(r"[A-Za-z0-9][\w.+-]{0,99}", re.ASCII)  # what may become part of a file's name
_USUAL_MEMBER = re.compile(r"flows/([^/]+)\.json")


@dataclass(frozen=True, slots=True, kw_only=True)
class EntryPoint:
    """Its fields are those of the manifest."""

    flow_id: str
    name: str
    description: str
    interfaces: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Bundle:
    path: Path
    id: str
    version: str
    created: str
    entry_points: list[EntryPoint]
    default: str  # the id of a flow
    flows: dict[str, str]  # the zip's member for each flow's id
    metadata: Json

    @property
    def reference(self) -> str:
        return f"{self.id}@{self.version}"

    def flow_id_for(self, wanted: str, interface: str = "") -> str:
        """Return the id of the flow with that id, or of the entry point with that name.

        If nothing is wanted, return the default, unless only other entry points have the interface.
        """
        if not wanted:
            fitting = [entry.flow_id for entry in self.entry_points if interface in entry.interfaces]
            return fitting[0] if fitting and self.default not in fitting else self.default
        if wanted in self.flows:
            return wanted
        for entry in self.entry_points:
            if entry.name.casefold() == wanted.casefold():
                return entry.flow_id
        raise UsageError(f"{self.path} has no flow {wanted!r}. It has {some_of(list(self.flows))}.")

    def program(self, flow_id: str) -> Program:
        with _open_archive(self.path) as archive:

            def find(wanted: str) -> Document:
                if wanted not in self.flows:
                    raise UsageError("The bundle does not hold it.")
                source = f"{self.path}:{self.flows[wanted]}"
                return Document(_read_member(archive, self.flows[wanted], source), source)

            return load(find(flow_id), find)


def read_bundle(path: Path) -> Bundle:
    """Read and check the manifest. Raises UsageError."""
    with _open_archive(path) as archive:
        _check_members(path, archive.infolist())
        members = set(archive.namelist())
        if _MANIFEST not in members:
            raise UsageError(f"{path} has no {_MANIFEST} at its top.")
        manifest = _with_snake_case_keys(_read_member(archive, _MANIFEST, f"{path}:{_MANIFEST}"))
    format_version = as_text(manifest.get("bundle_format_version"))
    if format_version != _FORMAT_VERSION:
        raise UsageError(
            f'{path} has the bundle_format_version {one_line(format_version)!r}, and only "1" can be read.'
        )
    _check_listed_paths(path, manifest, members)
    flows = as_object(manifest.get("flows")) or _flows_in_usual_place(members)

    entry_points = [_read_entry_point(raw) for raw in as_list(manifest.get("entrypoints"))]
    ids = [entry.flow_id for entry in entry_points]
    default = as_text(manifest.get("default_entrypoint")) or next(iter(ids), "")
    if not ids or len(set(ids)) < len(ids) or default not in ids:
        raise UsageError(f"{path} needs one or more entry points, none twice, with its default among them.")
    for flow_id in ids:
        if flow_id not in flows:
            raise UsageError(f"{path} does not hold the flow of its entry point {one_line(flow_id)!r}.")
    return Bundle(
        path=path,
        id=_checked_name(f"{path}: its bundle_id", as_text(manifest.get("bundle_id")).strip()),
        version=_checked_name(
            f"{path}: its bundle_version", as_text(manifest.get("bundle_version")).strip() or "0.0.0"
        ),
        created=as_text(manifest.get("created_at")),
        entry_points=entry_points,
        default=default,
        flows=flows,
        metadata=as_object(manifest.get("metadata")),
    )


def _with_snake_case_keys(raw: Any) -> Json:
    def to_snake_case(key: str) -> str:
        return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)

    return {to_snake_case(key): value for key, value in as_object(raw).items()}


def _check_listed_paths(path: Path, manifest: Json, members: set[str]) -> None:
    for section in ("flows", "assets", "artifacts"):
        for member in map(as_text, as_object(manifest.get(section)).values()):
            if not _is_safe_path(member):
                raise UsageError(f"{path}: its manifest names an unsafe path: {one_line(member, 200)}")
            if section == "flows" and member not in members:
                raise UsageError(f"{path}: its manifest names {member}, which it does not hold.")


def _flows_in_usual_place(members: set[str]) -> dict[str, str]:
    matches = map(_USUAL_MEMBER.fullmatch, sorted(members))
    return {match[1]: match[0] for match in matches if match}


def _read_entry_point(raw: Any) -> EntryPoint:
    fields = _with_snake_case_keys(raw)
    return EntryPoint(
        flow_id=as_text(fields.get("flow_id")),
        name=as_text(fields.get("name")),
        description=as_text(fields.get("description")),
        interfaces=[as_text(interface) for interface in as_list(fields.get("interfaces"))],
    )


def _checked_name(what: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(f"{what} must be letters, digits and . _ + -, not {one_line(name)!r}.")
    return name


def pack(program: Program, bundle_id: str, version: str) -> bytes:
    """Return a bundle of the program's flows, whose one entry point is the root."""
    root = program.root
    members = {}
    for number, flow_id in enumerate(program.flows):
        stem = flow_id if _NAME.fullmatch(flow_id) else f"_{number}"
        members[flow_id] = f"flows/{stem}.json"
    entry = EntryPoint(flow_id=root.id, name=root.name, description=root.description, interfaces=root.interfaces)
    manifest = {
        "bundle_format_version": _FORMAT_VERSION,
        "bundle_id": _checked_name("--id", bundle_id),
        "bundle_version": _checked_name("--version", version),
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "entrypoints": [asdict(entry)],
        "default_entrypoint": root.id,
        "flows": members,
        "assets": {},
        "artifacts": {},
        "metadata": {},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
        for flow_id, member in members.items():
            archive.writestr(member, json.dumps(program.flows[flow_id].raw, separators=(",", ":")))
    return buffer.getvalue()


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open the file. A fault in it becomes a UsageError, whether it is met now or while it is read."""
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file.")
        if path.stat().st_size > LARGEST_BYTES:
            raise UsageError(f"{path} is over the limit of 75 MiB for a bundle.")
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise UsageError(f"{path} is not a sound .flow bundle ({error}). `wakeline flow pack` makes one.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror or error}.") from error


def _read_member(archive: zipfile.ZipFile, member: str, source: str) -> Any:
    """Return the JSON in a member. `source` names it in errors."""
    with archive.open(member) as file:
        return parse_json(file.read(MAX_SETTINGS_BYTES + 1), source)


def _is_safe_path(name: str) -> bool:
    parts = name.removesuffix("/").split("/")
    if any(part in ("", ".", "..") for part in parts):
        return False
    return not re.search(r"[\\\0]|^[A-Za-z]:", name)


def _check_members(path: Path, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > _MOST_MEMBERS:
        raise UsageError(f"{path} holds over {_MOST_MEMBERS:,} files, the limit.")
    unpacked_bytes = sum(member.file_size for member in members)
    if unpacked_bytes > _LARGEST_UNPACKED_BYTES:
        raise UsageError(
            f"{path} unpacks to {size(unpacked_bytes)}, over the limit of {size(_LARGEST_UNPACKED_BYTES)}."
        )
    for member in members:
        unix_mode = member.external_attr >> 16
        if not _is_safe_path(member.filename) or stat.S_ISLNK(unix_mode):
            raise UsageError(f"{path} holds an unsafe path: {one_line(member.filename, 200)}")
        if member.compress_type not in _BOUNDED_COMPRESSION:
            raise UsageError(f"{path}: {member.filename} must be stored or deflated.")
