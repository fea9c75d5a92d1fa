"""Offering, on the first run, to bring over the settings of abstract and AbstractCode."""

import asyncio
from pathlib import Path

from wakeline.config import environment
from wakeline.core.confirmation import Confirm, Offer
from wakeline.host.announcements import Announcer
from wakeline.host.settings import importer
from wakeline.policy.permissions import Permissions


async def offer_import(folder: Path, confirm: Confirm | None, announcer: Announcer) -> None:
    permissions = await asyncio.to_thread(Permissions, folder)
    if permissions.import_offered:
        return
    plan = await asyncio.to_thread(_plan_on_first_run)
    if not plan.lines:
        return
    if not confirm:
        announcer.warn(
            "Settings or rules of abstract or AbstractCode were found. They apply only after `wakeline import`."
        )
        return
    detail = "\n".join([*plan.lines, *plan.problems, "", "The originals are only read."])
    if await confirm(Offer("Import your settings from abstract and AbstractCode?", detail, "Import", "Not now")):
        await asyncio.to_thread(importer.apply_plan, plan)
        announcer.tell(f"Imported into {environment.home()}.")
    else:
        announcer.tell("`wakeline import` does it whenever you like.")
    await asyncio.to_thread(permissions.note_import_offered)


def _plan_on_first_run() -> importer.Plan:
    return importer.plan_import() if importer.is_first_run() else importer.Plan()
