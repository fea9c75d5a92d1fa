"""Finding a flow from what the user calls it."""

import os
from difflib import get_close_matches
from pathlib import Path

from wakeline.config import environment
from wakeline.config.environment import expand_user
from wakeline.config.formats.json_files import read_json
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.workflows.catalogue.bundles import Bundle, read_bundle
from wakeline.workflows.catalogue.folders import FlowFolder
from wakeline.workflows.catalogue.installed import InstalledBundles
from wakeline.workflows.definition.program import Program
from wakeline.workflows.loading.loader import Document, load

_MOST_SHOWN_WARNINGS = 3
_MOST_SHOWN_MATCHES = 5


class UntrustedFlowError(UsageError):
    """The name means only a flow in the `.wakeline/flows` of a folder that is not trusted."""

    def __init__(self, reference: str, program: Program) -> None:
        super().__init__(f"{reference} is in .wakeline/flows, and this folder is not trusted. --trust uses it.")
        self.program = program


class Library:
    def __init__(self, workspace: Path, *, trusted: bool, flows_dir: Path | None = None) -> None:
        if flows_dir and not flows_dir.is_dir():
            raise UsageError(f"--flows-dir {flows_dir} is not a folder.")
        self._workspace = workspace
        self._flows_dir = flows_dir
        self._user_bundles = InstalledBundles(workspace)
        self._all_bundles = InstalledBundles(workspace, with_repository=True)

        self._first_folders: list[FlowFolder] = []
        # These come after the bundles, so that no repository can put its own flow in the place of the user's.
        self._last_folders: list[FlowFolder] = []
        self._untrusted_folders: list[FlowFolder] = []
        if named := flows_dir or environment.variable("FLOWS_DIR"):
            self._first_folders.append(FlowFolder(expand_user(named).absolute()))
        else:
            self._last_folders.append(FlowFolder(workspace / "flows"))
        project_folder = FlowFolder(workspace / ".wakeline" / "flows")
        if trusted:
            self._first_folders.append(project_folder)
        else:
            self._untrusted_folders.append(project_folder)
        self._first_folders += [FlowFolder(environment.flows_folder()), FlowFolder(environment.bundled_folder("flows"))]

    def find(self, reference: str, interface: str = "") -> Program:
        """Try a path, then an id or a name in the folders, then an installed bundle, then the repository's own."""
        file_name = reference
        flow_id = ""
        if ".flow:" in reference:
            file_name, _, flow_id = reference.rpartition(":")
        path = self._workspace / expand_user(file_name)
        if path.suffix.lower() == ".flow":
            bundle = read_bundle(path)
            return bundle.program(bundle.flow_id_for(flow_id, interface))
        looks_like_a_path = path.suffix.lower() == ".json" or "/" in file_name
        if looks_like_a_path and os.path.isfile(path):  # noqa: PTH113
            return self._load_file(path)

        program = (
            self._find_in(self._first_folders, reference)
            or _find_installed(self._user_bundles, reference, interface)
            or _find_installed(self._all_bundles, reference, interface)
            or self._find_in(self._last_folders, reference)
        )
        if program:
            return program
        if untrusted := self._find_in(self._untrusted_folders, reference):
            raise UntrustedFlowError(reference, untrusted)
        raise UsageError(self._explain_not_found(reference, path, interface))

    def listing(self, interface: str = "") -> dict[str, str]:
        """Return a reference for each flow, with its description. With an interface, only flows that have it count."""
        descriptions: dict[str, str] = {}
        for folder in (*self._first_folders, *self._last_folders):
            for file in folder.files:
                if not interface or interface in file.interfaces:
                    descriptions.setdefault(file.id, one_line(file.description or file.name))
        for bundle in self._all_bundles.newest():
            for entry in bundle.entry_points:
                usable = self._all_bundles.deprecation(bundle, entry.flow_id) is None
                if usable and (not interface or interface in entry.interfaces):
                    descriptions.setdefault(f"{bundle.id}:{entry.flow_id}", one_line(entry.description or entry.name))
        return descriptions

    def _find_in(self, folders: list[FlowFolder], reference: str) -> Program | None:
        for folder in folders:
            if path := folder.by_id(reference) or folder.by_name(reference.removesuffix(".json")):
                return self._load_file(path)
        return None

    def _load_file(self, path: Path) -> Program:
        """Load a flow, with its subflows from --flows-dir or else from beside it."""
        folders = [FlowFolder(path.parent)]
        if self._flows_dir and self._flows_dir != path.parent:
            folders.insert(0, FlowFolder(self._flows_dir))

        def find_subflow(flow_id: str) -> Document:
            for folder in folders:
                if subflow_path := folder.by_id(flow_id):
                    return _read_document(subflow_path)
            raise UsageError(_with_warnings(f"No file in {folders[0].path} has that id.", folders[0].warnings))

        return load(_read_document(path), find_subflow)

    def _explain_not_found(self, reference: str, path: Path, interface: str) -> str:
        if path.suffix.lower() == ".json" or "/" in reference:
            return f"{path} is not a file."
        kinds = "a flow's file, id or name, nor an installed bundle"
        if interface:
            kinds = f"react, codeact or memact, nor {kinds}"
        message = f"{one_line(reference)!r} is not {kinds}."
        if similar := get_close_matches(reference, self.listing(interface), n=1):
            message += f" Did you mean {similar[0]}?"
        warnings = list(self._all_bundles.warnings)
        for folder in (*self._first_folders, *self._last_folders):
            warnings += folder.warnings
        return _with_warnings(message, warnings)


def _read_document(path: Path) -> Document:
    return Document(read_json(path), str(path))


def _with_warnings(message: str, warnings: list[str]) -> str:
    """Add the first few warnings to a message, since a file that could not be read may be the one that was meant."""
    distinct = list(dict.fromkeys(warnings))
    return " ".join([message, *distinct[:_MOST_SHOWN_WARNINGS]])


def _find_installed(installed: InstalledBundles, reference: str, interface: str) -> Program | None:
    matches = _matching_flows(installed, reference, interface)
    if not matches:
        return None
    if len(matches) > 1:
        names = [f"{bundle.id}:{flow_id}" for bundle, flow_id in matches[:_MOST_SHOWN_MATCHES]]
        raise UsageError(f"{reference!r} could be {' or '.join(names)}.")
    [(bundle, flow_id)] = matches
    reason = installed.deprecation(bundle, flow_id)
    if reason is not None:
        status = f"deprecated ({reason})" if reason else "deprecated"
        raise UsageError(f"{bundle.id}:{flow_id} is {status}. `wakeline workflow undeprecate {bundle.id}` lets it run.")
    return bundle.program(flow_id)


def _matching_flows(installed: InstalledBundles, reference: str, interface: str) -> list[tuple[Bundle, str]]:
    """Return each bundle and flow id that the reference may mean: as BUNDLE[:FLOW], or else as an entry point."""
    name, _, flow_id = reference.partition(":")
    if bundles := installed.named(name):
        return [(bundles[0], bundles[0].flow_id_for(flow_id, interface))]
    return [
        (bundle, entry.flow_id)
        for bundle in installed.newest()
        for entry in bundle.entry_points
        if reference.casefold() in (entry.name.casefold(), entry.flow_id.casefold())
    ]


def load_shipped_flows() -> dict[str, Program]:
    """Return the flows that come with wakeline, by the names of their files."""
    folder = environment.bundled_folder("flows")
    library = Library(folder, trusted=False)
    return {path.stem: library.find(str(path)) for path in sorted(folder.glob("*.json"))}
