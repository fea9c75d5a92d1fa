"""wakeline doctor"""

import asyncio
import os
import shutil
import tempfile
from argparse import Namespace
from collections.abc import AsyncIterator, Iterator

from wakeline.cli.launch_options import launch_of
from wakeline.cli.output import say, say_json
from wakeline.config import environment
from wakeline.config.environment import user_config_path
from wakeline.config.models.providers import PROVIDERS
from wakeline.config.session_settings import resolve_settings
from wakeline.core.errors import WakelineError
from wakeline.core.text import count, size, some_of
from wakeline.host.checkout import Checkout
from wakeline.host.display.rule_text import unused_hook_warnings, unused_rule_warnings
from wakeline.host.launch import Launch
from wakeline.host.models.availability import available
from wakeline.ledger import health
from wakeline.ledger.blobs import DAMAGED
from wakeline.ledger.store import Store
from wakeline.providers.discovery import complete_choice
from wakeline.providers.endpoint import endpoint_for
from wakeline.tools.execution.sandbox import Sandbox

Finding = tuple[str, str]  # "ok", "warning" or "problem", and a sentence
_LITTLE_SPACE_BYTES = 100_000_000


def run(args: Namespace) -> int:
    findings = asyncio.run(_examine(launch_of(args), mend=args.mend))
    if args.json:
        say_json([{"area": area, "level": level, "text": text} for area, (level, text) in findings])
    else:
        say("\n".join(f"{level:<8} {area:<9} {text}" for area, (level, text) in findings))
    return int(any(level == "problem" for _, (level, _) in findings))


async def _examine(launch: Launch, *, mend: bool) -> list[tuple[str, Finding]]:
    checkout, warnings = (
        Checkout(launch.workspace, Store(None), launch.session_options.access),
        environment.ignored_variables(),
    )
    await checkout.refresh(None, lambda *texts: warnings.extend(filter(None, texts)))
    config = [("problem" if text in checkout.config.warnings else "warning", text) for text in warnings]
    fine = (
        str(user_config_path()) if user_config_path().exists() else f"The defaults; there is no {user_config_path()}."
    )
    areas = {
        "config": config or [("ok", fine)],
        "rules": list(_rules(checkout)),
        "provider": [finding async for finding in _provider(checkout, launch)],
        "mcp": [
            ("problem", f"{x.name}: {x.problem}")
            for x in checkout.config.servers.values()
            if x.problem and not x.disabled
        ],
        "sandbox": [_sandbox(checkout)],
        "storage": list(_storage(launch, mend=mend)),
    }
    return [(area, finding) for area, findings in areas.items() for finding in findings]


def _rules(checkout: Checkout) -> Iterator[Finding]:
    try:
        rules = checkout.rules()
    except WakelineError as error:
        yield "problem", str(error)
        return
    yield "ok", count(len(rules.rules), "rule")
    for text in (*rules.warnings, *unused_rule_warnings(rules), *unused_hook_warnings(checkout.config)):
        yield "problem" if text.startswith(tuple(rules.unreadable)) else "warning", text


async def _provider(checkout: Checkout, launch: Launch) -> AsyncIterator[Finding]:
    try:
        settings, _ = await complete_choice(resolve_settings(launch.flags, checkout.config), checkout.config)
        endpoint, found = endpoint_for(settings, checkout.config), await available(settings, checkout.config)
    except WakelineError as error:
        yield "problem", str(error)
        return
    if found.problem:
        yield (
            "problem" if endpoint.provider.name in PROVIDERS else "warning",
            f"{settings.model_name}: {found.problem}",
        )
    elif {settings.model, f"{settings.model}:latest"}.isdisjoint(found.models):
        if endpoint.provider.name == "ollama":
            yield "problem", f"Ollama has no {settings.model}. Get it with `ollama pull {settings.model}`."
        else:
            yield "warning", f"{settings.provider} answers, but does not list {settings.model}. See `wakeline models`."
    else:
        yield "ok", f"{settings.model_name} is available."


def _sandbox(checkout: Checkout) -> Finding:
    sandbox = Sandbox()
    try:
        if problem := sandbox.problem:
            return "problem" if checkout.config.fields.sandbox else "warning", f"--sandbox cannot be used: {problem}."
        if problem := sandbox.network_problem:
            return "warning", f"In the sandbox each command has its own loopback and reaches no host: {problem}."
        return "ok", "bubblewrap works, so --sandbox can be used."
    finally:
        sandbox.close()


def _storage(launch: Launch, *, mend: bool) -> Iterator[Finding]:
    try:
        store = Store.at(launch.state_file)
        sessions = store.sessions()
        assert store.folder
        nearest = next(folder for folder in (store.folder, *store.folder.parents) if os.path.lexists(folder))
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"wakeline")
    except (WakelineError, OSError) as error:
        yield "problem", str(error) if isinstance(error, WakelineError) else f"Sessions cannot be saved: {error}."
        return
    free = shutil.disk_usage(nearest).free
    yield (
        "ok" if free > _LITTLE_SPACE_BYTES else "warning",
        f"{count(len(sessions), 'session')} in {store.folder}; {size(free)} free",
    )
    yield from (("warning", notice) for notice in store.notices)
    try:
        yield from _contents(store, mend=mend)
    except WakelineError as error:
        yield "problem", str(error)
    finally:
        store.blobs.close()


def _contents(store: Store, *, mend: bool) -> Iterator[Finding]:
    found = health.examine(store)
    for session_id, damage in found.damaged_ledgers.items():
        yield "warning", f"{session_id}: {damage.text}"
    if mend:
        health.mend(store, found)
        before, found = found, health.examine(store)
        if stored_again := before.lost_blobs.keys() - found.lost_blobs.keys():
            yield "ok", f"Stored {count(len(stored_again), 'blob')} again, from files that still hold the contents."
        if set_aside := before.damaged_blobs - stored_again:
            yield "warning", f"Moved {count(len(set_aside), 'damaged blob')} to {store.blobs.folder}/{DAMAGED}."
    if found.damaged_blobs:
        advice = "`wakeline doctor --mend` stores again what your files still hold, and sets the rest aside."
        yield "problem", f"Damaged: {len(found.damaged_blobs):,} of {count(found.blobs, 'blob')}. {advice}"
    elif found.blobs:
        yield "ok", f"Checked {count(found.blobs, 'blob')}, and none is damaged."
    if found.lost_blobs:
        lost, sessions = count(len(found.lost_blobs), "blob"), some_of(sorted(set(found.lost_blobs.values())))
        yield "warning", f"Lost: {lost} of session {sessions}. A rewind leaves a file that needs one, and names it."
