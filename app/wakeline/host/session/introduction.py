"""What a new session has loaded, for a front end's first screen."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from wakeline.config import environment
from wakeline.config.skills import load_skills
from wakeline.core.errors import UsageError
from wakeline.engine.context.instructions import instruction_sources
from wakeline.host.session.session import Session
from wakeline.policy.rules import Rules


@dataclass(frozen=True, slots=True, kw_only=True)
class Loaded:
    instructions: list[str]  # The files' names.
    skills: int
    own_rules: int  # The built-in ones are not counted.
    servers: int


async def what_is_loaded(session: Session) -> Loaded:
    checkout = session.checkout
    workspace = await session.runtime.resolve_workspace()
    servers = len(session.runtime.services.servers.all)

    def read() -> Loaded:
        rules = Rules()
        with suppress(UsageError):  # The first message reports that.
            rules = checkout.rules()
        skills, _ = load_skills(workspace, trusted=checkout.trusted)
        built_in = environment.bundled_folder("rules")
        return Loaded(
            instructions=instruction_sources(workspace, rules),
            skills=sum(skill.status == "active" for skill in skills.values()),
            own_rules=sum(not rule.file.is_relative_to(built_in) for rule in rules.rules),
            servers=servers,
        )

    return await asyncio.to_thread(read)
