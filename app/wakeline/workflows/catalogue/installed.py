"""The bundles on this machine. Its answers have the shapes of a gateway's."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packaging.version import InvalidVersion, Version

from wakeline.config import environment
from wakeline.config.environment import expanded
from wakeline.config.files import locked, read_json, write_private
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.catalogue.bundles import Bundle, read_bundle
from wakeline.workflows.definition.pin_values import as_object

_THEIR_VARIABLES = ("ABSTRACTFRAMEWORK_WORKFLOWS_DIR", "ABSTRACTFLOW_PUBLISH_DIR", "ABSTRACTFLOW_FLOWS_DIR")
_WHOLE_BUNDLE = "*"
OUR_BUNDLE = "wakeline"


class AlreadyInstalledError(UsageError):
    pass


def _their_folders(workspace: Path | None) -> list[Path]:
    """Give the folders where AbstractCode's tools keep bundles, which are only read. A repository's comes last."""
    if named := next(filter(None, map(os.environ.get, _THEIR_VARIABLES)), None):
        return [expanded(named)]
    usual = expanded("~/.abstractframework/workflows")
    return [usual, workspace / "flows" / "bundles"] if workspace else [usual]


def _age(bundle: Bundle) -> tuple[bool, Version, str]:
    try:
        return True, Version(bundle.version), bundle.created
    except InvalidVersion:
        return False, Version("0"), bundle.created


class Installed:
    def __init__(self, workspace: Path, *, with_repository: bool = False) -> None:
        """The bundles in the workspace's `flows/bundles/` count only `with_repository`, and come last."""
        self.warnings: list[str] = []
        self._ours, self._theirs = environment.flows_folder(), _their_folders(workspace if with_repository else None)
        self._marks = self._ours / ".deprecated"

    def bundles(self) -> list[Bundle]:
        """Give each folder's in turn, newest first. A name in an earlier folder hides the same name in a later one."""
        bundles: list[Bundle] = []
        for folder in (self._ours, *self._theirs):
            taken = {each.id for each in bundles}
            found: dict[str, Bundle] = {}
            for path in sorted(folder.glob("*.flow")):
                try:
                    if (bundle := read_bundle(path)).id not in taken:
                        found.setdefault(bundle.reference, bundle)
                except UsageError as error:
                    self.warnings.append(str(error))
            bundles += sorted(found.values(), key=_age, reverse=True)
        return bundles

    def named(self, reference: str) -> list[Bundle]:
        """By ID or ID@VERSION."""
        return [each for each in self.bundles() if reference in (each.id, each.reference)]

    def _required(self, reference: str) -> list[Bundle]:
        if found := self.named(reference):
            return found
        raise UsageError(f"No bundle {one_line(reference)!r} is installed. `wakeline workflow list --all` shows them.")

    def _deprecations(self) -> Json:
        return as_object(read_json(self._marks)) if self._marks.exists() else {}

    def deprecation(self, bundle: Bundle, flow_id: str) -> str | None:
        """Its reason, which may be empty. None if it is not deprecated."""
        marks = as_object(self._deprecations().get(bundle.id))
        return marks.get(flow_id, marks.get(_WHOLE_BUNDLE))

    def _item(self, bundle: Bundle) -> Json:
        reasons = {each["flow_id"]: self.deprecation(bundle, each["flow_id"]) for each in bundle.entrypoints}
        return {
            "bundle_id": bundle.id,
            "bundle_version": bundle.version,
            "bundle_ref": bundle.reference,
            "created_at": bundle.created,
            "default_entrypoint": bundle.default,
            "entrypoints": [
                each
                | {"workflow_id": f"{bundle.reference}:{flow_id}"}
                | {"deprecated": reason is not None, "deprecated_reason": reason or None}
                for each, (flow_id, reason) in zip(bundle.entrypoints, reasons.items(), strict=True)
            ],
        }

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            with locked(self._ours / ".lock"):
                yield
        except OSError as error:
            raise StorageError(f"Cannot write to {self._ours}: {error.strerror}.") from error

    def install(self, path: Path, *, overwrite: bool) -> Json:
        """Only a bundle whose every entry point loads, and in one step."""
        if (bundle := read_bundle(path)).id == OUR_BUNDLE:
            raise UsageError(f"{path}: the id {OUR_BUNDLE} is that of the built-in agents. Pack it with another.")
        for each in bundle.entrypoints:
            bundle.program(each["flow_id"])
        target, data = self._ours / f"{bundle.reference}.flow", path.read_bytes()
        with self._changing():
            if target.exists() and not overwrite:
                raise AlreadyInstalledError(f"{bundle.reference} is already installed. --overwrite replaces it.")
            write_private(target, data)
        return {"ok": True, **self._item(bundle), "sha256": hashlib.sha256(data).hexdigest()}

    def listing(self, *, all_versions: bool, include_deprecated: bool) -> Json:
        bundles = self.bundles()
        newest = {each.id: each for each in reversed(bundles)}
        items = [
            self._item(each) for each in sorted(bundles, key=lambda x: x.id) if all_versions or newest[each.id] is each
        ]
        for item in () if include_deprecated else items:
            item["entrypoints"] = [each for each in item["entrypoints"] if not each["deprecated"]]
        return {"default_bundle_id": None, "items": [item for item in items if item["entrypoints"]]}

    def info(self, reference: str) -> Json:
        bundle = self._required(reference)[0]
        return self._item(bundle) | {"flows": list(bundle.flows), "metadata": bundle.metadata}

    def remove(self, reference: str) -> Json:
        """With no version, every one."""
        found = self._required(reference)
        if found[0].path.parent != self._ours:
            raise UsageError(f"wakeline did not install {found[0].path}, so it leaves it. Delete it, or deprecate it.")
        with self._changing():
            for bundle in found:
                bundle.path.unlink(missing_ok=True)
        return {"ok": True, "bundle_ref": reference, "removed": len(found)}

    def deprecate(self, reference: str, flow_id: str | None, reason: str | None) -> Json:
        bundle = self._required(reference)[0]
        key = bundle.entry(flow_id) if flow_id else _WHOLE_BUNDLE
        with self._changing():
            marks = self._deprecations()
            marks[bundle.id] = as_object(marks.get(bundle.id)) | {key: reason or ""}
            write_private(self._marks, json.dumps(marks, indent=2).encode())
        return {"ok": True, "bundle_id": bundle.id, "flow_id": key}

    def undeprecate(self, reference: str, flow_id: str | None) -> Json:
        bundle = self._required(reference)[0]
        key = bundle.entry(flow_id) if flow_id else _WHOLE_BUNDLE
        with self._changing():
            marks = self._deprecations()
            before = as_object(marks.get(bundle.id))
            if flow_id and _WHOLE_BUNDLE in before:
                raise UsageError(f"All of {bundle.id} is deprecated. Leave out --flow-id to take that back.")
            marks[bundle.id] = {name: why for name, why in before.items() if flow_id and name != key}
            write_private(self._marks, json.dumps(marks, indent=2).encode())
        return {"ok": True, "bundle_id": bundle.id, "flow_id": key, "removed": marks[bundle.id] != before}
