"""The start of every request: the system prompt, and the tools that are offered."""

import platform
from dataclasses import replace
from datetime import date
from pathlib import Path

from wakeline.config.skills import Skill
from wakeline.config.workspace.git import git_branch
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.text import one_line
from wakeline.core.tokens import clipped
from wakeline.core.tool_traits import Audience
from wakeline.core.values import Profile
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.call_styles.text_writer import signature
from wakeline.engine.context.edit_tool import with_one_edit_tool
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.execute_python import EXECUTE_PYTHON, callable_in_cells
from wakeline.tools.builtin.recall_memory import RECALL_MEMORY
from wakeline.tools.builtin.use_skill import USE_SKILL
from wakeline.tools.traits import traits_of

_MOST_EXECUTOR_INSTRUCTION_BYTES = 12_000
_SHORTEST_SKILL_DESCRIPTION = 40  # characters


def describe_workspace(root: Path) -> str:
    """Describe the folder and the operating system of this machine's workspace."""
    system = "macOS" if platform.system() == "Darwin" else platform.system()
    return f"Folder: {root}\nSystem: {system}"


def where_tools_work(runtime: Runtime) -> str:
    """Describe the workspace, or the executor if there is one."""
    executor = runtime.journal.state.settings.executor
    if not executor:
        return describe_workspace(runtime.workspace.root)
    server = runtime.services.servers.all.get(executor)
    instructions = clipped(server.instructions, _MOST_EXECUTOR_INSTRUCTION_BYTES) if server else ""
    return f"Your file and command tools work on {executor}, another machine.\n{instructions}".strip()


def surroundings(workspace: Workspace) -> str:
    """Describe the facts that can change in mid-session: the date, the git branch and the mounts."""
    branch = git_branch(workspace.root)
    lines = [f"Date: {date.today().isoformat()}", f"Git branch: {branch}" if branch else "Not a git repository"]
    if workspace.mounts:
        mounts = ", ".join(f"{name}/ ({top})" for name, top in workspace.mounts.items())
        lines.append(f"Other folders you may use: {mounts}")
    return "\n".join(lines)


def _listed_skills(runtime: Runtime, profile: Profile) -> list[Skill]:
    if USE_SKILL.name not in runtime.tools:
        return []
    with_built_in = style_for(profile).wording.lists_built_in_skills
    return [skill for skill in runtime.setup.skills.values() if with_built_in or skill.source != "built in"]


def skill_list(runtime: Runtime, profile: Profile) -> str:
    skills = _listed_skills(runtime, profile)
    if not skills:
        return ""
    room_characters = profile.window // 2  # This is about an eighth of the window.
    most_characters = max(room_characters // len(skills), _SHORTEST_SKILL_DESCRIPTION)
    lines = [f"- {skill.name}: {one_line(skill.description, most_characters)}" for skill in skills]
    return "\n".join(["# Skills, which use_skill loads", *lines])


def _can_recall(runtime: Runtime) -> bool:
    state = runtime.state
    if state.spans or (state.prepared and RECALL_MEMORY.name in state.prepared.tools):
        return True
    has_notes = bool(runtime.journal.state.notes) or runtime.setup.has_stored_notes
    return has_notes and not runtime.is_subagent


def _audience(runtime: Runtime, profile: Profile) -> Audience:
    return Audience(
        small_window=style_for(profile).wording.brief,
        plan_mode=runtime.state.settings.plan,
        acts_in_code=runtime.agent.acts_in_code,
        has_jobs=bool(runtime.journal.state.jobs_started),
        has_skills=bool(_listed_skills(runtime, profile)),
        can_recall=_can_recall(runtime),
    )


def offered_tools(runtime: Runtime, profile: Profile) -> tuple[str, ...]:
    """Return the names of the tools that a request tells the model of."""
    audience = _audience(runtime, profile)
    tools = with_one_edit_tool(runtime, profile)
    has_functions = audience.acts_in_code and EXECUTE_PYTHON.name in tools

    def is_offered(name: str) -> bool:
        traits = traits_of(name)
        if traits.offered_if:
            return traits.offered_if(audience)
        return not (traits.function_only and has_functions)

    return tuple(filter(is_offered, tools))


def _function_list(runtime: Runtime, profile: Profile) -> str:
    """Describe the tools as Python functions, for an agent's guide."""
    audience = _audience(runtime, profile)
    lines = []
    for name, tool in with_one_edit_tool(runtime, profile).items():
        traits = traits_of(name)
        if not callable_in_cells(tool) or (traits.listed_as_function_if and not traits.listed_as_function_if(audience)):
            continue
        if tool.side_by_side or (traits.function_only and audience.acts_in_code):
            as_function = replace(tool, description=tool.in_code or tool.description)
            lines.append(signature(as_function, brief=audience.small_window))
    return "\n".join(lines)


def system_prompt(
    runtime: Runtime, profile: Profile, *, offered: tuple[str, ...], instructions: str, facts: str
) -> str:
    """Put the system prompt together. `facts` is what `surroundings` has given."""
    agent = runtime.agent
    tools = runtime.tools
    style = style_for(profile, agent)
    tool_descriptions = style.describe_tools([tools[name] for name in offered], agent)
    if agent.bare:
        return _paragraphs(agent.guide, tool_descriptions)
    guide = ""
    if runtime.thread or all(name in tools for name in agent.own_tools):
        guide = style.wording.guide(agent).replace("{functions}", _function_list(runtime, profile))
    return _paragraphs(
        runtime.state.settings.system_prompt or style.wording.system_prompt,
        f"{style.describe_place(where_tools_work(runtime))}\n{facts}",
        instructions,
        skill_list(runtime, profile),
        guide,
        tool_descriptions,
    )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)
