"""The agents and flows that a gateway's client can start: ours, and those of the installed bundles."""

import asyncio
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wakeline.core import __version__
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.engine.agents import AGENTS
from wakeline.host.errors import ConflictError, NotFoundError
from wakeline.host.handle.workspace import WorkspaceHandle
from wakeline.workflows.catalogue import bundles
from wakeline.workflows.catalogue.installed import OUR_BUNDLE, AlreadyInstalledError, InstalledBundles
from wakeline.workflows.catalogue.library import load_shipped_flows
from wakeline.workflows.definition.graph import AGENT_INTERFACE
from wakeline.workflows.definition.program import Program

_DEFAULT_AGENT = "react"


@dataclass(frozen=True, slots=True)
class EntryPoint:
    bundle_id: str
    bundle_version: str
    flow_id: str
    program: Program | None = None  # None for one of our agents.

    @classmethod
    def of_agent(cls, name: str) -> "EntryPoint":
        return cls(OUR_BUNDLE, __version__, name)


class Bundles:
    """The answers are in the shapes of the gateway's protocol. The disk is read afresh for each."""

    LARGEST_BYTES = bundles.LARGEST_BYTES

    def __init__(self, workspace: WorkspaceHandle) -> None:
        self._root = workspace.root
        # Nobody can be asked about a repository's own bundles, so they count only if trust was given outright.
        self._with_repository = workspace.is_trusted_outright

    async def entry_point(self, bundle_id: str, version: str, flow_id: str) -> EntryPoint:
        """Find what a client has named. Any part may be empty, and none is ever taken for a file."""
        return await asyncio.to_thread(self._find_entry_point, bundle_id, version, flow_id)

    async def listing(self, *, all_versions: bool, include_deprecated: bool) -> Json:
        def read() -> Json:
            installed = self._installed().listing(all_versions=all_versions, include_deprecated=include_deprecated)
            return {"default_bundle_id": OUR_BUNDLE, "items": [_our_bundle(), *installed["items"]]}

        return await asyncio.to_thread(read)

    async def info(self, reference: str) -> Json:
        if _is_ours(reference):
            ours = await asyncio.to_thread(_our_bundle)
            return ours | {"flows": [entry["flow_id"] for entry in ours["entrypoints"]], "metadata": {}}
        return await self._act_on(reference, lambda installed: installed.info(reference))

    async def remove(self, reference: str) -> Json:
        return await self._act_on(reference, lambda installed: installed.remove(reference))

    async def deprecate(self, reference: str, flow_id: str, reason: str) -> Json:
        return await self._act_on(reference, lambda installed: installed.deprecate(reference, flow_id, reason))

    async def undeprecate(self, reference: str, flow_id: str) -> Json:
        return await self._act_on(reference, lambda installed: installed.undeprecate(reference, flow_id))

    async def install(self, data: bytes, file_name: str, *, overwrite: bool) -> Json:
        def install() -> Json:
            with tempfile.NamedTemporaryFile() as copy:
                copy.write(data)
                copy.flush()
                try:
                    return InstalledBundles(self._root).install(Path(copy.name), overwrite=overwrite)
                except UsageError as error:
                    refusal = ConflictError if isinstance(error, AlreadyInstalledError) else UsageError
                    raise refusal(str(error).replace(copy.name, one_line(file_name))) from None

        return await asyncio.to_thread(install)

    def _installed(self) -> InstalledBundles:
        return InstalledBundles(self._root, with_repository=self._with_repository)

    async def _act_on(self, reference: str, action: Callable[[InstalledBundles], Json]) -> Json:
        def act() -> Json:
            installed = self._installed()
            if installed.named(reference):
                return action(installed)
            if _is_ours(reference):
                raise UsageError(f"The bundle {OUR_BUNDLE} is built in, and cannot be changed.")
            raise NotFoundError(f"No bundle {one_line(reference)!r} has been installed.")

        return await asyncio.to_thread(act)

    def _find_entry_point(self, bundle_id: str, version: str, flow_id: str) -> EntryPoint:
        if bundle_id == OUR_BUNDLE and version not in ("", __version__):
            raise NotFoundError(f"The bundle {OUR_BUNDLE} is here only in version {__version__}.")
        if bundle_id in ("", OUR_BUNDLE):
            name = flow_id or _DEFAULT_AGENT
            if name in AGENTS:
                return EntryPoint.of_agent(name)
            if name in load_shipped_flows():
                return EntryPoint(OUR_BUNDLE, __version__, name, load_shipped_flows()[name])
        return self._find_installed(bundle_id, version, flow_id)

    def _find_installed(self, bundle_id: str, version: str, flow_id: str) -> EntryPoint:
        installed = self._installed()
        if not bundle_id and installed.named(flow_id):  # The client has named a bundle in place of a flow.
            bundle_id = flow_id
            flow_id = ""
        if bundle_id:
            candidates = installed.named(f"{bundle_id}@{version}" if version else bundle_id)
        else:
            candidates = installed.bundles()
        bundle = next((bundle for bundle in candidates if not flow_id or flow_id in bundle.flows), None)
        if not bundle:
            wanted = ":".join(filter(None, [bundle_id, flow_id]))
            raise NotFoundError(f"No bundle here has the flow {one_line(wanted)!r}.")
        flow_id = flow_id or bundle.default
        if installed.deprecation(bundle, flow_id) is not None:
            raise ConflictError(f"{bundle.id}:{flow_id} is deprecated.")
        return EntryPoint(bundle.id, bundle.version, flow_id, bundle.program(flow_id))


def _is_ours(reference: str) -> bool:
    return reference.partition("@")[0] == OUR_BUNDLE


def _our_bundle() -> Json:
    """Describe the agents, and the flows that wakeline ships, as one bundle."""
    descriptions = {name: agent.summary for name, agent in AGENTS.items()}
    descriptions |= {name: program.root.description for name, program in load_shipped_flows().items()}
    reference = f"{OUR_BUNDLE}@{__version__}"
    entry_points = [
        {
            "flow_id": name,
            "workflow_id": f"{reference}:{name}",
            "name": name,
            "description": description,
            "interfaces": [AGENT_INTERFACE],
            "deprecated": False,
            "deprecated_reason": None,
        }
        for name, description in descriptions.items()
    ]
    return {
        "bundle_id": OUR_BUNDLE,
        "bundle_version": __version__,
        "bundle_ref": reference,
        "created_at": "",
        "default_entrypoint": _DEFAULT_AGENT,
        "entrypoints": entry_points,
    }
