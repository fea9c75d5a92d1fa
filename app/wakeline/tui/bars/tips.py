"""What each part of the status bar says of itself under the pointer."""

from collections.abc import Sequence

from wakeline.config.environment import with_tilde
from wakeline.core.costs import cost_text
from wakeline.core.modes import APPROVALS, PLAN_MODE
from wakeline.core.server_state import ServerState
from wakeline.core.state import State
from wakeline.core.text import count
from wakeline.core.values import Usage

EXECUTOR = "File tools and commands run on this server, not here."
JOBS = "Commands that run in the background. Click to see their output, or to stop one."
MODEL = "The model that answers. Click to switch."
FALLBACK = "Your model could not answer, so this fallback stands in until your next message."
AGENT = "The agent: how the model is prompted, and which tools it has. Click to switch."
EFFORT = "How hard the model reasons. Click to change it."
SANDBOX = "Commands are confined, so they need not ask."
NO_SANDBOX = "The sandbox is switched on but cannot start here. Click to see why."
BUDGET = "How much this turn has used of the budget that is nearest its limit. Click for all of them."
GPU = "How busy the GPU is."
SWITCHES = {
    "plan": f"Plan mode. {PLAN_MODE}. Click to switch it (F7).",
    "review": "Review mode. A reviewer checks the work before each turn ends. Click to switch it (F8).",
}


def folder(state: State, branch: str | None) -> str:
    on_branch = f", on the branch {branch}" if branch else ""
    return f"The agent works in {with_tilde(state.workspace)}{on_branch}. Click for another folder."


def servers(states: Sequence[ServerState]) -> str:
    return f"Ready: {states.count(ServerState.READY)} of {count(len(states), 'MCP server')}. Click for tools and logs."


def approvals(mode: str) -> str:
    meaning = APPROVALS.get(mode, "You chose to stop being asked, until /clear or exit. Rules still apply")
    return f"Approvals: {mode}. {meaning}. Click to change it."


def tokens(usage: Usage) -> str:
    text = (
        f"This session's requests held {usage.input_tokens:,} tokens, {usage.cached_tokens:,} of them from a cache, "
        f"and the replies {usage.output_tokens:,}. Each request counts the conversation so far again."
    )
    return f"{text} A server sent no counts, so some are estimates." if usage.estimated else text


def cost(usage: Usage) -> str:
    text = f"This session so far: {cost_text(usage, exact=True)}."
    return f"{text} The price of some requests is not known." if usage.unpriced else text


def context(state: State) -> str:
    if not state.prepared:
        return "How full the model's context window is. Nothing has been sent yet."
    text = f"The conversation fills {state.context_tokens:,} of the model's {state.prepared.profile.window:,} tokens."
    if state.window_is_guess:
        text += " That size is a guess; /max-tokens sets it."
    return f"{text} Click to see what takes them."
