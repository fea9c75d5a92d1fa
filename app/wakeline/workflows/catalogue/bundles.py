"""`.flow` bundles: a zip of a manifest and flows. One is read where it lies, and never unpacked to the disk."""

import io
import json
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from wakeline.config.files import MAX_SETTINGS_BYTES, parse_json
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line, size, some_of
from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import as_list, as_object, as_text
from wakeline.workflows.definition.program import Document, Program, load

LARGEST_BYTES = 75 * 1024**2
LARGEST_UNPACKED_BYTES = 100_000_000
_MOST_MEMBERS = 5000
_NAME = re.compile(r"[A-Za-z0-9][\w.+-]{0,99}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Bundle:
    path: Path
    id: str
    version: str
    created: str
    entrypoints: list[Json]
    default: str
    flows: dict[str, str]  # the member of each, by id
    metadata: Json

    @property
    def reference(self) -> str:
        return f"{self.id}@{self.version}"

    def entry(self, wanted: str = "", interface: str = "") -> str:
        """A flow's id, from that or from an entry point's name. By default, one with `interface` if there is one."""
        if not wanted:
            fitting = [each["flow_id"] for each in self.entrypoints if interface in each["interfaces"]]
            return self.default if self.default in fitting or not fitting else str(fitting[0])
        named = (each["flow_id"] for each in self.entrypoints if each["name"].casefold() == wanted.casefold())
        if found := wanted if wanted in self.flows else next(named, ""):
            return found
        raise UsageError(f"{self.path} has no flow {wanted!r}. It has {some_of(list(self.flows))}.")

    def program(self, flow_id: str) -> Program:
        with _opened(self.path) as archive:

            def document(wanted: str) -> Document:
                if wanted not in self.flows:
                    raise UsageError("The bundle does not hold it.")
                source = f"{self.path}:{self.flows[wanted]}"
                return _read(archive, self.flows[wanted], source), source

            return load(document(flow_id), document)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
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


def _read(archive: zipfile.ZipFile, member: str, source: str) -> Any:
    with archive.open(member) as file:
        return parse_json(file.read(MAX_SETTINGS_BYTES + 1), source)


def _is_safe(name: str) -> bool:
    parts = name.removesuffix("/").split("/")
    return not {"", ".", ".."}.intersection(parts) and not re.search(r"[\\\0]|^[A-Za-z]:", name)


def _check_members(path: Path, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > _MOST_MEMBERS:
        raise UsageError(f"{path} holds over {_MOST_MEMBERS:,} files, the limit.")
    if (unpacked := sum(each.file_size for each in members)) > LARGEST_UNPACKED_BYTES:
        raise UsageError(f"{path} unpacks to {size(unpacked)}, over the limit of {size(LARGEST_UNPACKED_BYTES)}.")
    for member in members:
        if not _is_safe(member.filename) or stat.S_ISLNK(member.external_attr >> 16):
            raise UsageError(f"{path} holds an unsafe path: {one_line(member.filename, 200)}")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # Others unpack without a bound.
            raise UsageError(f"{path}: {member.filename} must be stored or deflated.")


def _snake_case(given: Any) -> Json:
    return {re.sub("[A-Z]", lambda x: f"_{x[0].lower()}", key): value for key, value in as_object(given).items()}


def check_name(what: str, name: str) -> str:
    """It becomes part of a file's name."""
    if not _NAME.fullmatch(name):
        raise UsageError(f"{what} must be letters, digits and . _ + -, not {one_line(name)!r}.")
    return name


def read_bundle(path: Path) -> Bundle:
    with _opened(path) as archive:
        _check_members(path, archive.infolist())
        if "manifest.json" not in (members := set(archive.namelist())):
            raise UsageError(f"{path} has no manifest.json at its top.")
        manifest = _snake_case(_read(archive, "manifest.json", f"{path}:manifest.json"))
    if (form := as_text(manifest.get("bundle_format_version"))) != "1":
        raise UsageError(f'{path} has the bundle_format_version {one_line(form)!r}, and only "1" can be read.')
    listed = {name: as_object(manifest.get(name)) for name in ("flows", "assets", "artifacts")}
    for name, member in ((name, as_text(each)) for name, paths in listed.items() for each in paths.values()):
        if not _is_safe(member):
            raise UsageError(f"{path}: its manifest names an unsafe path: {one_line(member, 200)}")
        if name == "flows" and member not in members:
            raise UsageError(f"{path}: its manifest names {member}, which it does not hold.")
    usual = {match[1]: each for each in sorted(members) if (match := re.fullmatch(r"flows/([^/]+)\.json", each))}
    flows = listed["flows"] or usual
    entrypoints = [_entrypoint(each) for each in map(_snake_case, as_list(manifest.get("entrypoints")))]
    ids = [each["flow_id"] for each in entrypoints]
    default = as_text(manifest.get("default_entrypoint")) or next(iter(ids), "")
    if not ids or len(set(ids)) < len(ids) or default not in ids:
        raise UsageError(f"{path} needs one or more entry points, none twice, with its default among them.")
    if absent := [each for each in ids if each not in flows]:
        raise UsageError(f"{path} does not hold the flow of its entry point {one_line(absent[0])!r}.")
    return Bundle(
        path,
        check_name(f"{path}: its bundle_id", as_text(manifest.get("bundle_id")).strip()),
        check_name(f"{path}: its bundle_version", as_text(manifest.get("bundle_version")).strip() or "0.0.0"),
        as_text(manifest.get("created_at")),
        entrypoints,
        default,
        flows,
        as_object(manifest.get("metadata")),
    )


def _entrypoint(given: Json) -> Json:
    words = {name: as_text(given.get(name)) for name in ("flow_id", "name", "description")}
    return words | {"interfaces": list(map(as_text, as_list(given.get("interfaces"))))}


def pack(program: Program, bundle_id: str, version: str) -> bytes:
    root = program.root
    members = {
        flow_id: f"flows/{flow_id if _NAME.fullmatch(flow_id) else f'_{at}'}.json"
        for at, flow_id in enumerate(program.flows)
    }
    entry = {"flow_id": root.id, "name": root.name, "description": root.description, "interfaces": root.interfaces}
    manifest = {
        "bundle_format_version": "1",
        "bundle_id": check_name("--id", bundle_id),
        "bundle_version": check_name("--version", version),
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "entrypoints": [entry],
        "default_entrypoint": root.id,
        "flows": members,
        **{name: {} for name in ("assets", "artifacts", "metadata")},
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", json.dumps(manifest, indent=2))
        for flow_id, member in members.items():
            archive.writestr(member, json.dumps(program.flows[flow_id].raw, separators=(",", ":")))
    return data.getvalue()
