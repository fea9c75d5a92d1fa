"""Finding a flow from what the user calls it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from wakeline.config import environment
from wakeline.config.environment import expanded
from wakeline.config.files import read_json
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line, some_of
from wakeline.workflows.catalogue.bundles import Bundle, read_bundle
from wakeline.workflows.catalogue.installed import Installed
from wakeline.workflows.definition.graph import NotAFlowError, identity
from wakeline.workflows.definition.pin_values import NodeError, as_list, as_text
from wakeline.workflows.definition.program import Document, Program, load

_MOST_FILES = 2000


@dataclass(frozen=True, slots=True)
class _Entry:
    path: Path
    id: str
    name: str
    description: str
    interfaces: list[object]


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.unreadable: list[str] = []

    @cached_property
    def entries(self) -> list[_Entry]:
        paths = [each for each in sorted(self.path.glob("*")) if each.suffix.lower() == ".json"]
        if len(paths) > _MOST_FILES:
            raise UsageError(f"{self.path} holds over {_MOST_FILES:,} JSON files, too many to look through.")
        return list(filter(None, map(self._entry, paths)))

    def _entry(self, path: Path) -> _Entry | None:
        try:
            raw = read_json(path)
            return _Entry(path, *identity(raw), as_text(raw.get("description")), as_list(raw.get("interfaces")))
        except UsageError as error:
            self.unreadable.append(str(error))
        except (NotAFlowError, NodeError):
            pass
        return None

    def by_id(self, flow_id: str) -> Path | None:
        """Of several with that id, the one that is named after it."""
        with suppress(OSError, ValueError):
            usual = self.path / f"{flow_id}.json"
            if usual.parent == self.path and usual.is_file() and (entry := self._entry(usual)) and entry.id == flow_id:
                return usual
        return _only([each.path for each in self.entries if each.id == flow_id], flow_id)

    def by_name(self, name: str) -> Path | None:
        named = [each.path for each in self.entries if name.casefold() == each.name.casefold()]
        return _only(named or [each.path for each in self.entries if name == each.path.stem], name)


def _only(paths: list[Path], wanted: str) -> Path | None:
    if len(paths) > 1:
        raise UsageError(f"{wanted!r} could be any of {some_of([each.name for each in paths])} in {paths[0].parent}.")
    return next(iter(paths), None)


class UntrustedFlowError(UsageError):
    """The name means only a flow in the `.wakeline/flows` of a folder that is not trusted."""

    def __init__(self, reference: str, program: Program) -> None:
        super().__init__(f"{reference} is in .wakeline/flows, and this folder is not trusted. --trust uses it.")
        self.program = program


class Library:
    def __init__(self, workspace: Path, *, trusted: bool, flows_dir: Path | None = None) -> None:
        if flows_dir and not flows_dir.is_dir():
            raise UsageError(f"--flows-dir {flows_dir} is not a folder.")
        self._workspace, self._flows_dir = workspace, flows_dir
        self._users_bundles, self._all_bundles = Installed(workspace), Installed(workspace, with_repository=True)
        named = flows_dir or environment.variable("FLOWS_DIR") or os.environ.get("ABSTRACTFLOW_FLOWS_DIR")
        own = _Folder(workspace / ".wakeline" / "flows")
        self._folders = [
            *([_Folder(expanded(named).absolute())] if named else []),
            *([own] if trusted else []),
            _Folder(environment.flows_folder()),
            _Folder(environment.bundled("flows")),
        ]
        # Last, so that no repository can put its own flow in the place of one that the user means.
        self._last = [] if named else [_Folder(workspace / "flows")]
        self._untrusted = None if trusted else own

    def find(self, reference: str, interface: str = "") -> Program:
        """Try a path, then an id or a name in the folders, then an installed bundle, then the repository's own."""
        head, _, flow_id = reference.rpartition(":") if ".flow:" in reference else (reference, "", "")
        path = self._workspace / expanded(head)
        if path.suffix.lower() == ".flow":
            return (bundle := read_bundle(path)).program(bundle.entry(flow_id, interface))
        if os.path.isfile(path) and (path.suffix.lower() == ".json" or "/" in head):  # noqa: PTH113
            return self._from_file(path)
        for folder in self._folders:
            if found := self._look_in(folder, reference):
                return found
        for installed in (self._users_bundles, self._all_bundles):
            if bundled := _bundled(installed, reference, interface):
                return bundled
        for folder in self._last:
            if found := self._look_in(folder, reference):
                return found
        if self._untrusted and (found := self._look_in(self._untrusted, reference)):
            raise UntrustedFlowError(reference, found)
        raise UsageError(self._not_found(reference, path, interface))

    def _look_in(self, folder: _Folder, reference: str) -> Program | None:
        path = folder.by_id(reference) or folder.by_name(reference.removesuffix(".json"))
        return self._from_file(path) if path else None

    def _from_file(self, path: Path) -> Program:
        folders = [_Folder(each) for each in dict.fromkeys(filter(None, (self._flows_dir, path.parent)))]

        def subflow(flow_id: str) -> Document:
            if found := next(filter(None, (folder.by_id(flow_id) for folder in folders)), None):
                return read_json(found), str(found)
            broken = "".join(f" {each}" for each in list(dict.fromkeys(folders[0].unreadable))[:3])
            raise UsageError(f"No file in {folders[0].path} has that id.{broken}")

        return load((read_json(path), str(path)), subflow)

    def _not_found(self, reference: str, path: Path, interface: str) -> str:
        if path.suffix.lower() == ".json" or "/" in reference:
            return f"{path} is not a file."
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(reference, self.listing(interface), 1))
        troubles = [
            *self._all_bundles.warnings,
            *(x for folder in (*self._folders, *self._last) for x in folder.unreadable),
        ]
        broken = "".join(f" {each}" for each in list(dict.fromkeys(troubles))[:3])
        what = "react, codeact or memact, nor " * bool(interface)
        return f"{one_line(reference)!r} is not {what}a flow's file, id or name, nor an installed bundle.{near}{broken}"

    def listing(self, interface: str = "") -> dict[str, str]:
        """A reference for each flow, with its description."""
        found: dict[str, str] = {}
        for entry in (each for folder in (*self._folders, *self._last) for each in folder.entries):
            if not interface or interface in entry.interfaces:
                found.setdefault(entry.id, one_line(entry.description or entry.name))
        for bundle, point in _entry_points(self._all_bundles):
            usable = self._all_bundles.deprecation(bundle, point["flow_id"]) is None
            if usable and (not interface or interface in point["interfaces"]):
                found.setdefault(f"{bundle.id}:{point['flow_id']}", one_line(point["description"] or point["name"]))
        return found


