"""The bundles on this machine. Its answers have the shapes of a gateway's."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from packaging.version import InvalidVersion, Version

from wakeline.config import environment
from wakeline.config.disk.private_files import locked, write_private
from wakeline.config.environment import expand_user
from wakeline.config.formats.json_files import read_json
from wakeline.config.variable_names import OLD_BUNDLE_FOLDER_VARIABLES
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.json_values import as_object
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.catalogue.bundles import Bundle, EntryPoint, read_bundle

OUR_BUNDLE = "wakeline"
_WHOLE_BUNDLE = "*"  # in the place of a flow's id, among the deprecations


class AlreadyInstalledError(UsageError):
    pass


def _old_tools_folders(workspace: Path | None) -> list[Path]:
    """Return the folders where AbstractCode's tools keep bundles, which are only read. A repository's comes last."""
    for variable in OLD_BUNDLE_FOLDER_VARIABLES:
        if folder := os.environ.get(variable):
            return [expand_user(folder)]
    usual = expand_user("~/.abstractframework/workflows")
    return [usual, workspace / "flows" / "bundles"] if workspace else [usual]


def _version_order(bundle: Bundle) -> tuple[bool, Version, str]:
    """Return a key that sorts by version and then by date. A version that cannot be read counts as the oldest."""
    try:
        return True, Version(bundle.version), bundle.created
    except InvalidVersion:
        return False, Version("0"), bundle.created


class InstalledBundles:
    def __init__(self, workspace: Path, *, with_repository: bool = False) -> None:
        """Look in the user's folders and then, if `with_repository`, in the workspace's `flows/bundles/`."""
        self.warnings: list[str] = []
        self._our_folder = environment.flows_folder()
        self._other_folders = _old_tools_folders(workspace if with_repository else None)
        self._deprecations_file = self._our_folder / ".deprecated"

    def bundles(self) -> list[Bundle]:
        """Return each folder's bundles in turn, newest first. An id in an earlier folder hides it in later ones."""
        bundles: list[Bundle] = []
        for folder in (self._our_folder, *self._other_folders):
            hidden = {bundle.id for bundle in bundles}
            bundles += [bundle for bundle in self._bundles_in(folder) if bundle.id not in hidden]
        return bundles

    def _bundles_in(self, folder: Path) -> list[Bundle]:
        by_reference: dict[str, Bundle] = {}
        for path in sorted(folder.glob("*.flow")):
            try:
                bundle = read_bundle(path)
            except UsageError as error:
                self.warnings.append(str(error))
            else:
                by_reference.setdefault(bundle.reference, bundle)
        return sorted(by_reference.values(), key=_version_order, reverse=True)

    def newest(self) -> list[Bundle]:
        """Return the newest version of each bundle."""
        by_id = {bundle.id: bundle for bundle in reversed(self.bundles())}
        return list(by_id.values())

    def named(self, reference: str) -> list[Bundle]:
        """Return the bundles that ID or ID@VERSION names, newest first."""
        return [bundle for bundle in self.bundles() if reference in (bundle.id, bundle.reference)]

    def deprecation(self, bundle: Bundle, flow_id: str) -> str | None:
        """Return why the flow is deprecated, which may be empty, or None if it is not."""
        reasons = as_object(self._read_deprecations().get(bundle.id))
        return reasons.get(flow_id, reasons.get(_WHOLE_BUNDLE))

    def install(self, path: Path, *, overwrite: bool) -> Json:
        """Copy the bundle to our folder in one step, if every one of its entry points loads."""
        bundle = read_bundle(path)
        if bundle.id == OUR_BUNDLE:
            raise UsageError(f"{path}: the id {OUR_BUNDLE} is that of the built-in agents. Pack it with another.")
        for entry in bundle.entry_points:
            bundle.program(entry.flow_id)
        target = self._our_folder / f"{bundle.reference}.flow"
        data = path.read_bytes()
        with self._lock_for_writing():
            if target.exists() and not overwrite:
                raise AlreadyInstalledError(f"{bundle.reference} is already installed. --overwrite replaces it.")
            write_private(target, data)
        return {"ok": True, **self._describe(bundle), "sha256": hashlib.sha256(data).hexdigest()}

    def listing(self, *, all_versions: bool, include_deprecated: bool) -> Json:
        bundles = self.bundles() if all_versions else self.newest()
        items = [self._describe(bundle) for bundle in sorted(bundles, key=lambda bundle: bundle.id)]
        if not include_deprecated:
            for item in items:
                item["entrypoints"] = [entry for entry in item["entrypoints"] if not entry["deprecated"]]
        return {"default_bundle_id": None, "items": [item for item in items if item["entrypoints"]]}

    def info(self, reference: str) -> Json:
        bundle = self._require(reference)[0]
        return self._describe(bundle) | {"flows": list(bundle.flows), "metadata": bundle.metadata}

    def remove(self, reference: str) -> Json:
        """Remove the version that the reference names, or every version if it names none."""
        bundles = self._require(reference)
        path = bundles[0].path
        if path.parent != self._our_folder:
            raise UsageError(f"wakeline did not install {path}, so it leaves it. Delete it, or deprecate it.")
        with self._lock_for_writing():
            for bundle in bundles:
                bundle.path.unlink(missing_ok=True)
        return {"ok": True, "bundle_ref": reference, "removed": len(bundles)}

    def deprecate(self, reference: str, flow_id: str | None, reason: str | None) -> Json:
        bundle = self._require(reference)[0]
        key = bundle.flow_id_for(flow_id) if flow_id else _WHOLE_BUNDLE
        with self._lock_for_writing():
            deprecations = self._read_deprecations()
            deprecations[bundle.id] = as_object(deprecations.get(bundle.id)) | {key: reason or ""}
            self._write_deprecations(deprecations)
        return {"ok": True, "bundle_id": bundle.id, "flow_id": key}

    def undeprecate(self, reference: str, flow_id: str | None) -> Json:
        bundle = self._require(reference)[0]
        key = bundle.flow_id_for(flow_id) if flow_id else _WHOLE_BUNDLE
        with self._lock_for_writing():
            deprecations = self._read_deprecations()
            before = as_object(deprecations.get(bundle.id))
            if not flow_id:
                after = {}
            elif _WHOLE_BUNDLE in before:
                raise UsageError(f"All of {bundle.id} is deprecated. Leave out --flow-id to take that back.")
            else:
                after = {name: reason for name, reason in before.items() if name != key}
            self._write_deprecations(deprecations | {bundle.id: after})
        return {"ok": True, "bundle_id": bundle.id, "flow_id": key, "removed": after != before}

    def _require(self, reference: str) -> list[Bundle]:
        if bundles := self.named(reference):
            return bundles
        raise UsageError(f"No bundle {one_line(reference)!r} is installed. `wakeline workflow list --all` shows them.")

    def _describe(self, bundle: Bundle) -> Json:
        return {
            "bundle_id": bundle.id,
            "bundle_version": bundle.version,
            "bundle_ref": bundle.reference,
            "created_at": bundle.created,
            "default_entrypoint": bundle.default,
            "entrypoints": [self._describe_entry_point(bundle, entry) for entry in bundle.entry_points],
        }

    def _describe_entry_point(self, bundle: Bundle, entry: EntryPoint) -> Json:
        reason = self.deprecation(bundle, entry.flow_id)
        return asdict(entry) | {
            "workflow_id": f"{bundle.reference}:{entry.flow_id}",
            "deprecated": reason is not None,
            "deprecated_reason": reason or None,
        }

    def _read_deprecations(self) -> Json:
        """Return the reason for each deprecated flow, by the bundle's id and then the flow's."""
        return as_object(read_json(self._deprecations_file)) if self._deprecations_file.exists() else {}

    def _write_deprecations(self, deprecations: Json) -> None:
        write_private(self._deprecations_file, json.dumps(deprecations, indent=2).encode())

    @contextmanager
    def _lock_for_writing(self) -> Iterator[None]:
        try:
            with locked(self._our_folder / ".lock"):
                yield
        except OSError as error:
            raise StorageError(f"Cannot write to {self._our_folder}: {error.strerror}.") from error
