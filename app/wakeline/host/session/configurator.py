"""Changing what a session remembers: its settings, its model and its grants."""

import asyncio
from dataclasses import replace
from typing import Any

from wakeline.config.models.providers import EMBEDDED
from wakeline.core import events as e
from wakeline.core.cancellation import postpone_cancellation
from wakeline.core.confirmation import Offer
from wakeline.core.errors import UsageError
from wakeline.core.values import Grant, Settings
from wakeline.engine.disk import open_ledger
from wakeline.engine.runtime import Runtime
from wakeline.engine.session.workspace import as_stored
from wakeline.host.session.audience import Audience
from wakeline.host.session.modes import Modes, adds_a_guard
from wakeline.host.workspace.checkout import Checkout
from wakeline.providers.discovery import NoModelError, complete_choice
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.protocol import Describe, Facts, ModelError

_LOCAL_OFFER = Offer(
    "No model was found. Use the embedded one?",
    "It is a 3.4 GB download, needs about 6 GB of memory, and suits only small tasks.\n"
    "For real work start Ollama or LM Studio, or set a key such as ANTHROPIC_API_KEY.",
    "Use it",
    "Not now",
)


class Configurator:
    def __init__(self, runtime: Runtime, checkout: Checkout, audience: Audience, modes: Modes) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._checkout = checkout
        self._audience = audience
        self._modes = modes

    @property
    def _current(self) -> Settings:
        return self._journal.state.settings

    def change(self, settings: Settings) -> None:
        self._modes.change(settings)

    async def choose(self, name: str, value: Any) -> None:
        """Set a field of Settings that the user has typed a value for, even the value that it had."""
        before = self._current
        settings = replace(before, **{name: value})
        self._modes.change(settings, name)
        # A session is stored with its first message, but a script or an idle gateway may close it before that.
        would_be_lost = settings != before and not self._audience.stays_open
        if adds_a_guard(before, settings) or would_be_lost:
            await self._store_session()

    async def _store_session(self) -> None:
        await postpone_cancellation(open_ledger(self._journal))
        self._journal.store_now()

    async def inherit_guards(self, other: "Configurator") -> None:
        """Keep to all that held back the session from which this new one was started."""
        before = self._current
        theirs = other._current
        root = self._checkout.root
        inherited = replace(
            before,
            plan=before.plan or theirs.plan,
            review=before.review or theirs.review,
            disabled_tools=theirs.disabled_tools,
            only_tools=theirs.only_tools,
            blocked=tuple(as_stored(path, root) for path in other._runtime.workspace.blocked),
            mounts=theirs.mounts if root == other._checkout.root else (),
        )
        self._modes.change(inherited)
        self._modes.inherit(other._modes)
        if adds_a_guard(before, self._current):
            await self._store_session()

    async def choose_model(self, wanted: Settings | None = None) -> None:
        """Fill in a provider and a model where the settings leave them open."""
        before = self._current
        try:
            completed, explanation = await complete_choice(wanted or before, self._checkout.config)
        except NoModelError:
            confirm = self._audience.confirm
            if not confirm or not await confirm(_LOCAL_OFFER):
                raise
            completed = replace(before, provider=EMBEDDED.name, model=EMBEDDED.default_model)
            explanation = None
        await self._require_known_provider(completed)
        self.change(
            replace(self._current, provider=completed.provider, model=completed.model, base_url=completed.base_url)
        )
        if explanation:
            self._audience.tell(explanation)

    async def _require_known_provider(self, settings: Settings) -> None:
        endpoint = endpoint_for(settings, self._checkout.config)
        if endpoint.provider.is_built_in:
            return
        try:  # Only litellm knows whether it is a provider at all.
            await self._runtime.services.worker.run(Describe(endpoint), Facts, lambda _: None)
        except ModelError as error:
            if error.kind == "no_provider":
                raise UsageError(error.message) from None

    async def grant(self, grant: Grant) -> None:
        if grant.scope == "workspace":
            await asyncio.to_thread(self._checkout.project.permissions.set_grant, grant, granted=True)
        self._journal.append(e.GrantAdded(grant))

    async def revoke(self, grant: Grant) -> None:
        if grant.scope == "workspace":
            await asyncio.to_thread(self._checkout.project.permissions.set_grant, grant, granted=False)
        elif grant.scope == "run":
            self._runtime.controls.run_grants.remove(grant)
        self._journal.append(e.GrantRevoked(grant))