def _entry_points(installed: Installed) -> Iterator[tuple[Bundle, dict[str, str]]]:
    newest = {each.id: each for each in reversed(installed.bundles())}
    return ((bundle, entry) for bundle in newest.values() for entry in bundle.entrypoints)


def _bundled(installed: Installed, reference: str, interface: str) -> Program | None:
    name, _, flow_id = reference.partition(":")
    found = [(each, each.entry(flow_id, interface)) for each in installed.named(name)[:1]] or [
        (bundle, entry["flow_id"])
        for bundle, entry in _entry_points(installed)
        if reference.casefold() in (entry["name"].casefold(), entry["flow_id"].casefold())
    ]
    if len(found) > 1:
        raise UsageError(f"{reference!r} could be {' or '.join(f'{x.id}:{flow}' for x, flow in found[:5])}.")
    for bundle, flow_id in found:
        if (reason := installed.deprecation(bundle, flow_id)) is not None:
            advice = f"`wakeline workflow undeprecate {bundle.id}` lets it run."
            raise UsageError(f"{bundle.id}:{flow_id} is deprecated{f' ({reason})' * bool(reason)}. {advice}")
        return bundle.program(flow_id)
    return None


def shipped() -> dict[str, Program]:
    folder = environment.bundled("flows")
    return {path.stem: Library(folder, trusted=False).find(str(path)) for path in sorted(folder.glob("*.json"))}
